# Alert rules for voidkeys. Thresholds follow each project's policy and each server's --max-stale.
groups:
  - name: voidkeys-keys
    rules:
      - alert: VoidkeysNoActiveKey
        expr: max without (instance) (voidkeys_active_key_remaining_seconds) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.project }} has no key that may sign. Run voidkeys rotate."

      - alert: VoidkeysRotationOverdue
        expr: |
          max without (instance) (
            voidkeys_active_key_remaining_seconds > 0 < 0.9 * voidkeys_renew_before_seconds
            and voidkeys_successor_published == 0
          )
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.project }} is overdue for a successor. Run voidkeys rotate --if-due."

      - alert: VoidkeysKeyAboutToEnd
        expr: |
          max without (instance) (
            voidkeys_active_key_remaining_seconds > 0 < 0.25 * voidkeys_renew_before_seconds
            and voidkeys_successor_published == 0
          )
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The key of {{ $labels.project }} ends soon, with no successor. Run voidkeys rotate --if-due."

  - name: voidkeys-servers
    rules:
      - alert: VoidkeysDown
        expr: absent(voidkeys_ready)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No voidkeys server is being scraped.

      - alert: VoidkeysNotReady
        expr: voidkeys_ready == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} holds no current key list. Its log names the cause."

      - alert: VoidkeysSigningFails
        expr: increase(voidkeys_sign_failures_total[5m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} refuses to sign: {{ $labels.code }}."

      - alert: VoidkeysDatabaseUnreachable
        expr: voidkeys_database_age_seconds > 60
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot reach the database, so it records no signatures and sees no revocations."

      - alert: VoidkeysKMSUnreachable
        expr: voidkeys_kms_state{state="failing"} == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot reach KMS."

      - alert: VoidkeysSigningAboutToStop
        expr: |
          voidkeys_database_age_seconds > voidkeys_max_stale_seconds / 2
          or voidkeys_kms_age_seconds > voidkeys_max_stale_seconds / 2
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has used half of --max-stale without KMS or the database."

      - alert: VoidkeysKMSRefuses
        expr: voidkeys_kms_state{state="refused"} == 1
        labels: { severity: critical }
        annotations:
          summary: "KMS refuses the wrapping key, so {{ $labels.instance }} has stopped signing."

      - alert: VoidkeysStoreAltered
        expr: voidkeys_integrity_faults > 0 or increase(voidkeys_row_check_failures_total[15m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "The database was changed outside voidkeys. The log of {{ $labels.instance }} names the rows."

  - name: voidkeys-limits
    rules:
      - alert: VoidkeysLogLosesLines
        expr: increase(voidkeys_log_lines_lost_total[5m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot write its log, and signs nothing meanwhile."

      - alert: VoidkeysStorageFilling
        expr: voidkeys_storage_room_bytes > 0 and predict_linear(voidkeys_storage_room_bytes[1h], 86400) < 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "At this pace, the store of {{ $labels.instance }} is nearly full within a day."

      - alert: VoidkeysTokenFillsStore
        expr: max without (instance) (voidkeys_storage_token_slowed) == 1
        labels: { severity: warning }
        annotations:
          summary: "The store is near its limit, and token {{ $labels.token }} of project {{ $labels.project }} is slowed for filling it."

      - alert: VoidkeysStorageLow
        expr: voidkeys_storage_low == 1
        labels: { severity: critical }
        annotations:
          summary: "The store is nearly full, so {{ $labels.instance }} refuses events and recorded signatures."

      - alert: VoidkeysCertificateExpiring
        expr: voidkeys_tls_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The TLS certificate of {{ $labels.instance }} expires within a week."

      - alert: VoidkeysOverloaded
        expr: increase(voidkeys_connections_shed_total[5m]) + increase(voidkeys_busy_total[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has more connections or requests than it has room for."

      - alert: VoidkeysIssuerUnreachable
        expr: increase(voidkeys_issuer_fetch_failures_total[15m]) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot fetch the keys of a workload's issuer."

      - alert: VoidkeysExchangesRefused
        expr: sum without (result) (increase(voidkeys_token_exchanges_total{result!="granted"}[5m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps refusing JWTs."

      - alert: VoidkeysTokenRateLimited
        expr: increase(voidkeys_rate_limited_total[5m]) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps refusing a token that is past its rateLimit."

  - name: voidkeys-ledger
    rules:
      - alert: VoidkeysLedgerDamaged
        expr: voidkeys_ledger_damaged == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} finds the ledger damaged, and gives out no receipts. Run voidkeys ledger repair."

      - alert: VoidkeysLedgerNotRecording
        expr: voidkeys_ledger_failing == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot append to the ledger, so signing gets 503."

      - alert: VoidkeysLedgerRepaired
        expr: increase(voidkeys_ledger_repairs_total[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} had to repair the ledger's index or a summary. Find what damaged it."

      - alert: VoidkeysMirrorFailing
        expr: voidkeys_mirror_failing == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot keep the ledger's mirror."

      - alert: VoidkeysMirrorMended
        expr: increase(voidkeys_mirror_mended_total[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} had to mend a file of the mirror. Find what damaged it."

      - alert: VoidkeysSuspended
        expr: max without (instance) (voidkeys_suspended) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Tokens are suspended and endpoints are held after a recovery. Run voidkeys resume."

      - alert: VoidkeysStoreInDoubt
        expr: voidkeys_footing{footing=~"waiting_for_mirror|audit_damaged|rolled_back"} == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not sign: {{ $labels.footing }}."

      - alert: VoidkeysWithoutMirror
        expr: voidkeys_footing{footing="without_mirror"} == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} signs although it has not compared the store with its mirror."

      - alert: VoidkeysWitnessFailing
        expr: max without (instance) (voidkeys_witness_failing) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The witness {{ $labels.witness }} does not cosign the ledger."

  - name: voidkeys-delivery
    rules:
      - alert: VoidkeysDeliveriesLate
        expr: max without (instance) (voidkeys_delivery_overdue_seconds) > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Deliveries of {{ $labels.project }} have been due for over five minutes."

      - alert: VoidkeysDeliveriesBlocked
        expr: max without (instance) (voidkeys_deliveries_blocked) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Deliveries of {{ $labels.project }} are blocked by the revocation of a key."

      - alert: VoidkeysDeliveriesFail
        expr: |
          sum without (instance, result) (rate(voidkeys_delivery_attempts_total{result="failed"}[15m]))
          / sum without (instance, result) (rate(voidkeys_delivery_attempts_total[15m])) > 0.25
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Over a quarter of the attempts at delivery for {{ $labels.project }} fail."

      - alert: VoidkeysEndpointHeld
        expr: max without (instance) (max_over_time(voidkeys_endpoints_held[5m])) > 0
        for: 2h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.project }} has an endpoint that keeps asking for a rest, and its deliveries wait."

      - alert: VoidkeysTenantPaused
        expr: max without (instance) (voidkeys_tenants_paused) > 0
        for: 1d
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.project }} has a paused tenant, whose deliveries wait until it is resumed."

      - alert: VoidkeysEndpointPaused
        expr: max without (instance, status) (voidkeys_endpoints{status="paused"}) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.project }} has a paused endpoint, whose deliveries wait until it is resumed."

  - name: voidkeys-access
    rules:
      # The second half catches a use that came before a new server's first scrape.
      - alert: VoidkeysRevokedTokenUsed
        expr: |
          max without (instance, reason) (
            increase(voidkeys_ended_token_uses_total{reason="revoked"}[30m]) > 0
            or (voidkeys_ended_token_uses_total{reason="revoked"} > 0 unless last_over_time(voidkeys_ended_token_uses_total[1h] offset 30m))
          )
        labels: { severity: warning }
        annotations:
          summary: "Someone is using a revoked token. The log names it, and their address."

      - alert: VoidkeysKeyRevoked
        expr: min without (instance, change) (voidkeys_change_age_seconds{change="key_revoked"}) < 1800
        labels: { severity: warning }
        annotations:
          summary: "A key was revoked."

      - alert: VoidkeysTokenRevoked
        expr: min without (instance, change) (voidkeys_change_age_seconds{change="token_revoked"}) < 1800
        labels: { severity: warning }
        annotations:
          summary: "A token was revoked."

      - alert: VoidkeysKeptMore
        expr: min without (instance, change) (voidkeys_change_age_seconds{change="kept_more"}) < 1800
        labels: { severity: critical }
        annotations:
          summary: "A revoked key keeps more, so void signatures count again."

      - alert: VoidkeysLedgerTurnedOff
        expr: min without (instance, change) (voidkeys_change_age_seconds{change="ledger_off"}) < 1800
        labels: { severity: critical }
        annotations:
          summary: "A project's ledger was turned off, so its signatures are not recorded."

      - alert: VoidkeysAdminTokenMade
        expr: min without (instance, change) (voidkeys_change_age_seconds{change="admin_token"}) < 1800
        labels: { severity: warning }
        annotations:
          summary: "An admin token was made."
