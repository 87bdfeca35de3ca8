version: "2"

run:
  build-tags: [dashboard, helm, deploy, interop, kubernetes]

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - durationcheck
    - errorlint
    - nilnesserr
    - nolintlint
    - rowserrcheck
    - unconvert
    - wastedassign

  exclusions:
    presets:
      - std-error-handling

  settings:
    nolintlint:
      require-explanation: true
      require-specific: true

    # Each folder under internal imports only from itself and those before it in this list. Tests are exempt.
    #
    #   wire, acl, host, store, ledger, keys, auth, signer, delivery, recovery, archive, ops, server, instance
    depguard:
      rules:
        formats:
          files: ["**/internal/{wire,acl}/**", "!$test"]
          deny:
            - &host { pkg: github.com/voidkeys/voidkeys/internal/host, desc: it comes later in the order of folders }
            - &store { pkg: github.com/voidkeys/voidkeys/internal/store, desc: it comes later in the order of folders }
            - &ledger { pkg: github.com/voidkeys/voidkeys/internal/ledger, desc: it comes later in the order of folders }
            - &keys { pkg: github.com/voidkeys/voidkeys/internal/keys, desc: it comes later in the order of folders }
            - &auth { pkg: github.com/voidkeys/voidkeys/internal/auth, desc: it comes later in the order of folders }
            - &signer { pkg: github.com/voidkeys/voidkeys/internal/signer, desc: it comes later in the order of folders }
            - &delivery { pkg: github.com/voidkeys/voidkeys/internal/delivery, desc: it comes later in the order of folders }
            - &recovery { pkg: github.com/voidkeys/voidkeys/internal/recovery, desc: it comes later in the order of folders }
            - &archive { pkg: github.com/voidkeys/voidkeys/internal/archive, desc: it comes later in the order of folders }
            - &ops { pkg: github.com/voidkeys/voidkeys/internal/ops, desc: it comes later in the order of folders }
            - &server { pkg: github.com/voidkeys/voidkeys/internal/server, desc: it comes later in the order of folders }
            - &instance { pkg: github.com/voidkeys/voidkeys/internal/instance, desc: it comes later in the order of folders }
        host:
          files: ["**/internal/host/**", "!$test"]
          deny: [*store, *ledger, *keys, *auth, *signer, *delivery, *recovery, *archive, *ops, *server, *instance]
        store:
          files: ["**/internal/store/**", "!$test"]
          deny: [*ledger, *keys, *auth, *signer, *delivery, *recovery, *archive, *ops, *server, *instance]
        ledger:
          files: ["**/internal/ledger/**", "!$test"]
          deny: [*keys, *auth, *signer, *delivery, *recovery, *archive, *ops, *server, *instance]
        keys:
          files: ["**/internal/keys/**", "!$test"]
          deny: [*auth, *signer, *delivery, *recovery, *archive, *ops, *server, *instance]
        auth:
          files: ["**/internal/auth/**", "!$test"]
          deny: [*signer, *delivery, *recovery, *archive, *ops, *server, *instance]
        signer:
          files: ["**/internal/signer/**", "!$test"]
          deny: [*delivery, *recovery, *archive, *ops, *server, *instance]
        delivery:
          files: ["**/internal/delivery/**", "!$test"]
          deny: [*recovery, *archive, *ops, *server, *instance]
        recovery:
          files: ["**/internal/recovery/**", "!$test"]
          deny: [*archive, *ops, *server, *instance]
        archive:
          files: ["**/internal/archive/**", "!$test"]
          deny: [*ops, *server, *instance]
        ops:
          files: ["**/internal/ops/**", "!$test"]
          deny: [*server, *instance]
        server:
          files: ["**/internal/server/**", "!$test"]
          deny: [*instance]
        rules-without-io:
          files: ["**/internal/keys/keyring/**", "**/internal/delivery/event/**", "!$test"]
          deny: [*host, *store]
        fixtures:
          files: ["$all", "!**/internal/testenv/**", "!$test"]
          deny:
            - { pkg: github.com/voidkeys/voidkeys/internal/testenv, desc: only tests use the fixtures }
        echo:
          files: ["**/cmd/**", "**/internal/**", "!**/internal/server/api/**", "!$test"]
          deny:
            - { pkg: github.com/labstack/echo, desc: Echo stays inside api so that it can be replaced }
        opentelemetry:
          files: ["**/cmd/**", "**/internal/**", "!**/internal/host/otlp/**", "!$test"]
          deny:
            - { pkg: go.opentelemetry.io, desc: "it is slow to compile and link, so it stays inside otlp" }
        otlp:
          files: ["**/internal/**", "!**/internal/host/otlp/**"]
          deny:
            - { pkg: github.com/voidkeys/voidkeys/internal/host/otlp, desc: only the command imports it; use package tracing }
        receiver:
          files: ["**/sdk/go/**", "**/samples/**", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/voidkeys/voidkeys/sdk/go]

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
