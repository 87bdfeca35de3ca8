# Run with: promtool test rules docs/alerts/rules_test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: A healthy server raises nothing, up to and through a handover
    interval: 1m
    input_series:
      - { series: 'voidkeys_ready{instance="a"}', values: 1x30 }
      - { series: 'voidkeys_active_key_remaining_seconds{instance="a",project="void"}', values: 1200-60x19 31536000-60x10 }
      - { series: 'voidkeys_successor_published{instance="a",project="void"}', values: 1x19 0x10 }
      - { series: 'voidkeys_renew_before_seconds{instance="a",project="void"}', values: 2592000x30 }
      - { series: 'voidkeys_database_age_seconds{instance="a"}', values: 0.4x30 }
      - { series: 'voidkeys_kms_age_seconds{instance="a"}', values: 300x30 }
      - { series: 'voidkeys_max_stale_seconds{instance="a"}', values: 3600x30 }
      - { series: 'voidkeys_kms_state{instance="a",state="ok"}', values: 1x30 }
      - { series: 'voidkeys_kms_state{instance="a",state="failing"}', values: 0x30 }
      - { series: 'voidkeys_kms_state{instance="a",state="refused"}', values: 0x30 }
      - { series: 'voidkeys_sign_failures_total{instance="a",code="no_active_key"}', values: 7x30 }
      - { series: 'voidkeys_integrity_faults{instance="a"}', values: 0x30 }
      - { series: 'voidkeys_row_check_failures_total{instance="a"}', values: 3x30 }
      - { series: 'voidkeys_endpoints{instance="a",project="void",status="active"}', values: 4x30 }
      - { series: 'voidkeys_endpoints{instance="a",project="void",status="paused"}', values: 0x30 }
      - { series: 'voidkeys_delivery_overdue_seconds{instance="a",project="void"}', values: 60x30 }
      - { series: 'voidkeys_delivery_attempts_total{instance="a",project="void",result="ok"}', values: 0+100x30 }
      - { series: 'voidkeys_delivery_attempts_total{instance="a",project="void",result="failed"}', values: 0+10x30 }
    promql_expr_test:
      - { expr: "count_over_time(ALERTS[30m])", eval_time: 30m, exp_samples: [] }

  - name: A flood fills the store and then the log's disk
    interval: 1m
    input_series:
      - { series: 'voidkeys_storage_room_bytes{instance="a"}', values: 3000-100x29 0x10 }
      - { series: 'voidkeys_storage_low{instance="a"}', values: 0x29 1x10 }
      - { series: 'voidkeys_log_lines_lost_total{instance="a"}', values: 0x34 5+5x5 }
      - { series: 'voidkeys_connections_shed_total{instance="a"}', values: 0x40 }
      - { series: 'voidkeys_busy_total{instance="a"}', values: 0+9x40 }
      - { series: 'voidkeys_rate_limited_total{instance="a"}', values: 0+9x40 }
    alert_rule_test:
      - { eval_time: 5m, alertname: VoidkeysOverloaded, exp_alerts: [] }
      - { eval_time: 25m, alertname: VoidkeysStorageLow, exp_alerts: [] }
      - { eval_time: 25m, alertname: VoidkeysLogLosesLines, exp_alerts: [] }
      - eval_time: 25m
        alertname: VoidkeysStorageFilling
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: "At this pace, the store of a is nearly full within a day." }
      - eval_time: 25m
        alertname: VoidkeysOverloaded
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: "a has more connections or requests than it has room for." }
      - eval_time: 25m
        alertname: VoidkeysTokenRateLimited
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: "a keeps refusing a token that is past its rateLimit." }
      - eval_time: 38m
        alertname: VoidkeysStorageLow
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: "The store is nearly full, so a refuses events and recorded signatures." }
      - eval_time: 38m
        alertname: VoidkeysLogLosesLines
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: "a cannot write its log, and signs nothing meanwhile." }

  - name: Each token that fills the store is named, once for all replicas, until it stops
    interval: 1m
    input_series:
      - { series: 'voidkeys_storage_token_slowed{instance="a",project="void",token="tok_1"}', values: _x5 1x9 stale }
      - { series: 'voidkeys_storage_token_slowed{instance="b",project="void",token="tok_1"}', values: _x5 1x9 stale }
      - { series: 'voidkeys_storage_token_slowed{instance="b",project="shop",token="tok_2"}', values: _x5 1x9 stale }
    alert_rule_test:
      - { eval_time: 4m, alertname: VoidkeysTokenFillsStore, exp_alerts: [] }
      - eval_time: 5m
        alertname: VoidkeysTokenFillsStore
        exp_alerts:
          - exp_labels: { severity: warning, project: void, token: tok_1 }
            exp_annotations: { summary: "The store is near its limit, and token tok_1 of project void is slowed for filling it." }
          - exp_labels: { severity: warning, project: shop, token: tok_2 }
            exp_annotations: { summary: "The store is near its limit, and token tok_2 of project shop is slowed for filling it." }
      - { eval_time: 16m, alertname: VoidkeysTokenFillsStore, exp_alerts: [] }

  - name: An issuer goes down, and later its workloads are turned away
    interval: 1m
    input_series:
      - { series: 'voidkeys_issuer_fetch_failures_total{instance="a"}', values: 0+1x70 }
      - { series: 'voidkeys_token_exchanges_total{instance="a",result="granted"}', values: 0+1x45 45x25 }
      - { series: 'voidkeys_token_exchanges_total{instance="a",result="unavailable"}', values: 0x45 1+1x24 }
    alert_rule_test:
      - { eval_time: 40m, alertname: VoidkeysExchangesRefused, exp_alerts: [] }
      - eval_time: 20m
        alertname: VoidkeysIssuerUnreachable
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: "a cannot fetch the keys of a workload's issuer." }
      - eval_time: 65m
        alertname: VoidkeysExchangesRefused
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: "a keeps refusing JWTs." }

  - name: A missed rotation grows louder, once for all replicas
    interval: 1m
    input_series:
      - { series: 'voidkeys_active_key_remaining_seconds{instance="a",project="void"}', values: 2500000x19 2300000x19 600000x19 0x19 }
      - { series: 'voidkeys_successor_published{instance="a",project="void"}', values: 0x80 }
      - { series: 'voidkeys_renew_before_seconds{instance="a",project="void"}', values: 2592000x80 }
      - { series: 'voidkeys_active_key_remaining_seconds{instance="b",project="void"}', values: 2500000x19 2300000x19 600000x19 0x19 }
      - { series: 'voidkeys_successor_published{instance="b",project="void"}', values: 0x80 }
      - { series: 'voidkeys_renew_before_seconds{instance="b",project="void"}', values: 2592000x80 }
    alert_rule_test:
      - { eval_time: 19m, alertname: VoidkeysRotationOverdue, exp_alerts: [] }
      - eval_time: 35m
        alertname: VoidkeysRotationOverdue
        exp_alerts:
          - exp_labels: { severity: warning, project: void }
            exp_annotations: { summary: "void is overdue for a successor. Run voidkeys rotate --if-due." }
      - { eval_time: 35m, alertname: VoidkeysKeyAboutToEnd, exp_alerts: [] }
      - eval_time: 45m
        alertname: VoidkeysKeyAboutToEnd
        exp_alerts:
          - exp_labels: { severity: critical, project: void }
            exp_annotations: { summary: "The key of void ends soon, with no successor. Run voidkeys rotate --if-due." }
      - { eval_time: 45m, alertname: VoidkeysNoActiveKey, exp_alerts: [] }
      - eval_time: 65m
        alertname: VoidkeysNoActiveKey
        exp_alerts:
          - exp_labels: { severity: critical, project: void }
            exp_annotations: { summary: "void has no key that may sign. Run voidkeys rotate." }
      - { eval_time: 65m, alertname: VoidkeysKeyAboutToEnd, exp_alerts: [] }

  - name: A database outage pages after a minute, and again before --max-stale
    interval: 1m
    input_series:
      - { series: 'voidkeys_database_age_seconds{instance="a"}', values: 0+60x70 }
      - { series: 'voidkeys_max_stale_seconds{instance="a"}', values: 3600x70 }
      - { series: 'voidkeys_ready{instance="a"}', values: 1x60 0x9 }
    alert_rule_test:
      - { eval_time: 1m, alertname: VoidkeysDatabaseUnreachable, exp_alerts: [] }
      - eval_time: 2m
        alertname: VoidkeysDatabaseUnreachable
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: "a cannot reach the database, so it records no signatures and sees no revocations." }
      - { eval_time: 29m, alertname: VoidkeysSigningAboutToStop, exp_alerts: [] }
      - eval_time: 31m
        alertname: VoidkeysSigningAboutToStop
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: "a has used half of --max-stale without KMS or the database." }
      - { eval_time: 60m, alertname: VoidkeysNotReady, exp_alerts: [] }
      - eval_time: 65m
        alertname: VoidkeysNotReady
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: "a holds no current key list. Its log names the cause." }
      - { eval_time: 65m, alertname: VoidkeysDown, exp_alerts: [] }
      - eval_time: 80m
        alertname: VoidkeysDown
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: "No voidkeys server is being scraped." }

  - name: A KMS outage pages while there is time left, and a refusal at once
    interval: 1m
    input_series:
      - { series: 'voidkeys_kms_age_seconds{instance="a"}', values: 0+60x40 }
      - { series: 'voidkeys_max_stale_seconds{instance="a"}', values: 3600x40 }
      - { series: 'voidkeys_kms_state{instance="a",state="failing"}', values: 0x4 1x34 0 }
      - { series: 'voidkeys_kms_state{instance="a",state="refused"}', values: 0x39 1 }
    alert_rule_test:
      - { eval_time: 6m, alertname: VoidkeysKMSUnreachable, exp_alerts: [] }
      - eval_time: 8m
        alertname: VoidkeysKMSUnreachable
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, state: failing }
            exp_annotations: { summary: "a cannot reach KMS." }
      - eval_time: 31m
        alertname: VoidkeysSigningAboutToStop
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: "a has used half of --max-stale without KMS or the database." }
      - { eval_time: 39m, alertname: VoidkeysKMSRefuses, exp_alerts: [] }
      - eval_time: 40m
        alertname: VoidkeysKMSRefuses
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, state: refused }
            exp_annotations: { summary: "KMS refuses the wrapping key, so a has stopped signing." }

  - name: One refused signature pages
    interval: 1m
    input_series:
      - { series: 'voidkeys_sign_failures_total{instance="a",code="no_active_key"}', values: 0x4 1x15 }
    alert_rule_test:
      - eval_time: 6m
        alertname: VoidkeysSigningFails
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, code: no_active_key }
            exp_annotations: { summary: "a refuses to sign: no_active_key." }
      - { eval_time: 15m, alertname: VoidkeysSigningFails, exp_alerts: [] }

  - name: One failed row check pages, and so does a fault that lasts
    interval: 1m
    input_series:
      - { series: 'voidkeys_row_check_failures_total{instance="a"}', values: 0x4 1x40 }
      - { series: 'voidkeys_integrity_faults{instance="a"}', values: 0x29 1x15 }
    alert_rule_test:
      - eval_time: 6m
        alertname: VoidkeysStoreAltered
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: "The database was changed outside voidkeys. The log of a names the rows." }
      - { eval_time: 25m, alertname: VoidkeysStoreAltered, exp_alerts: [] }
      - eval_time: 40m
        alertname: VoidkeysStoreAltered
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: "The database was changed outside voidkeys. The log of a names the rows." }

  - name: A ledger that stays damaged stops the signing
    interval: 1m
    input_series:
      - { series: 'voidkeys_ledger_damaged{instance="a"}', values: 0x4 1x25 }
      - { series: 'voidkeys_ledger_failing{instance="a"}', values: 0x4 1x25 }
    alert_rule_test:
      - { eval_time: 4m, alertname: VoidkeysLedgerDamaged, exp_alerts: [] }
      - { eval_time: 5m, alertname: VoidkeysLedgerNotRecording, exp_alerts: [] }
      - eval_time: 5m
        alertname: VoidkeysLedgerDamaged
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: "a finds the ledger damaged, and gives out no receipts. Run voidkeys ledger repair." }
      - eval_time: 7m
        alertname: VoidkeysLedgerNotRecording
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: "a cannot append to the ledger, so signing gets 503." }

  - name: One repair of the ledger warns for an hour
    interval: 1m
    input_series:
      - { series: 'voidkeys_ledger_repairs_total{instance="a"}', values: 0x4 1x70 }
    alert_rule_test:
      - { eval_time: 4m, alertname: VoidkeysLedgerRepaired, exp_alerts: [] }
      - eval_time: 60m
        alertname: VoidkeysLedgerRepaired
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: "a had to repair the ledger's index or a summary. Find what damaged it." }
      - { eval_time: 70m, alertname: VoidkeysLedgerRepaired, exp_alerts: [] }

  - name: A mended file of the mirror warns
    interval: 1m
    input_series:
      - { series: 'voidkeys_mirror_mended_total{instance="a"}', values: 0x5 1x5 }
    alert_rule_test:
      - { eval_time: 4m, alertname: VoidkeysMirrorMended, exp_alerts: [] }
      - eval_time: 8m
        alertname: VoidkeysMirrorMended
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: "a had to mend a file of the mirror. Find what damaged it." }

  - name: A mirror or a witness that stays away warns, and a brief fault does not
    interval: 1m
    input_series:
      - { series: 'voidkeys_mirror_failing{instance="a"}', values: 0 1 0 0 1x10 }
      - { series: 'voidkeys_witness_failing{instance="a",witness="w"}', values: 0 1 0 0 1x10 }
      - { series: 'voidkeys_witness_failing{instance="b",witness="w"}', values: 0x14 }
    alert_rule_test:
      - { eval_time: 5m, alertname: VoidkeysMirrorFailing, exp_alerts: [] }
      - { eval_time: 8m, alertname: VoidkeysWitnessFailing, exp_alerts: [] }
      - eval_time: 6m
        alertname: VoidkeysMirrorFailing
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: "a cannot keep the ledger's mirror." }
      - eval_time: 9m
        alertname: VoidkeysWitnessFailing
        exp_alerts:
          - exp_labels: { severity: warning, witness: w }
            exp_annotations: { summary: "The witness w does not cosign the ledger." }

  - name: A store that waits for an operator or for its mirror says so, and a brief wait does not
    interval: 1m
    input_series:
      - { series: 'voidkeys_suspended{instance="a"}', values: 1x10 }
      - { series: 'voidkeys_suspended{instance="b"}', values: 1x10 }
      - { series: 'voidkeys_footing{instance="a",footing="waiting_for_mirror"}', values: 1 0 0 1x7 }
      - { series: 'voidkeys_footing{instance="b",footing="without_mirror"}', values: 1x10 }
      - { series: 'voidkeys_footing{instance="c",footing="sound"}', values: 1x10 }
    alert_rule_test:
      - { eval_time: 2m, alertname: VoidkeysStoreInDoubt, exp_alerts: [] }
      - eval_time: 6m
        alertname: VoidkeysSuspended
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: "Tokens are suspended and endpoints are held after a recovery. Run voidkeys resume." }
      - eval_time: 6m
        alertname: VoidkeysStoreInDoubt
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, footing: waiting_for_mirror }
            exp_annotations: { summary: "a does not sign: waiting_for_mirror." }
      - eval_time: 6m
        alertname: VoidkeysWithoutMirror
        exp_alerts:
          - exp_labels: { severity: warning, instance: b, footing: without_mirror }
            exp_annotations: { summary: "b signs although it has not compared the store with its mirror." }

  - name: Trouble with deliveries warns once for all replicas
    interval: 1m
    input_series:
      - { series: 'voidkeys_delivery_overdue_seconds{instance="a",project="void"}', values: 0+60x30 }
      - { series: 'voidkeys_delivery_overdue_seconds{instance="b",project="void"}', values: 0+60x30 }
      - { series: 'voidkeys_endpoints{instance="a",project="void",status="paused"}', values: 0x4 1x25 }
      - { series: 'voidkeys_endpoints{instance="b",project="void",status="paused"}', values: 0x4 1x25 }
      - { series: 'voidkeys_delivery_attempts_total{instance="a",project="void",result="ok"}', values: 0+10x30 }
      - { series: 'voidkeys_delivery_attempts_total{instance="b",project="void",result="failed"}', values: 0+5x30 }
      - { series: 'voidkeys_deliveries_blocked{instance="a",project="void"}', values: 3x30 }
    alert_rule_test:
      - { eval_time: 9m, alertname: VoidkeysDeliveriesBlocked, exp_alerts: [] }
      - eval_time: 20m
        alertname: VoidkeysDeliveriesBlocked
        exp_alerts:
          - exp_labels: { severity: warning, project: void }
            exp_annotations: { summary: "Deliveries of void are blocked by the revocation of a key." }
      - { eval_time: 9m, alertname: VoidkeysDeliveriesLate, exp_alerts: [] }
      - { eval_time: 9m, alertname: VoidkeysDeliveriesFail, exp_alerts: [] }
      - { eval_time: 9m, alertname: VoidkeysEndpointPaused, exp_alerts: [] }
      - eval_time: 20m
        alertname: VoidkeysDeliveriesLate
        exp_alerts:
          - exp_labels: { severity: warning, project: void }
            exp_annotations: { summary: "Deliveries of void have been due for over five minutes." }
      - eval_time: 20m
        alertname: VoidkeysDeliveriesFail
        exp_alerts:
          - exp_labels: { severity: warning, project: void }
            exp_annotations: { summary: "Over a quarter of the attempts at delivery for void fail." }
      - eval_time: 20m
        alertname: VoidkeysEndpointPaused
        exp_alerts:
          - exp_labels: { severity: warning, project: void }
            exp_annotations: { summary: "void has a paused endpoint, whose deliveries wait until it is resumed." }

  - name: An endpoint that is held again and again warns after two hours
    interval: 1m
    input_series:
      - { series: 'voidkeys_endpoints_held{instance="a",project="void"}', values: 1x60 0x2 1x70 }
    alert_rule_test:
      - { eval_time: 110m, alertname: VoidkeysEndpointHeld, exp_alerts: [] }
      - eval_time: 125m
        alertname: VoidkeysEndpointHeld
        exp_alerts:
          - exp_labels: { severity: warning, project: void }
            exp_annotations: { summary: "void has an endpoint that keeps asking for a rest, and its deliveries wait." }

  - name: One use of a revoked token warns for half an hour, and an expired one's does not
    interval: 1m
    input_series:
      - { series: 'voidkeys_ended_token_uses_total{instance="a",reason="revoked"}', values: 0x40 1x160 }
      - { series: 'voidkeys_ended_token_uses_total{instance="a",reason="expired"}', values: 0+5x200 }
      - { series: 'voidkeys_ended_token_uses_total{instance="new",reason="revoked"}', values: _x100 1x100 }
    alert_rule_test:
      - { eval_time: 39m, alertname: VoidkeysRevokedTokenUsed, exp_alerts: [] }
      - eval_time: 42m
        alertname: VoidkeysRevokedTokenUsed
        exp_alerts: &revokedTokenUsed
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "Someone is using a revoked token. The log names it, and their address." }
      - { eval_time: 80m, alertname: VoidkeysRevokedTokenUsed, exp_alerts: [] }
      - { eval_time: 102m, alertname: VoidkeysRevokedTokenUsed, exp_alerts: *revokedTokenUsed }
      - { eval_time: 140m, alertname: VoidkeysRevokedTokenUsed, exp_alerts: [] }

  - name: Each grave change raises one alert for half an hour, however many servers report it
    interval: 1m
    input_series:
      - { series: 'voidkeys_change_age_seconds{instance="b",change="key_revoked"}', values: 0+60x60 }
      - { series: 'voidkeys_change_age_seconds{instance="a",change="key_revoked"}', values: 0+60x200 }
      - { series: 'voidkeys_change_age_seconds{instance="a",change="token_revoked"}', values: _x40 0+60x200 }
      - { series: 'voidkeys_change_age_seconds{instance="a",change="kept_more"}', values: _x80 0+60x200 }
      - { series: 'voidkeys_change_age_seconds{instance="a",change="ledger_off"}', values: _x120 0+60x200 }
      - { series: 'voidkeys_change_age_seconds{instance="a",change="admin_token"}', values: _x160 0+60x200 }
    alert_rule_test:
      - eval_time: 2m
        alertname: VoidkeysKeyRevoked
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "A key was revoked." }
      - { eval_time: 42m, alertname: VoidkeysKeyRevoked, exp_alerts: [] }
      - eval_time: 42m
        alertname: VoidkeysTokenRevoked
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "A token was revoked." }
      - { eval_time: 82m, alertname: VoidkeysTokenRevoked, exp_alerts: [] }
      - eval_time: 82m
        alertname: VoidkeysKeptMore
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: "A revoked key keeps more, so void signatures count again." }
      - { eval_time: 122m, alertname: VoidkeysKeptMore, exp_alerts: [] }
      - eval_time: 122m
        alertname: VoidkeysLedgerTurnedOff
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: "A project's ledger was turned off, so its signatures are not recorded." }
      - { eval_time: 162m, alertname: VoidkeysLedgerTurnedOff, exp_alerts: [] }
      - eval_time: 162m
        alertname: VoidkeysAdminTokenMade
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "An admin token was made." }
      - { eval_time: 202m, alertname: VoidkeysAdminTokenMade, exp_alerts: [] }

  - name: a tenant stays paused
    interval: 1m
    input_series:
      - { series: 'voidkeys_tenants_paused{instance="a",project="void"}', values: 1x1500 }
    alert_rule_test:
      - { eval_time: 23h, alertname: VoidkeysTenantPaused, exp_alerts: [] }
      - eval_time: 25h
        alertname: VoidkeysTenantPaused
        exp_alerts:
          - exp_labels: { severity: warning, project: void }
            exp_annotations: { summary: "void has a paused tenant, whose deliveries wait until it is resumed." }

  - name: A certificate is named in its last week
    interval: 1m
    input_series:
      - { series: 'voidkeys_tls_certificate_expiry_timestamp_seconds{instance="a"}', values: 500000x15 }
      - { series: 'voidkeys_tls_certificate_expiry_timestamp_seconds{instance="b"}', values: 700000x15 }
    alert_rule_test:
      - eval_time: 11m
        alertname: VoidkeysCertificateExpiring
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: "The TLS certificate of a expires within a week." }
