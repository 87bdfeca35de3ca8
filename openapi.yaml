openapi: 3.1.0
info:
  title: voidkeys
  version: "0.3.0"
  summary: Signs document snapshots with Ed25519 keys, publishes and rotates the keys, and delivers signed webhooks.
  description: |
    Every `GET` also answers `HEAD`. Routes that need no token allow any origin, and are the only
    ones on the `--public-listen` port.

    Each operation's security requirement names the scope it needs; `admin` includes every scope.
    The token is checked before the body is read, and again once it has arrived. A body may come with the header
    `Content-Digest: sha-256=:BASE64:` (RFC 9530), and is then refused unless it matches. A request with
    `Want-Content-Digest: sha-256=1` gets that header in its reply.

    Every reply has an `X-Request-Id`: the request's own, if that is 1 to 128 letters, digits and `-_.:=+/`, or else a new one.
    A valid `traceparent` (W3C Trace Context) comes back with the same trace id. Both go into the log and the audit record.

    JSON bodies are one object in UTF-8. Unknown, repeated and wrong-case members are refused, except that
    an event may have members of its own.
    Errors are RFC 9457 problems: branch on `code`, and show `detail` to people.
    The sizes given here are defaults, which the operator can change.
servers:
  - url: http://127.0.0.1:8080
    description: The default listener.
tags:
  - {name: keys, description: "The public keys, their rotation and their revocation."}
  - {name: signing, description: Signatures under a project's active key.}
  - {name: ledger, description: "The append-only log of signatures, and the receipts that prove its entries."}
  - {name: endpoints, description: Where webhooks go.}
  - {name: deliveries, description: "Events, and what became of them at each endpoint."}
  - {name: projects, description: "A project owns one key ring, a rotation policy and an audit trail."}
  - {name: tokens, description: Bearer tokens.}
  - {name: service, description: Health and this document.}

paths:
  /healthz:
    get:
      operationId: getHealth
      tags: [service]
      summary: Check that the process is up
      security: []
      responses:
        "200": {$ref: "#/components/responses/Healthy"}
  /readyz:
    get:
      operationId: getReady
      tags: [service]
      summary: Check that this server can serve the key list
      description: |
        Ready means that it holds a verified list, read from the database within `--max-stale`, and is not
        shutting down. Signing is ignored, so that disabling the KMS key does not take the list down.
        The reply has a member `footing` unless that is `sound`. With `waiting_for_mirror` or `audit_damaged`, the server does not sign.
      security: []
      parameters:
        - name: stale
          in: query
          description: |
            With `ok`, a verified list of any age will do. Load balancers should ask this way: in a long outage of
            the database, the running servers are the only ones that hold the list.
          schema: {type: string, enum: [ok]}
      responses:
        "200": {$ref: "#/components/responses/Healthy"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /openapi.yaml:
    get:
      operationId: getSpec
      tags: [service]
      summary: Get this document
      security: []
      responses:
        "200":
          description: The description of the API that this server implements.
          content:
            application/yaml: {}
  /verify:
    get:
      operationId: getVerifyPage
      tags: [service]
      summary: Get the page on which a person checks a snapshot
      description: |
        The page judges in the browser, and sends no snapshot. It is one file with the ledger's key in it, so a saved copy checks evidence offline.
      security: []
      parameters:
        - name: project
          in: query
          description: The project that the page expects to have signed. The reply does not show whether it exists.
          schema: {type: string, default: void}
      responses:
        "200":
          description: The page.
          content:
            text/html: {}
        "400": {$ref: "#/components/responses/BadRequest"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /api/keys:
    get:
      operationId: getDefaultKeys
      tags: [keys]
      summary: Get the key list of the default project, `void`
      security: []
      parameters:
        - $ref: "#/components/parameters/IfNoneMatch"
      responses:
        "200": {$ref: "#/components/responses/PublishedKeys"}
        "304": {$ref: "#/components/responses/NotModified"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /.well-known/jwks.json:
    get:
      operationId: getDefaultJWKS
      tags: [keys]
      summary: Get the default project's keys as a JWK set
      security: []
      parameters:
        - $ref: "#/components/parameters/IfNoneMatch"
      responses:
        "200": {$ref: "#/components/responses/PublishedJWKS"}
        "304": {$ref: "#/components/responses/NotModified"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/projects/{project}/keys:
    parameters:
      - $ref: "#/components/parameters/Project"
    get:
      operationId: getKeys
      tags: [keys]
      summary: Get a project's key list
      security: []
      parameters:
        - $ref: "#/components/parameters/IfNoneMatch"
      responses:
        "200": {$ref: "#/components/responses/PublishedKeys"}
        "304": {$ref: "#/components/responses/NotModified"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/projects/{project}/keys/recorded:
    parameters:
      - $ref: "#/components/parameters/Project"
    get:
      operationId: getRecordedKeys
      tags: [ledger]
      summary: Get a project's key list with the receipt that dates it
      description: |
        The list has every change that had returned before the request. Asking makes the day's `keys` entry if there is none.
        The answer is 503 while the store is suspended.
      security: []
      responses:
        "200":
          description: The list of the project's last `keys` entry.
          content:
            application/json:
              schema:
                type: object
                required: [list, receipt]
                properties:
                  list: {type: string, description: The key list. The SHA-256 of this text in UTF-8 is the entry's `sha256`.}
                  receipt: {type: string, description: "The entry's receipt, as in c2sp.org/tlog-proof."}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/projects/{project}/jwks.json:
    parameters:
      - $ref: "#/components/parameters/Project"
    get:
      operationId: getJWKS
      tags: [keys]
      summary: Get a project's keys as a JWK set
      security: []
      parameters:
        - $ref: "#/components/parameters/IfNoneMatch"
      responses:
        "200": {$ref: "#/components/responses/PublishedJWKS"}
        "304": {$ref: "#/components/responses/NotModified"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /api/sign:
    post:
      operationId: signDefaultSnapshot
      tags: [signing]
      summary: Sign a snapshot for the default project, `void`
      security: [{bearer: [sign]}]
      parameters:
        - $ref: "#/components/parameters/WithReceipt"
      requestBody: {$ref: "#/components/requestBodies/Snapshot"}
      responses:
        "200": {$ref: "#/components/responses/Signed"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "408": {$ref: "#/components/responses/Timeout"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedMediaType"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/projects/{project}/sign:
    parameters:
      - $ref: "#/components/parameters/Project"
    post:
      operationId: signSnapshot
      tags: [signing]
      summary: Sign a snapshot
      security: [{bearer: [sign]}]
      parameters:
        - $ref: "#/components/parameters/WithReceipt"
      requestBody: {$ref: "#/components/requestBodies/Snapshot"}
      responses:
        "200": {$ref: "#/components/responses/Signed"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "408": {$ref: "#/components/responses/Timeout"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedMediaType"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/projects/{project}/sign/batch:
    parameters:
      - $ref: "#/components/parameters/Project"
    post:
      operationId: signBatch
      tags: [signing]
      summary: Sign several snapshots
      description: All are signed with one key, or none is. A batch holds up to 1,000 snapshots in a body of up to 16 MiB.
      security: [{bearer: [sign]}]
      parameters:
        - $ref: "#/components/parameters/WithReceipt"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [snapshots]
              properties:
                snapshots: {type: array, minItems: 1, items: {$ref: "#/components/schemas/SnapshotBytes"}}
            example: {snapshots: [aGVsbG8=]}
      responses:
        "200":
          description: The signatures, in the order of the snapshots.
          content:
            application/json:
              schema:
                type: object
                required: [signatures]
                properties:
                  signatures: {type: array, items: {$ref: "#/components/schemas/Signature"}}
                  receipts: {type: array, description: "With `receipt=true`, in the same order.", items: {$ref: "#/components/schemas/Proof"}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "408": {$ref: "#/components/responses/Timeout"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedMediaType"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/projects/{project}/sign/seal:
    parameters:
      - $ref: "#/components/parameters/Project"
    post:
      operationId: signSeal
      tags: [signing]
      summary: Sign the seal of an archive
      description: |
        `voidkeys sign --manifest` calls this. A seal is signed, recorded and verified as a snapshot is, and begins with
        `voidkeys-seal-v1` and a line feed. Every other route refuses such text, so never send here what someone else wrote.
      security: [{bearer: [sign]}]
      parameters:
        - $ref: "#/components/parameters/WithReceipt"
      requestBody:
        required: true
        content:
          application/octet-stream:
            schema: {$ref: "#/components/schemas/Bytes"}
            example: "voidkeys-seal-v1\n"
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [snapshotBytes]
              properties:
                snapshotBytes: {$ref: "#/components/schemas/SnapshotBytes"}
            example: {snapshotBytes: dm9pZGtleXMtc2VhbC12MQo=}
      responses:
        "200": {$ref: "#/components/responses/Signed"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "408": {$ref: "#/components/responses/Timeout"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedMediaType"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/projects/{project}/sign/webhook:
    parameters:
      - $ref: "#/components/parameters/Project"
    post:
      operationId: signWebhook
      tags: [signing]
      summary: Sign a webhook that you deliver yourself
      description: |
        The signed message is the server's time in Unix seconds, a dot, then the body. Receivers refuse a
        timestamp more than 300 s from their clock, so sign again for each attempt. Unless the project's ledger is
        off, the database is asked for revocations first, so the answer is 503 without it.
      security: [{bearer: [publish]}]
      requestBody:
        required: true
        description: The exact bytes that you will deliver, up to 12 MiB, under any content type. They are not parsed.
        content:
          application/octet-stream:
            schema: {$ref: "#/components/schemas/Bytes"}
            example: '{"type":"message.created"}'
          "*/*": {}
      responses:
        "200":
          description: The headers to send with that body.
          content:
            application/json:
              schema:
                type: object
                required: [headers]
                properties:
                  headers:
                    type: object
                    required: [X-Quorvyn-Timestamp, X-Quorvyn-Signature-Ed25519, X-Quorvyn-Key-Id]
                    properties:
                      X-Quorvyn-Timestamp: {type: string, pattern: "^[0-9]+$"}
                      X-Quorvyn-Signature-Ed25519: {type: string, pattern: "^[A-Za-z0-9_-]{86}$", description: Unpadded base64url.}
                      X-Quorvyn-Key-Id: {type: string}
              example:
                headers:
                  X-Quorvyn-Timestamp: "1781517600"
                  X-Quorvyn-Signature-Ed25519: "iKaCnTiFtdfMT5Z-GJIqEqlU8ypWlwwNpio773THCSWHih6oloCMUl5v_vohY7gEC0qNCCSa8tooFGsYWp6jBw"
                  X-Quorvyn-Key-Id: void-2026-05
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "408": {$ref: "#/components/responses/Timeout"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedMediaType"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /api/projects/{project}/keys/report:
    parameters:
      - $ref: "#/components/parameters/Project"
    get:
      operationId: getKeyReport
      tags: [keys]
      summary: Get the keys with their states, and the project's policy
      description: This reads the database, and is for operators. Receivers fetch the key list.
      security: [{bearer: [read]}]
      responses:
        "200":
          description: A report with no changes.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/KeyReport"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/rotate-due:
    post:
      operationId: rotateAllDue
      tags: [keys]
      summary: Run the scheduled check on every project that the token reaches
      description: Safe to repeat, also concurrently. If it fails for one project the others are still checked, and the reply is that failure.
      security: [{bearer: [rotate]}]
      requestBody: {$ref: "#/components/requestBodies/Nothing"}
      responses:
        "200":
          description: A report for each project, by name, on one page.
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/KeyReport"}}
                  next: {$ref: "#/components/schemas/Next"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "408": {$ref: "#/components/responses/Timeout"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedMediaType"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/projects/{project}/keys/rotate:
    parameters:
      - $ref: "#/components/parameters/Project"
    post:
      operationId: rotateKeys
      tags: [keys]
      summary: Rotate the key
      description: |
        With `{}`, the successor is published now and signs one `publishLead` later, or sooner if that was
        already planned. If no key is active, any rotation starts one at once.
      security: [{bearer: [rotate]}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                ifDue:
                  type: boolean
                  description: |
                    Add a successor only if the active key ends within `renewBefore` and none is pending.
                    Safe to repeat, also concurrently.
                now:
                  type: boolean
                  description: |
                    The successor signs at once, so receivers with a cached list fail until they fetch it again.
                    Needs the `admin` scope, and excludes `ifDue`.
                report: {type: boolean, description: "Reply with a report of what was done, in place of the key list."}
            examples:
              withNotice: {summary: With notice, value: {}}
              scheduled: {summary: The scheduled check, value: {ifDue: true}}
              now: {summary: With no notice, value: {now: true}}
      responses:
        "200": {$ref: "#/components/responses/ChangedKeys"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "408": {$ref: "#/components/responses/Timeout"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedMediaType"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/projects/{project}/keys/{keyId}/revoke:
    parameters:
      - $ref: "#/components/parameters/Project"
      - {name: keyId, in: path, required: true, schema: {type: string}, example: void-2026-05}
    post:
      operationId: revokeKey
      tags: [keys]
      summary: Revoke a key
      description: |
        This is final: every snapshot that the key signed stops verifying, except those that are kept. If the
        key was active, any pending key is revoked too and a fresh key takes over at once. While KMS is away the
        revocation still succeeds, and `active` is null until the next rotation.

        Revoking again changes only what is kept, and only with `keepUntil` or `keepCheckpoint`. If the ledger
        is damaged or slow, the key is revoked with nothing kept, and the reply is a 503 that says so.
      security: [{bearer: [admin]}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                reason:
                  type: string
                  minLength: 1
                  maxLength: 500
                  description: Published in the key list. Required, except to change what a revoked key keeps and for a dry run.
                keepUntil:
                  type: [string, "null"]
                  description: |
                    Keep the signatures recorded up to this RFC 3339 time, which is no later than the revocation, or is one that the key list has shown as `kept.until`.
                    `"now"` keeps every one that any caller was given, and null keeps nothing. Whatever was withdrawn stays so.
                keepCheckpoint:
                  type: string
                  description: In place of `keepUntil`, the text of a checkpoint or receipt whose tree the ledger begins with.
                dryRun: {type: boolean, description: Count the key's signatures and change nothing.}
                report:
                  type: boolean
                  description: |
                    Reply with a report of what was done, in place of the key list. A revocation that could not settle what is kept
                    then gets 200, with `unkept` in the report.
            example: {reason: The signing host was compromised., keepUntil: "2026-11-03T08:00:00Z"}
      responses:
        "200":
          description: The key list after the change, a report, or the counts of a dry run.
          content:
            application/json:
              schema:
                oneOf:
                  - $ref: "#/components/schemas/KeyList"
                  - $ref: "#/components/schemas/KeyReport"
                  - $ref: "#/components/schemas/Preview"
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "408": {$ref: "#/components/responses/Timeout"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedMediaType"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /api/projects/{project}/withdrawals:
    parameters:
      - $ref: "#/components/parameters/Project"
    post:
      operationId: withdraw
      tags: [keys]
      summary: Withdraw a token's signatures, or single snapshots
      description: |
        With `actor`, this first revokes that token with a cascade. It then revokes each key that made one of the
        signatures, and has it keep all its others. Anyone can read the withdrawn hashes and actors' ids in the key list.

        An error does not mean that nothing was done: its `detail` says how far the withdrawal got, and repeating
        the request finishes it. No route undoes one.
      security: [{bearer: [admin]}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                actor: {type: string, description: "A token's or a person's id. This covers the tokens that they made, and every project that they reach."}
                since: {type: string, format: date-time, description: "Required with `actor`. An entry of exactly this time is withdrawn."}
                sha256:
                  type: [array, string]
                  items: {type: string}
                  description: The SHA-256 of snapshots of this project, in hex. A body has room for 900.
                reason: {type: string, maxLength: 500, description: Published with each key that this revokes.}
                acceptLoss: {type: boolean, description: "Also revoke keys that may have signatures which the ledger lacks, and so void those."}
                dryRun: {type: boolean, description: Count the signatures and change nothing.}
            example: {actor: tok_01KV5A3Q8N6W2R7T4Y9XBCDEFG, since: "2026-11-03T08:00:00Z"}
      responses:
        "200":
          description: What was done, or would be.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Withdrawal"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "408": {$ref: "#/components/responses/Timeout"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedMediaType"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /api/receipts/{sig}:
    parameters:
      - $ref: "#/components/parameters/Sig"
    get:
      operationId: getDefaultReceipt
      tags: [ledger]
      summary: Get the receipt of a signature of the default project, `void`
      security: []
      parameters:
        - $ref: "#/components/parameters/TreeSize"
        - $ref: "#/components/parameters/Witness"
      responses:
        "200": {$ref: "#/components/responses/Proof"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/projects/{project}/receipts/{sig}:
    parameters:
      - $ref: "#/components/parameters/Project"
      - $ref: "#/components/parameters/Sig"
    get:
      operationId: getReceipt
      tags: [ledger]
      summary: Get a signature's receipt
      security: []
      parameters:
        - $ref: "#/components/parameters/TreeSize"
        - $ref: "#/components/parameters/Witness"
      responses:
        "200": {$ref: "#/components/responses/Proof"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/projects/{project}/receipts/lookup:
    parameters:
      - $ref: "#/components/parameters/Project"
    post:
      operationId: lookUpReceipts
      tags: [ledger]
      summary: Get the receipts of many signatures
      description: It changes nothing, so it is safe to repeat. The body may be 16 KiB.
      security: []
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [sigs]
              properties:
                sigs:
                  type: array
                  maxItems: 100
                  items: {type: string, description: "A signature's `sig`: 64 bytes in base64 or base64url, padded or not."}
                size:
                  type: [integer, "null"]
                  minimum: 0
                  description: Prove the entries in the tree of this size, such as the one that a revoked key keeps. By default the latest.
            example: {sigs: ["zSSOiEzZCYioLc9E6qaDnwAeXQPWfgeMhHvoYqgbd1fi0fs2Klzda0gUCC6iEEbXCs06vz6k2j0+5hASZIj6Bw=="]}
      responses:
        "200":
          description: The receipts, in the order of the signatures.
          content:
            application/json:
              schema:
                type: object
                required: [receipts]
                properties:
                  receipts:
                    type: array
                    items:
                      type: [string, "null"]
                      description: A receipt, or null if the signature has no entry in that project and tree.
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "408": {$ref: "#/components/responses/Timeout"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedMediaType"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/projects/{project}/receipts:
    parameters:
      - $ref: "#/components/parameters/Project"
    post:
      operationId: recordSignature
      tags: [ledger]
      summary: Record an older signature
      description: |
        Records, as of now, a valid signature by an unrevoked key of the project. One that has an entry
        already gets the receipt of that entry, so this is safe to repeat.
      security: [{bearer: [sign]}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [snapshotBytes, signature]
              properties:
                snapshotBytes: {$ref: "#/components/schemas/SnapshotBytes"}
                signature: {$ref: "#/components/schemas/Signature"}
      responses:
        "200":
          description: The entry is committed.
          content:
            application/json:
              schema:
                type: object
                required: [receipt]
                properties:
                  receipt: {$ref: "#/components/schemas/Proof"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "408": {$ref: "#/components/responses/Timeout"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedMediaType"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/projects/{project}/signatures:
    parameters:
      - $ref: "#/components/parameters/Project"
    get:
      operationId: listSignatures
      tags: [ledger]
      summary: List a project's signatures
      security: [{bearer: [read]}]
      parameters: &signaturesFilters
        - {name: actor, in: query, description: The token that signed or published., schema: {type: string}}
        - {name: keyId, in: query, schema: {type: string}}
        - {name: sha256, in: query, description: "The snapshot's SHA-256 in hex, or at least its first 12 digits.", schema: {type: string}}
        - {name: since, in: query, description: Only entries from this time on., schema: {type: string, format: date-time}}
        - {name: until, in: query, description: Only entries up to and including this time., schema: {type: string, format: date-time}}
        - $ref: "#/components/parameters/Cursor"
        - $ref: "#/components/parameters/Limit"
      responses: &signaturesPages
        "200":
          description: One page, newest first.
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/SignatureEntry"}}
                  next: {$ref: "#/components/schemas/Next"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/ledger:
    get:
      operationId: getLedger
      tags: [ledger]
      summary: Get the ledger's name, key and size
      security: []
      responses:
        "200":
          description: The ledger. A restore gives it a new name and key, and adds the old ones to `previous`.
          content:
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/LedgerIdentity"
                  - type: object
                    required: [size, previous]
                    properties:
                      size: {type: integer}
                      previous: {type: array, description: Oldest first., items: {$ref: "#/components/schemas/LedgerIdentity"}}
                      witnesses: {type: array, description: "The names of those that have cosigned a checkpoint, if any have.", items: {type: string}}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/ledger/checkpoint:
    get:
      operationId: getCheckpoint
      tags: [ledger]
      summary: Get a checkpoint of the latest tree
      security: []
      responses:
        "200":
          description: A signed note in the format of c2sp.org/tlog-checkpoint.
          content:
            text/plain:
              schema: {type: string}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/ledger/tile/{level}/{tile}:
    parameters:
      - {name: level, in: path, required: true, schema: {type: integer, minimum: 0}}
      - $ref: "#/components/parameters/Tile"
    get:
      operationId: getTile
      tags: [ledger]
      summary: Get a tile of hashes
      security: []
      responses:
        "200":
          description: Up to 256 hashes of 32 bytes, as in c2sp.org/tlog-tiles.
          content:
            application/octet-stream:
              schema: {$ref: "#/components/schemas/Bytes"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/ledger/tile/entries/{tile}:
    parameters:
      - $ref: "#/components/parameters/Tile"
    get:
      operationId: getEntries
      tags: [ledger]
      summary: Get a bundle of entries
      description: The token's project must be `*`.
      security: [{bearer: [read]}]
      responses:
        "200":
          description: Up to 256 entries, each after its length in two big-endian bytes.
          content:
            application/octet-stream:
              schema: {$ref: "#/components/schemas/Bytes"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /api/projects/{project}/events:
    parameters:
      - $ref: "#/components/parameters/Project"
    post:
      operationId: publishEvent
      tags: [deliveries]
      summary: Publish an event
      description: |
        Stores the event, with one delivery for each endpoint that matches. An event with a snapshot needs the
        `sign` scope too. Give it an `id`, and it is safe to send again after any error.
        Sent again with tenants added to its `tenantId`, it goes to those alone, and records nothing.

        Publishing a snapshot is a request to sign it. Its entry is committed to the ledger before the reply, even if
        no endpoint matches, and the answer is 503 while the project cannot sign. A duplicate gets the same signature and
        records nothing, nor does a refused event. Near the store's limit, the tokens that are filling it get 429.
      security: [{bearer: [publish]}]
      requestBody:
        required: true
        description: Up to 12 MiB and 64 levels.
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Event"}
      responses:
        "202": {$ref: "#/components/responses/Receipt"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "408": {$ref: "#/components/responses/Timeout"}
        "409": {$ref: "#/components/responses/Conflict"}
        "410": {$ref: "#/components/responses/Gone"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedMediaType"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
    get:
      operationId: listEvents
      tags: [deliveries]
      summary: List a project's events
      description: Who published each event and what came of it, without its content.
      security: [{bearer: [read]}]
      parameters:
        - {name: id, in: query, schema: {type: string}}
        - {name: type, in: query, schema: {type: string}}
        - {name: tenantId, in: query, schema: {type: string}}
        - {name: actor, in: query, description: "Who published the event, or added tenants to it.", schema: {type: string}}
        - {name: since, in: query, description: Only events accepted from this time on., schema: {type: string, format: date-time}}
        - $ref: "#/components/parameters/Cursor"
        - $ref: "#/components/parameters/Limit"
      responses:
        "200":
          description: One page, newest first.
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/EventSummary"}}
                  next: {$ref: "#/components/schemas/Next"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/projects/{project}/events/{id}:
    parameters:
      - $ref: "#/components/parameters/Project"
      - {name: id, in: path, required: true, description: "The event's id, percent-encoded.", schema: {type: string}, example: msg_81}
    get:
      operationId: getEvent
      tags: [deliveries]
      summary: Get an event, with who got it and who did not
      description: A tenant gets only its own events, and learns nothing of their other tenants or of their publisher.
      security: [{bearer: [read]}, {bearer: [endpoints]}]
      responses:
        "200":
          description: The event.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/EventReport"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "410": {$ref: "#/components/responses/Gone"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
    delete:
      operationId: eraseEvent
      tags: [deliveries]
      summary: Erase an event
      description: |
        Cancels its waiting deliveries, and removes its content and the receivers' replies. Its id stays taken for good,
        and the ledger keeps its snapshot's hash. It works while the store is nearly full, and may be repeated.
      security: [{bearer: [admin]}]
      responses:
        "200":
          description: It is erased.
          content:
            application/json:
              schema:
                type: object
                required: [id, cancelled, delivered]
                properties:
                  id: {type: string}
                  cancelled: {type: integer, description: How many of its deliveries were waiting.}
                  delivered: {type: integer, description: How many had arrived.}
                  warning: {$ref: "#/components/schemas/Warning"}
              example: {id: msg_81, cancelled: 1, delivered: 2}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/projects/{project}/tenants/pause:
    parameters:
      - $ref: "#/components/parameters/Project"
    post:
      operationId: pauseTenant
      tags: [endpoints]
      summary: Pause a tenant
      description: Every endpoint that it has or makes is held, and attempts in flight finish. Pausing again changes the reason.
      security: [{bearer: [admin]}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [tenantId, reason]
              properties:
                tenantId: {type: string, minLength: 1, maxLength: 200}
                reason: {type: string, minLength: 1, maxLength: 500, description: The tenant sees it.}
            example: {tenantId: acme, reason: The invoice is unpaid}
      responses:
        "200":
          description: The tenant as it now stands.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/TenantPause"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "408": {$ref: "#/components/responses/Timeout"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedMediaType"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /api/projects/{project}/tenants/resume:
    parameters:
      - $ref: "#/components/parameters/Project"
    post:
      operationId: resumeTenant
      tags: [endpoints]
      summary: Resume a tenant
      description: What waits is sent, except to endpoints that are paused themselves. A tenant that is not paused gets 409.
      security: [{bearer: [admin]}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [tenantId]
              properties:
                tenantId: {type: string, minLength: 1, maxLength: 200}
            example: {tenantId: acme}
      responses:
        "200":
          description: The tenant as it now stands.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/TenantPause"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "408": {$ref: "#/components/responses/Timeout"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedMediaType"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /api/projects/{project}/tenants/paused:
    parameters:
      - $ref: "#/components/parameters/Project"
    get:
      operationId: listPausedTenants
      tags: [endpoints]
      summary: List the paused tenants
      description: A tenant sees only itself.
      security: [{bearer: [read]}, {bearer: [endpoints]}]
      parameters:
        - $ref: "#/components/parameters/Cursor"
        - $ref: "#/components/parameters/Limit"
      responses:
        "200":
          description: One page, newest first.
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/TenantPause"}}
                  next: {$ref: "#/components/schemas/Next"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /api/projects/{project}/events/{id}/send:
    parameters:
      - $ref: "#/components/parameters/Project"
      - {name: id, in: path, required: true, schema: {type: string}, example: msg_81}
    post:
      operationId: sendEvent
      tags: [deliveries]
      summary: Send a retained event to one endpoint
      description: If the endpoint has a delivery of it, that is retried. Otherwise the endpoint must match it, or the answer is 409 and says why not.
      security: [{bearer: [endpoints]}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [endpointId]
              properties:
                endpointId: {type: string}
                signAgain: {type: boolean, description: "If its snapshot's signature is void, sign it in the caller's name. Needs `admin`."}
            example: {endpointId: 3f0c1c52-7b1e-4a55-9d0b-6a2f8e41c7d3}
      responses:
        "202": {$ref: "#/components/responses/Delivery"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "408": {$ref: "#/components/responses/Timeout"}
        "409": {$ref: "#/components/responses/Conflict"}
        "410": {$ref: "#/components/responses/Gone"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedMediaType"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/projects/{project}/event-types:
    parameters:
      - $ref: "#/components/parameters/Project"
    get:
      operationId: listEventTypes
      tags: [deliveries]
      summary: List the types of the retained events
      description: A tenant gets those of its own events.
      security: [{bearer: [read]}, {bearer: [endpoints]}]
      responses:
        "200":
          description: The types, sorted.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: {type: array, items: {type: string}}
                  more: {type: boolean, description: "True if there are more than these 10,000, and otherwise absent."}
              example: {items: [document.usable, message.created]}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/projects/{project}/deliveries:
    parameters:
      - $ref: "#/components/parameters/Project"
    get:
      operationId: listDeliveries
      tags: [deliveries]
      summary: List a project's deliveries
      security: [{bearer: [read]}, {bearer: [endpoints]}]
      parameters:
        - {name: endpointId, in: query, schema: {type: string}}
        - {name: eventId, in: query, schema: {type: string}}
        - {name: status, in: query, schema: {$ref: "#/components/schemas/DeliveryStatus"}}
        - {name: since, in: query, description: Only deliveries created from this time on., schema: {type: string, format: date-time}}
        - $ref: "#/components/parameters/Cursor"
        - $ref: "#/components/parameters/Limit"
      responses:
        "200":
          description: One page, newest first.
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Delivery"}}
                  next: {$ref: "#/components/schemas/Next"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/projects/{project}/deliveries/{id}:
    parameters:
      - $ref: "#/components/parameters/Project"
      - $ref: "#/components/parameters/DeliveryId"
    get:
      operationId: getDelivery
      tags: [deliveries]
      summary: Get a delivery
      security: [{bearer: [read]}, {bearer: [endpoints]}]
      responses:
        "200": {$ref: "#/components/responses/Delivery"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/projects/{project}/deliveries/{id}/body:
    parameters:
      - $ref: "#/components/parameters/Project"
      - $ref: "#/components/parameters/DeliveryId"
    get:
      operationId: getDeliveryBody
      tags: [deliveries]
      summary: Get the body of a delivery's last attempt
      description: The exact bytes that were sent, from what was stored. Nothing is signed.
      security: [{bearer: [endpoints]}]
      responses:
        "200":
          description: The body.
          content:
            application/json:
              schema: {type: object, additionalProperties: true}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "410": {$ref: "#/components/responses/Gone"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/projects/{project}/deliveries/{id}/cancel:
    parameters:
      - $ref: "#/components/parameters/Project"
      - $ref: "#/components/parameters/DeliveryId"
    post:
      operationId: cancelDelivery
      tags: [deliveries]
      summary: Cancel a pending delivery
      description: An attempt that is under way may still arrive, and the delivery then ends as `delivered`. No other attempt follows. A tenant cannot retry what an operator has cancelled.
      security: [{bearer: [endpoints]}]
      requestBody: {$ref: "#/components/requestBodies/Nothing"}
      responses:
        "200": {$ref: "#/components/responses/Delivery"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "408": {$ref: "#/components/responses/Timeout"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedMediaType"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/projects/{project}/deliveries/{id}/retry:
    parameters:
      - $ref: "#/components/parameters/Project"
      - $ref: "#/components/parameters/DeliveryId"
    post:
      operationId: retryDelivery
      tags: [deliveries]
      summary: Retry a delivery now
      description: |
        A pending delivery has its next attempt early. A finished one, whatever its status, gets one more. One that was
        `delivered` ends as `delivered` again, even if that attempt fails; its `reason` then says so. If the token
        that published its event was revoked with `cascade`, this needs `admin`, and the reply has a `warning`.
        If the reply has `blocked`, the delivery waits and is not sent.
      security: [{bearer: [endpoints]}]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                signAgain: {type: boolean, description: "If it would be `blocked`, sign its snapshot in the caller's name. Needs `admin`."}
            example: {}
      responses:
        "202": {$ref: "#/components/responses/Delivery"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "408": {$ref: "#/components/responses/Timeout"}
        "410": {$ref: "#/components/responses/Gone"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedMediaType"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /api/projects/{project}/endpoints:
    parameters:
      - $ref: "#/components/parameters/Project"
    get:
      operationId: listEndpoints
      tags: [endpoints]
      summary: List a project's endpoints
      security: [{bearer: [read]}, {bearer: [endpoints]}]
      parameters:
        - {name: status, in: query, schema: {$ref: "#/components/schemas/EndpointStatus"}}
        - {name: name, in: query, schema: {type: string}}
        - {name: tenantId, in: query, schema: {type: string}}
        - $ref: "#/components/parameters/Cursor"
        - $ref: "#/components/parameters/Limit"
      responses:
        "200":
          description: One page, newest first.
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Endpoint"}}
                  next: {$ref: "#/components/schemas/Next"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
    post:
      operationId: createEndpoint
      tags: [endpoints]
      summary: Create an endpoint
      description: It gets the matching events that are published from now on.
      security: [{bearer: [endpoints]}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [url]
              properties:
                url: {$ref: "#/components/schemas/EndpointURL"}
                name: {$ref: "#/components/schemas/EndpointName"}
                headers: {$ref: "#/components/schemas/EndpointHeaders"}
                format: {$ref: "#/components/schemas/Format"}
                environment: {$ref: "#/components/schemas/Environment"}
                eventTypes: {$ref: "#/components/schemas/EventTypes"}
                tenantId: {$ref: "#/components/schemas/Selector"}
                hubId: {$ref: "#/components/schemas/Selector"}
                retryLimit: {$ref: "#/components/schemas/RetryLimit"}
                ordered: {$ref: "#/components/schemas/Ordered"}
                description: {type: string, maxLength: 500}
                secret: {$ref: "#/components/schemas/GivenSecret"}
            example: {url: "https://example.com/webhook", eventTypes: ["document.*"], tenantId: acme}
      responses:
        "201":
          description: The endpoint, with its secret.
          headers:
            Location: {required: true, description: The endpoint's path., schema: {type: string}}
          content:
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/Endpoint"
                  - type: object
                    required: [secret]
                    properties:
                      secret: {$ref: "#/components/schemas/Secret"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "408": {$ref: "#/components/responses/Timeout"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedMediaType"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/projects/{project}/endpoints/{id}:
    parameters:
      - $ref: "#/components/parameters/Project"
      - $ref: "#/components/parameters/EndpointId"
    get:
      operationId: getEndpoint
      tags: [endpoints]
      summary: Get an endpoint
      security: [{bearer: [read]}, {bearer: [endpoints]}]
      responses:
        "200": {$ref: "#/components/responses/Endpoint"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
    patch:
      operationId: updateEndpoint
      tags: [endpoints]
      summary: Change an endpoint
      description: |
        Members left out keep their values. Null removes `name`, `headers`, `tenantId` or `hubId`, and nothing else.
        Pending deliveries go out under the new settings, and are not matched again, so while
        any wait, a change of `tenantId` to anything but `"*"` gets 409. After such a change, earlier deliveries cannot be retried or replayed.
        An endpoint that leaves a tenant is paused, and gets a secret that nobody is shown.
      security: [{bearer: [endpoints]}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                url: {$ref: "#/components/schemas/EndpointURL"}
                name: {$ref: "#/components/schemas/EndpointName"}
                headers: {$ref: "#/components/schemas/EndpointHeaders"}
                headerChanges:
                  type: object
                  additionalProperties: {type: [string, "null"], minLength: 1, maxLength: 4096}
                  description: Headers to add or change, and with null to remove. The others stay. It cannot be given with `headers`.
                format: {$ref: "#/components/schemas/Format"}
                environment: {$ref: "#/components/schemas/Environment"}
                eventTypes: {$ref: "#/components/schemas/EventTypes"}
                tenantId: {$ref: "#/components/schemas/Selector"}
                hubId: {$ref: "#/components/schemas/Selector"}
                retryLimit: {$ref: "#/components/schemas/RetryLimit"}
                ordered: {$ref: "#/components/schemas/Ordered"}
                description: {type: string, maxLength: 500}
            example: {retryLimit: 8}
      responses:
        "200": {$ref: "#/components/responses/Endpoint"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "408": {$ref: "#/components/responses/Timeout"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedMediaType"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
    delete:
      operationId: deleteEndpoint
      tags: [endpoints]
      summary: Delete an endpoint
      description: Its pending deliveries are cancelled in the background. Its deliveries stay listed until `--retention` has passed.
      security: [{bearer: [endpoints]}]
      responses:
        "204": {description: It is gone.}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/projects/{project}/endpoints/{id}/pause:
    parameters:
      - $ref: "#/components/parameters/Project"
      - $ref: "#/components/parameters/EndpointId"
    post:
      operationId: pauseEndpoint
      tags: [endpoints]
      summary: Pause an endpoint
      description: |
        Old and new deliveries wait, and attempts in flight finish. Pausing again changes nothing, except that an
        administrator's pause replaces a tenant's or one for failures, and the tenant cannot then resume or delete the endpoint,
        make another, or change another's `url`, `eventTypes` or `hubId`.
      security: [{bearer: [endpoints]}]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                reason: {type: string, maxLength: 500, description: "An administrator's, in place of any other. The tenant sees it in `pauseReason`."}
            example: {reason: It answers with other people's data}
      responses:
        "200": {$ref: "#/components/responses/Endpoint"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "408": {$ref: "#/components/responses/Timeout"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedMediaType"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/projects/{project}/endpoints/{id}/resume:
    parameters:
      - $ref: "#/components/parameters/Project"
      - $ref: "#/components/parameters/EndpointId"
    post:
      operationId: resumeEndpoint
      tags: [endpoints]
      summary: Resume a paused endpoint
      description: Its count of failures starts again, and every pending delivery is due at once. An active endpoint is left as it is.
      security: [{bearer: [endpoints]}]
      requestBody: {$ref: "#/components/requestBodies/Nothing"}
      responses:
        "200": {$ref: "#/components/responses/Endpoint"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "408": {$ref: "#/components/responses/Timeout"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedMediaType"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/projects/{project}/endpoints/{id}/test:
    parameters:
      - $ref: "#/components/parameters/Project"
      - $ref: "#/components/parameters/EndpointId"
    post:
      operationId: testEndpoint
      tags: [endpoints]
      summary: Send a test event
      description: |
        Publishes a `webhook.test` event to this endpoint alone, whatever its `eventTypes`. To see how it went,
        list the deliveries with the reply's `id` as `eventId`.
      security: [{bearer: [endpoints]}]
      requestBody: {$ref: "#/components/requestBodies/Nothing"}
      responses:
        "202": {$ref: "#/components/responses/Receipt"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "408": {$ref: "#/components/responses/Timeout"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedMediaType"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/projects/{project}/endpoints/{id}/replay:
    parameters:
      - $ref: "#/components/parameters/Project"
      - $ref: "#/components/parameters/EndpointId"
    post:
      operationId: replayEndpoint
      tags: [endpoints]
      summary: Send an endpoint what failed, what it missed, or what it has had
      description: |
        Each delivery gets a fresh set of retries, and goes after the endpoint's live ones. A request stops after about 30 s;
        if the reply has `next`, repeat it with that `cursor`. Using a cursor twice sends nothing twice.
        The failed deliveries of a token that was revoked with `cascade` are left out unless the caller has `admin`, and its other events always are.
      security: [{bearer: [endpoints]}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [since]
              properties:
                since: {type: string, format: date-time, description: "Only deliveries created from this time on or, with `missed`, events."}
                include:
                  type: array
                  items: {type: string, enum: [failed, delivered, missed]}
                  description: "`failed`, the default, also covers `blocked` deliveries. `missed` is retained events that match the endpoint and were never sent to it."
                cursor: {type: string, description: "A reply's `start` or `next`."}
                signAgain: {type: boolean, description: "Sign the snapshots of those that would be `blocked` in the caller's name. Needs `admin`."}
                dryRun: {type: boolean, description: Only count. Nothing is changed.}
            example: {since: "2026-06-15T00:00:00Z"}
      responses:
        "202":
          description: They are pending again.
          content:
            application/json:
              schema:
                type: object
                required: [deliveries]
                properties:
                  warning: {$ref: "#/components/schemas/Warning"}
                  deliveries: {type: integer, description: How many.}
                  blocked: {type: integer, description: "How many of them wait, since their snapshots may not be signed again. Absent if none."}
                  signedAgain: {type: integer, description: "How many of them are signed in the caller's name. Absent if none."}
                  delivered: {type: integer, description: How many of them had arrived before. Absent if none.}
                  missed: {type: integer, description: How many of them are new. Absent if none.}
                  revokedPublisher: {type: string, description: "A publisher of theirs that was revoked with `cascade`."}
                  start: {type: string, description: "From a dry run with `delivered`: the cursor that sends what was counted."}
                  next: {type: string, description: "The cursor with which to go on, if time ran out."}
                  leftOut:
                    type: object
                    description: How many were not sent, by the reason. A count of 0 is absent.
                    properties:
                      erased: {type: integer}
                      revokedPublisher: {type: integer}
                      voidSignature: {type: integer, description: "Missed or delivered ones that would be `blocked`."}
                      earlierTenant: {type: integer, description: "From before the endpoint's `tenantId` changed."}
                      otherTenant: {type: integer, description: Never counted for a tenant.}
                      unwanted: {type: integer, description: Of a type or hub that the endpoint does not take.}
                      testOrAnnouncement: {type: integer}
                      notRetained: {type: integer}
                      damaged: {type: integer}
              example: {deliveries: 12}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "408": {$ref: "#/components/responses/Timeout"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedMediaType"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/projects/{project}/endpoints/{id}/secret:
    parameters:
      - $ref: "#/components/parameters/Project"
      - $ref: "#/components/parameters/EndpointId"
    post:
      operationId: rotateEndpointSecret
      tags: [endpoints]
      summary: Give an endpoint a new secret
      description: |
        The old secret signs until `activatesAt`, and the new one from then on. In the `standard` format both sign until
        then. While a new secret has yet to take over, this gets 409, unless it has `replace` or takes over now.
      security: [{bearer: [endpoints]}]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                activatesAt: {type: string, format: date-time, description: "By default in 24 hours, and at most in a year. A time in the past means now."}
                secret: {$ref: "#/components/schemas/GivenSecret"}
                replace: {type: boolean, description: Drop a new secret that has yet to take over.}
            example: {activatesAt: "2026-06-16T10:00:00Z"}
      responses:
        "200":
          description: The new secret.
          content:
            application/json:
              schema:
                type: object
                required: [secret, activatesAt]
                properties:
                  secret: {$ref: "#/components/schemas/Secret"}
                  activatesAt: {type: string, format: date-time}
                  warning: {$ref: "#/components/schemas/Warning"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "408": {$ref: "#/components/responses/Timeout"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedMediaType"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /api/projects:
    get:
      operationId: listProjects
      tags: [projects]
      summary: List the projects that the token reaches
      security: [{bearer: [admin]}]
      parameters:
        - $ref: "#/components/parameters/Cursor"
        - $ref: "#/components/parameters/Limit"
      responses:
        "200":
          description: One page, newest first.
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Project"}}
                  next: {$ref: "#/components/schemas/Next"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
    post:
      operationId: createProject
      tags: [projects]
      summary: Create a project
      description: Needs a token whose project is `*`. The first key signs at once.
      security: [{bearer: [admin]}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [name]
              properties:
                name: {$ref: "#/components/schemas/ProjectName"}
                policy: {$ref: "#/components/schemas/Policy"}
            example: {name: billing, policy: {keyLifetime: 90d}}
      responses:
        "201": {$ref: "#/components/responses/Project"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "408": {$ref: "#/components/responses/Timeout"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedMediaType"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/projects/{project}:
    parameters:
      - $ref: "#/components/parameters/Project"
    get:
      operationId: getProject
      tags: [projects]
      summary: Get a project
      security: [{bearer: [admin]}]
      responses:
        "200": {$ref: "#/components/responses/Project"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
    patch:
      operationId: updateProject
      tags: [projects]
      summary: Change a project's policy
      description: |
        Members left out keep their values, and existing keys keep their windows. After `publishLead` is
        shortened, the old one applies until it has passed once.
      security: [{bearer: [admin]}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                name: {type: string, description: "If given, the project's own name. It cannot be changed."}
                policy: {$ref: "#/components/schemas/Policy"}
            example: {policy: {renewBefore: 45d}}
      responses:
        "200": {$ref: "#/components/responses/Project"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "408": {$ref: "#/components/responses/Timeout"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedMediaType"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/signatures:
    get:
      operationId: listAllSignatures
      tags: [ledger]
      summary: List the signatures of every project that the token reaches
      security: [{bearer: [read]}]
      parameters: *signaturesFilters
      responses: *signaturesPages
  /api/projects/{project}/audit:
    parameters:
      - $ref: "#/components/parameters/Project"
    get:
      operationId: listAudit
      tags: [projects]
      summary: List a project's audit records
      description: |
        A token whose project is `*` also sees the records that concern the whole store.
        Signatures are in the ledger, not here.
      security: [{bearer: [read]}]
      parameters: &auditFilters
        - {name: actor, in: query, description: "A token's id, `cli` or `system`.", schema: {type: string}}
        - {name: action, in: query, schema: {type: string}, example: key.revoked}
        - {name: subject, in: query, description: "The id of a key, token, endpoint or delivery, or a project's name.", schema: {type: string}}
        - {name: since, in: query, description: Only records from this time on., schema: {type: string, format: date-time}}
        - $ref: "#/components/parameters/Cursor"
        - $ref: "#/components/parameters/Limit"
      responses: &auditPages
        "200":
          description: One page, newest first.
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/AuditRecord"}}
                  next: {$ref: "#/components/schemas/Next"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/audit:
    get:
      operationId: listAllAudit
      tags: [projects]
      summary: List the audit records of every project that the token reaches
      security: [{bearer: [read]}]
      parameters: *auditFilters
      responses: *auditPages

  /api/projects/{project}/portal-links:
    parameters:
      - $ref: "#/components/parameters/Project"
    post:
      operationId: createPortalLink
      tags: [tokens]
      summary: Make a link that lets a tenant into the portal
      description: |
        The link works once, within five minutes, so send the tenant's browser straight to it. The session that it starts
        lasts at most 12 hours, ends with the token that made the link, and is audited as `tenant:ID`.
      security: [{bearer: [admin]}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [tenantId, scopes]
              properties:
                tenantId: {type: string, minLength: 1, maxLength: 200, description: "One tenant, so not `*`."}
                scopes: {type: array, minItems: 1, items: {type: string, enum: [read, endpoints]}}
                returnUrl:
                  type: string
                  format: uri
                  maxLength: 256
                  description: An http or https page of yours. The session's pages link back to it, and so does the page that says it has ended.
            example: {tenantId: acme, scopes: [read, endpoints], returnUrl: "https://app.example.com/settings"}
      responses:
        "201":
          description: The link. It is a secret until it has been used.
          content:
            application/json:
              schema:
                type: object
                required: [url, expiresAt]
                properties:
                  url: {type: string, format: uri, description: "At `--public-portal`, or else at the host that this request named."}
                  expiresAt: {type: string, format: date-time}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "408": {$ref: "#/components/responses/Timeout"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedMediaType"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /api/tokens:
    get:
      operationId: listTokens
      tags: [tokens]
      summary: List the tokens that this one reaches
      description: Expired and revoked tokens are included. Secrets never are.
      security: [{bearer: [admin]}]
      parameters:
        - {name: project, in: query, description: Only this project's tokens., schema: {type: string}}
        - $ref: "#/components/parameters/Cursor"
        - $ref: "#/components/parameters/Limit"
      responses:
        "200":
          description: One page, newest first.
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Token"}}
                  next: {$ref: "#/components/schemas/Next"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
    post:
      operationId: createToken
      tags: [tokens]
      summary: Create a token
      description: The new token works at once. It cannot reach further, live longer or have a higher rate limit than the one that creates it.
      security: [{bearer: [admin]}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [name, scopes]
              properties:
                name: {type: string, minLength: 1, maxLength: 100}
                scopes: {type: array, minItems: 1, items: {$ref: "#/components/schemas/Scope"}}
                project:
                  type: string
                  description: A project's name, or `*` for all. By default the caller's own, or `void` if that is `*`.
                expiresAt:
                  type: [string, "null"]
                  format: date-time
                  description: By default, when the caller's own token expires, if ever.
                rateLimit:
                  type: [integer, "null"]
                  minimum: 1
                  maximum: 1000000
                  description: |
                    The most requests a second that each replica takes from it, and a second's worth may come at once. By default
                    the caller's own limit, if any. Each token is counted separately, even from the one that created it.
                tenantId:
                  type: [string, "null"]
                  minLength: 1
                  maxLength: 200
                  description: |
                    Confines the token to one tenant's endpoints and deliveries. Neither this nor `project` may then be `*`,
                    and the only scopes allowed are `read` and `endpoints`.
                oidc: {$ref: "#/components/schemas/Trust"}
            example: {name: publisher, scopes: [sign], project: void}
      responses:
        "201":
          description: The token, with its secret unless it has `oidc`.
          content:
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/Token"
                  - type: object
                    oneOf: [{required: [token]}, {required: [oidc]}]
                    properties:
                      token: {type: string, description: The secret. It cannot be had again., examples: [vk_EXAMPLE]}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "408": {$ref: "#/components/responses/Timeout"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/UnsupportedMediaType"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/oauth/token:
    post:
      operationId: exchangeToken
      tags: [tokens]
      summary: Exchange a workload's JWT for an access token
      description: |
        RFC 8693, for a token that has `oidc`. The access token is sent as a bearer token. It lasts at most 15 minutes, and ends
        with its token. This route is not on the public listener, and its errors are those of OAuth, not problems.
      security: []
      requestBody:
        required: true
        content:
          application/x-www-form-urlencoded:
            schema:
              type: object
              required: [grant_type, client_id, subject_token, subject_token_type]
              properties:
                grant_type: {type: string, enum: ["urn:ietf:params:oauth:grant-type:token-exchange"]}
                client_id: {type: string, description: The token's id.}
                subject_token: {type: string, description: "The JWT, of up to 16 KiB."}
                subject_token_type: {type: string, enum: ["urn:ietf:params:oauth:token-type:jwt", "urn:ietf:params:oauth:token-type:id_token"]}
      responses:
        "200":
          description: The access token.
          content:
            application/json:
              schema:
                type: object
                required: [access_token, issued_token_type, token_type, expires_in]
                properties:
                  access_token: {type: string, examples: [vka_EXAMPLE]}
                  issued_token_type: {type: string, enum: ["urn:ietf:params:oauth:token-type:access_token"]}
                  token_type: {type: string, enum: [Bearer]}
                  expires_in: {type: integer, maximum: 900, description: Seconds.}
        "400":
          description: The form is wrong, or the JWT is not accepted. Only the server's log says why a JWT is not.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/OAuthError"}
        "429":
          description: The JWT is good, and the token is past its rate limit. Retry in a second.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/OAuthError"}
        "503":
          description: The server is starting or busy, or lacks the issuer's keys. Retry.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/OAuthError"}
  /api/tokens/{id}:
    delete:
      operationId: revokeToken
      tags: [tokens]
      summary: Revoke a token
      description: |
        Repeating this is harmless, so you can read what the token created first and cascade afterwards.
        Given a person's id, it ends all of their sessions, and lists or stops what they created.
      security: [{bearer: [admin]}]
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}, example: tok_01KV5A3Q8N6W2R7T4Y9XBCDEFG}
        - {name: project, in: query, description: Refuse unless the token belongs to this project., schema: {type: string}}
        - name: cascade
          in: query
          description: |
            Also revoke the tokens that it created, and those that they created. Pause the endpoints that any of
            them created, re-aimed or gave a secret or headers, and cancel the pending deliveries of the events that any of them published.
          schema: {type: boolean, default: false}
      responses:
        "200":
          description: The revoked token, and what it created, directly or through other tokens.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/TokenRevocation"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /api/sessions:
    get:
      operationId: listSessions
      tags: [tokens]
      summary: List who is signed in
      description: The sessions that work now, of which the caller is an admin in every project that they reach.
      security: [{bearer: [admin]}]
      parameters:
        - {name: project, in: query, description: Only the sessions that reach this project., schema: {type: string}}
        - {name: actor, in: query, description: Only those of the token or the person with this id or name., schema: {type: string}}
        - $ref: "#/components/parameters/Cursor"
        - $ref: "#/components/parameters/Limit"
      responses:
        "200":
          description: One page, newest first.
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Session"}}
                  next: {$ref: "#/components/schemas/Next"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /api/sessions/{id}:
    delete:
      operationId: endSession
      tags: [tokens]
      summary: End a session
      description: It can change nothing from now on, and every replica refuses it within 2 seconds. Repeating this is harmless.
      security: [{bearer: [admin]}]
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}, example: ses_3f9a1c0b7d5e42688a1b2c3d4e5f6071}
      responses:
        "200":
          description: The session that was ended.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Session"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /api/session:
    delete:
      operationId: signOut
      tags: [tokens]
      summary: End the caller's own session
      description: For a person whose bearer token is the session that `voidkeys login` began. Any other token gets 403.
      security: [{bearer: [session]}]
      responses:
        "204": {description: The session is ended.}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "429": {$ref: "#/components/responses/RateLimited"}
        "500": {$ref: "#/components/responses/InternalError"}
        "503": {$ref: "#/components/responses/Unavailable"}

webhooks:
  event:
    post:
      operationId: receiveEvent
      tags: [deliveries]
      summary: Receive an event that a producer published
      description: |
        A request has all the headers of its endpoint's format, and none of the other formats'. Verify them against the
        body's exact bytes. An event can arrive more than once and in any order, so de-duplicate on its `id`.
      security: []
      parameters: &deliveryHeaders
        - name: X-Void-Timestamp
          in: header
          schema: {type: string, pattern: "^[0-9]+$"}
          description: Format `void`. The time of this attempt in Unix seconds. Refuse one that is more than 300 seconds from your clock.
        - name: X-Void-Signature
          in: header
          schema: {type: string, pattern: "^sha256=[0-9a-f]{64}$"}
          description: Format `void`. HMAC-SHA256 of the timestamp, a dot and the body. Its key is the secret's text.
        - name: X-Quorvyn-Timestamp
          in: header
          schema: {type: string, pattern: "^[0-9]+$"}
          description: Format `quorvyn`. The time of this attempt in Unix seconds. Refuse one that is more than 300 seconds from your clock.
        - name: X-Quorvyn-Signature
          in: header
          schema: {type: string, pattern: "^v1=[0-9a-f]{64}$"}
          description: Format `quorvyn`. HMAC-SHA256 of the timestamp, a dot and the body. Its key is the secret's text.
        - name: X-Quorvyn-Signature-Ed25519
          in: header
          schema: {type: string, pattern: "^[A-Za-z0-9_-]{86}$"}
          description: Format `quorvyn`. Ed25519 of the timestamp, a dot and the body, in unpadded base64url. It does not bind the endpoint.
        - name: X-Quorvyn-Key-Id
          in: header
          schema: {type: string}
          description: Format `quorvyn`. The id of the key that made the Ed25519 signature.
        - name: X-Quorvyn-Event
          in: header
          schema: {type: string}
          description: Format `quorvyn`. The event's type. It is not signed, so use the body's.
        - name: X-Quorvyn-Delivery
          in: header
          schema: {type: string}
          description: Format `quorvyn`. The delivery's id, the same on every retry. It is not signed.
        - name: Webhook-Id
          in: header
          schema: {type: string}
          description: Format `standard`. The delivery's id, the same on every retry.
        - name: Webhook-Timestamp
          in: header
          schema: {type: string, pattern: "^[0-9]+$"}
          description: Format `standard`. The time of this attempt in Unix seconds. Refuse one that is more than 300 seconds from your clock.
        - name: Webhook-Signature
          in: header
          schema: {type: string, pattern: "^v1,[A-Za-z0-9+/]{43}=( v1,[A-Za-z0-9+/]{43}=)?$"}
          description: |
            Format `standard`. HMAC-SHA256 of the id, a dot, the timestamp, a dot and the body. Its key is the base64 after the secret's
            `whsec_`, decoded. While the secret changes there are two, one for each secret.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/DeliveredEvent"}
      responses: &deliveryAnswers
        2XX: {description: "Delivered, if the answer comes within 10 seconds."}
        "429":
          description: |
            The attempt failed, and all of the endpoint's deliveries are held for `Retry-After`, up to an hour.
            Without that header they are held as long as the wait before a first retry.
          headers:
            Retry-After: {description: "Seconds, or an HTTP date.", schema: {type: string}}
        "503":
          description: The attempt failed. With `Retry-After`, the endpoint is held as for 429.
          headers:
            Retry-After: {description: "Seconds, or an HTTP date.", schema: {type: string}}
        default: {description: "The attempt failed, and is made again while the delivery has retries. A redirect is not followed."}
  webhook.test:
    post:
      operationId: receiveTest
      tags: [deliveries]
      summary: Receive a test of the endpoint
      description: |
        Sent on request to one endpoint, whatever its `eventTypes`.
      security: []
      parameters: *deliveryHeaders
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/TestEvent"}
      responses: *deliveryAnswers
  voidkeys.key.published:
    post:
      operationId: receiveKeyPublished
      tags: [deliveries]
      summary: Hear that a key was added to the key list
      description: |
        Sent to endpoints whose `eventTypes` name it or `voidkeys.*`; `*` does not. A producer can publish the same
        type, so it is only a hint.
      security: []
      parameters: *deliveryHeaders
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/KeyAnnouncement"}
      responses: *deliveryAnswers
  voidkeys.key.revoked:
    post:
      operationId: receiveKeyRevoked
      tags: [deliveries]
      summary: Hear that a key was revoked
      description: |
        Sent to endpoints whose `eventTypes` name it or `voidkeys.*`; `*` does not. A producer can publish the same
        type, so it is only a hint. Fetch the key list again, and believe that. In the `quorvyn` format
        it is signed by the key that replaced the revoked one. It is sent again whenever what the key keeps changes.
      security: []
      parameters: *deliveryHeaders
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/KeyAnnouncement"}
      responses: *deliveryAnswers
  voidkeys.endpoint.paused:
    post:
      operationId: receiveEndpointPaused
      tags: [deliveries]
      summary: Hear that an endpoint was paused
      description: |
        Sent to endpoints whose `eventTypes` name it or `voidkeys.*`; `*` does not. A producer can publish the same
        type, so it is only a hint. A tenant hears only of its own endpoints.
      security: []
      parameters: *deliveryHeaders
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/PauseAnnouncement"}
      responses: *deliveryAnswers

components:
  securitySchemes:
    bearer:
      type: http
      scheme: bearer
      description: A token belongs to one project, or to `*` for all, and holds one or more scopes.

  parameters:
    Project:
      name: project
      in: path
      required: true
      schema: {$ref: "#/components/schemas/ProjectName"}
    EndpointId:
      name: id
      in: path
      required: true
      schema: {type: string}
      example: 3f0c1c52-7b1e-4a55-9d0b-6a2f8e41c7d3
    DeliveryId:
      name: id
      in: path
      required: true
      schema: {type: string}
      example: 01KV5C2D4F6G8H0J1K3M5N7P9Q
    Cursor:
      name: cursor
      in: query
      description: The `next` of the page before.
      schema: {type: string}
    Limit:
      name: limit
      in: query
      schema: {type: integer, minimum: 1, maximum: 1000, default: 50}
    WithReceipt:
      name: receipt
      in: query
      description: Add the entry's receipt to the reply.
      schema: {type: boolean, default: false}
    Sig:
      name: sig
      in: path
      required: true
      description: The signature's 64 bytes, in unpadded base64url.
      schema: {type: string, pattern: "^[A-Za-z0-9_-]{86}$"}
    TreeSize:
      name: size
      in: query
      description: The size of the tree to prove the entry in, such as the one that a revoked key keeps. The default is the latest.
      schema: {type: integer, minimum: 0}
    Witness:
      name: witness
      in: query
      description: >-
        The name of a witness. The receipt is then for the earliest checkpoint that holds the entry and that this witness
        has cosigned, and is 404 `not_recorded` until there is one. It cannot go with `size`.
      schema: {type: string, minLength: 1}
    Tile:
      name: tile
      in: path
      required: true
      description: The rest of a path of c2sp.org/tlog-tiles, such as `005` or `x001/234.p/17`. Its slashes are not escaped.
      schema: {type: string}
      example: "000"
    IfNoneMatch:
      name: If-None-Match
      in: header
      description: The `ETag` of the copy that you hold.
      schema: {type: string}

  headers:
    ETag:
      required: true
      description: Strong, and equal on all replicas.
      schema: {type: string}
    CacheControl:
      required: true
      description: Neither age is ever above the project's `keysMaxAge`.
      schema: {type: string}
      example: public, max-age=3600, s-maxage=60

  requestBodies:
    Nothing:
      description: No body, or an empty object.
      content:
        application/json:
          schema: {type: object, additionalProperties: false}
          example: {}
    Snapshot:
      required: true
      description: |
        From 1 byte to 8 MiB, never parsed or re-encoded. A snapshot that is itself JSON is also sent as
        `application/octet-stream`.
      content:
        application/octet-stream:
          schema: {$ref: "#/components/schemas/Bytes"}
          example: hello
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [snapshotBytes]
            properties:
              snapshotBytes: {$ref: "#/components/schemas/SnapshotBytes"}
          example: {snapshotBytes: aGVsbG8=}

  responses:
    Healthy:
      description: All is well.
      content:
        application/json:
          schema:
            type: object
            required: [status]
            properties:
              status: {type: string, enum: [ok]}
              footing: {type: string, enum: [new_mirror, waiting_for_mirror, without_mirror, audit_damaged], description: "From `/readyz` alone. See docs/monitoring.md."}
          example: {status: ok}
    PublishedKeys:
      description: The last verified key list, from memory.
      headers:
        ETag: {$ref: "#/components/headers/ETag"}
        Cache-Control: {$ref: "#/components/headers/CacheControl"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/KeyList"}
    PublishedJWKS:
      description: The unrevoked keys, in the order of the key list.
      headers:
        ETag: {$ref: "#/components/headers/ETag"}
        Cache-Control: {$ref: "#/components/headers/CacheControl"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/JWKS"}
    NotModified:
      description: The copy that you hold is current.
      headers:
        ETag: {$ref: "#/components/headers/ETag"}
        Cache-Control: {$ref: "#/components/headers/CacheControl"}
    ChangedKeys:
      description: The key list after the change, or a report if one was asked for.
      content:
        application/json:
          schema:
            oneOf:
              - $ref: "#/components/schemas/KeyList"
              - $ref: "#/components/schemas/KeyReport"
    Signed:
      description: The signature, under the project's active key.
      content:
        application/json:
          schema:
            allOf:
              - $ref: "#/components/schemas/Signature"
              - type: object
                properties:
                  receipt: {$ref: "#/components/schemas/Proof"}
    Proof:
      description: The receipt of the signature's first entry. For the size of its key's `keptLater`, that of the first entry that stands, if one does.
      content:
        text/plain:
          schema: {$ref: "#/components/schemas/Proof"}
    Project:
      description: The project as it now stands.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Project"}
    Endpoint:
      description: The endpoint as it now stands, without its secret.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Endpoint"}
    Delivery:
      description: The delivery as it now stands.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Delivery"}
    Receipt:
      description: The event is stored.
      content:
        application/json:
          schema:
            type: object
            required: [id, deliveries]
            properties:
              id: {type: string, description: The event's id.}
              deliveries: {type: integer, description: How many deliveries this request made.}
              addedTenantIds: {type: array, items: {type: string}, description: "The tenants that this request added to an event that was accepted before."}
              unmatchedTenantIds: {type: array, items: {type: string}, description: "Those of its list of tenants, or of the added ones, that got no delivery."}
              duplicate: {type: boolean, description: "True if the event was accepted before, and otherwise absent."}
              reason: {type: string, description: Present when `deliveries` is 0. Its wording may change.}
              snapshotSignature:
                description: Present when the event has a snapshot. Its deliveries carry this signature.
                $ref: "#/components/schemas/Signature"
          example: {id: msg_81, deliveries: 2}

    BadRequest:
      description: |
        - `invalid_request`: a value is missing or not allowed.
        - `invalid_json`: the body is not the JSON object that the route takes.
        - `invalid_base64`: a snapshot is not padded standard base64.
        - `invalid_policy`: the durations do not fit together.
        - `invalid_event`: the event has no `type`, or one of its members is not allowed.
        - `invalid_url`: an endpoint may not have this URL, or the address behind it.
        - `invalid_signature`: the signature to be recorded does not verify, or its key is revoked.
        - `empty_snapshot`: a snapshot has no bytes.
        - `seal_as_snapshot`: a snapshot begins with the line `voidkeys-seal-v1`, as only the seal of an archive may.
        - `incomplete_body`: the body broke off.
        - `digest_mismatch`: the body that arrived does not match `Content-Digest`; send it again.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example:
            type: about:blank
            title: Bad Request
            status: 400
            code: empty_snapshot
            detail: the snapshot is empty; send the document's bytes
    Unauthorized:
      description: |
        - `missing_token`: there is no `Authorization: Bearer` header.
        - `invalid_token`: the token is unknown, expired or revoked.
      headers:
        WWW-Authenticate: {required: true, schema: {type: string}}
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example:
            type: about:blank
            title: Unauthorized
            status: 401
            code: invalid_token
            detail: this token expired at 2026-06-01T00:00:00Z; ask for a new one
    Forbidden:
      description: |
        - `missing_scope`: the token lacks the scope, or is a tenant's. A tenant reaches only endpoints and deliveries, and cannot
          change `tenantId`, make or change a `development` endpoint, or resume what an administrator paused.
        - `wrong_project`: the token belongs to another project.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example:
            type: about:blank
            title: Forbidden
            status: 403
            code: missing_scope
            detail: this token lacks the "sign" scope; use a token that has it
    NotFound:
      description: |
        - `not_found`: no route on this listener has the path.
        - `project_not_found`: there is no such project.
        - `key_not_found`: the project has no such key.
        - `endpoint_not_found`: the project has no such endpoint, or it was deleted.
        - `event_not_found`: the project has no such event, or it is past `--retention`.
        - `delivery_not_found`: the project has no such delivery, or it is past `--retention`.
        - `not_recorded`: the signature has no entry in that project and tree.
        - `tile_not_found`: the ledger has no such tile.
        - `not_sent`: the delivery has had no attempt whose body is on record.
        - `token_not_found`: no token or person within the caller's reach has the id.
        - `session_not_found`: no session within the caller's reach has the id.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example:
            type: about:blank
            title: Not Found
            status: 404
            code: key_not_found
            detail: project "void" has no key "void-2020-01"; its key list has the ids
    Timeout:
      description: |
        - `body_timeout`: the body arrived too slowly.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example:
            type: about:blank
            title: Request Timeout
            status: 408
            code: body_timeout
            detail: the body arrived too slowly; send it without pauses, and check that Content-Length is its size
    Conflict:
      description: |
        - `project_exists`: the name is taken.
        - `ledger_off`: the project records nothing, so there can be no receipt.
        - `loss_not_accepted`: a key is still trusted, because revoking it would void signatures that the ledger lacks.
        - `endpoint_exists`: another endpoint of the project and tenant has the name; `id` says which.
        - `conflict`: the tenant has 20 endpoints already.
        - `conflict`: the event may not be sent to this endpoint.
        - `event_conflict`: an event with this id was accepted before, with other content.
        - `conflict`: other changes kept winning, or deliveries are waiting; try again.
        - `conflict`: the delivery has ended, and cannot be cancelled.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example:
            type: about:blank
            title: Conflict
            status: 409
            code: conflict
            detail: the store kept changing during this operation; try again
    Gone:
      description: |
        - `event_erased`: the event was erased.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    TooLarge:
      description: |
        - `too_large`: the body, a snapshot, the number of snapshots, or an event's depth or number of members is over its limit.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example:
            type: about:blank
            title: Request Entity Too Large
            status: 413
            code: too_large
            detail: the batch has more than 1000 snapshots; split it
    UnsupportedMediaType:
      description: |
        - `unsupported_media_type`: the route does not take the `Content-Type`, or the body is compressed.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example:
            type: about:blank
            title: Unsupported Media Type
            status: 415
            code: unsupported_media_type
            detail: Content-Encoding "gzip" is not supported; send the body uncompressed
    RateLimited:
      description: |
        - `rate_limited`: the token is past its `rateLimit`. A tenant's tokens that have none share 10 requests a second.
          Or the store is near its limit, and this token is among those that are filling it.
      headers:
        Retry-After: {required: true, description: Seconds to wait., schema: {type: integer}}
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example:
            type: about:blank
            title: Too Many Requests
            status: 429
            code: rate_limited
            detail: this token is past its rateLimit of 10 requests a second; slow down, and retry in a second
    InternalError:
      description: |
        - `internal_error`: a fault in the service; its log has the cause.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example:
            type: about:blank
            title: Internal Server Error
            status: 500
            code: internal_error
            detail: the service failed unexpectedly; its log has the cause
    Unavailable:
      description: |
        - `busy`: the memory for requests is in use, too many requests are reading the ledger, or its index is being rebuilt.
        - `not_ready`: the server is starting or shutting down.
        - `no_active_key`: no key may sign now; a rotation starts one.
        - `kms_unavailable`: KMS is not answering.
        - `kms_refused`: KMS refuses the wrapping key.
        - `store_unavailable`: the database is not answering, or is read-only. No signature is given without its entry.
        - `store_rejected`: the database refused a statement, because of something that was added outside voidkeys.
        - `storage_low`: the store is full or nearly so.
        - `log_unavailable`: the server cannot write its log, and so does not sign.
        - `integrity_failure`: a stored row was altered, removed or rolled back.
      headers:
        Retry-After: {required: true, description: Seconds to wait., schema: {type: integer}}
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example:
            type: about:blank
            title: Service Unavailable
            status: 503
            code: busy
            detail: the memory for large bodies is in use; retry shortly, or send fewer large requests at once

  schemas:
    Problem:
      type: object
      required: [type, title, status, code, detail]
      properties:
        type: {type: string, enum: ["about:blank"]}
        title: {type: string, description: The name of the HTTP status.}
        status: {type: integer}
        detail: {type: string, minLength: 1, description: The cause and the cure. Its wording may change.}
        id: {type: string, description: "With `endpoint_exists`, the id of that endpoint."}
        code:
          type: string
          description: |
            Stable; later releases may add codes. Each is explained under its status, except
            `method_not_allowed`, which any path gives with 405 and an `Allow` header.
          enum:
            - body_timeout
            - busy
            - conflict
            - delivery_not_found
            - digest_mismatch
            - empty_snapshot
            - seal_as_snapshot
            - endpoint_exists
            - endpoint_not_found
            - event_conflict
            - event_erased
            - event_not_found
            - incomplete_body
            - integrity_failure
            - internal_error
            - invalid_base64
            - invalid_event
            - invalid_json
            - invalid_policy
            - invalid_request
            - invalid_signature
            - invalid_token
            - invalid_url
            - key_not_found
            - kms_refused
            - kms_unavailable
            - ledger_off
            - loss_not_accepted
            - method_not_allowed
            - missing_scope
            - missing_token
            - no_active_key
            - not_found
            - not_ready
            - not_recorded
            - not_sent
            - project_exists
            - project_not_found
            - store_unavailable
            - store_rejected
            - storage_low
            - log_unavailable
            - tile_not_found
            - token_not_found
            - session_not_found
            - too_large
            - unsupported_media_type
            - rate_limited
            - wrong_project
    DeliveredEvent:
      type: object
      description: A delivery's body. The producer's own members arrive with their values intact.
      required: [id, type, occurredAt, webhookId]
      additionalProperties: true
      properties:
        id: {type: string, description: The same on every retry.}
        type: {type: string}
        occurredAt: {type: string, format: date-time}
        webhookId: {type: string, description: The id of the endpoint to which this was sent.}
        webhookSequence:
          type: integer
          description: For an ordered endpoint. It is higher for an event that was published later, and the same when one is sent again.
        tenantId:
          type: [string, "null"]
          description: An event published for a list of tenants has the endpoint's own id alone, or none at a `*` endpoint.
        hubId: {type: [string, "null"]}
        data: {description: Any JSON value.}
        document:
          type: [object, "null"]
          description: |
            If the event has none, this is null in the `void` format and may be absent in the others. The two
            snapshot members are both set, or both null.
          required: [snapshotBytes, snapshotSignature]
          additionalProperties: true
          properties:
            snapshotBytes: {type: [string, "null"], contentEncoding: base64}
            snapshotSignature:
              description: The one that publishing returned, unless its key has been revoked since.
              oneOf:
                - $ref: "#/components/schemas/Signature"
                - type: "null"
      examples:
        - {id: msg_81, type: message.created, occurredAt: "2026-06-15T10:00:00.000Z", webhookId: ep_1, data: {text: Hello}}
    TestEvent:
      allOf:
        - $ref: "#/components/schemas/DeliveredEvent"
        - type: object
          properties:
            type: {type: string, enum: [webhook.test]}
      examples:
        - {id: evt_1, type: webhook.test, occurredAt: "2026-06-15T10:00:00.000Z", webhookId: ep_1, document: null}
    KeyAnnouncement:
      allOf:
        - $ref: "#/components/schemas/DeliveredEvent"
        - type: object
          required: [data]
          properties:
            type: {type: string, enum: [voidkeys.key.published, voidkeys.key.revoked]}
            data:
              type: object
              required: [keyId]
              properties:
                keyId: {type: string}
      examples:
        - {id: evt_1, type: voidkeys.key.revoked, occurredAt: "2026-06-15T10:00:00.000Z", webhookId: ep_1, data: {keyId: void-2026-05}}
    PauseAnnouncement:
      allOf:
        - $ref: "#/components/schemas/DeliveredEvent"
        - type: object
          required: [data]
          properties:
            type: {type: string, enum: [voidkeys.endpoint.paused]}
            data:
              type: object
              required: [endpointId]
              properties:
                endpointId: {type: string}
      examples:
        - {id: evt_1, type: voidkeys.endpoint.paused, occurredAt: "2026-06-15T10:00:00.000Z", webhookId: ep_1, data: {endpointId: ep_2}}
    Bytes:
      type: string
      format: binary
      description: The body itself, with no encoding.
    SnapshotBytes:
      type: string
      minLength: 1
      contentEncoding: base64
      description: Padded standard base64. Line breaks are ignored.
    Signature:
      type: object
      description: Plain Ed25519 over the 16 ASCII bytes `void-snapshot-v1`, one zero byte, then the snapshot's bytes.
      required: [alg, keyId, sig]
      properties:
        alg: {type: string, enum: [ed25519]}
        keyId: {type: string}
        sig: {type: string, pattern: "^[A-Za-z0-9+/]{86}==$", description: Padded standard base64.}
      examples:
        - alg: ed25519
          keyId: void-2026-05
          sig: "zSSOiEzZCYioLc9E6qaDnwAeXQPWfgeMhHvoYqgbd1fi0fs2Klzda0gUCC6iEEbXCs06vz6k2j0+5hASZIj6Bw=="
    Proof:
      type: string
      description: A receipt, in the format of c2sp.org/tlog-proof@v1. Its `extra` is the entry.
    Kept:
      type: object
      description: The tree of the ledger in which a revoked key's signatures still count.
      required: [until, size, root]
      properties:
        until: {type: string, format: date-time, description: No entry of the tree is later.}
        size: {type: integer, minimum: 0}
        root: {type: string, pattern: "^[A-Za-z0-9+/]{43}=$"}
    KeptLater:
      type: object
      description: |
        A later tree than `kept`, with exceptions. An entry of it stands unless an exception matches it, and a signature stands
        if any of its entries does. A verifier that does not understand all of this member uses `kept` alone.
      required: [size, root, except]
      properties:
        size: {type: integer, minimum: 0}
        root: {type: string, pattern: "^[A-Za-z0-9+/]{43}=$"}
        except: {type: array, maxItems: 1000, items: {$ref: "#/components/schemas/Exception"}}
    Exception:
      oneOf:
        - type: object
          description: Matches every entry of one snapshot.
          required: [sha256]
          properties:
            sha256: {type: string, pattern: "^[0-9a-f]{64}$"}
        - type: object
          description: Matches an actor's entries at an index of `from` or more.
          required: [actor, from]
          properties:
            actor: {$ref: "#/components/schemas/Actor"}
            from: {type: integer, minimum: 0}
    Preview:
      type: object
      description: What a revocation or a withdrawal does to one key's signatures.
      required: [kept, keptSignatures, voidedSignatures]
      properties:
        kept:
          oneOf:
            - $ref: "#/components/schemas/Kept"
            - type: "null"
        keptLater: {$ref: "#/components/schemas/KeptLater"}
        exceptionsHidden: {type: boolean, description: "There are over 1,000 exceptions, so the key list shows `kept` alone."}
        keptSignatures: {type: integer}
        voidedSignatures: {type: integer, description: "Signatures that the ledger lacks are voided too, and not counted; see `doubts`."}
        voidedBefore: {type: integer, description: How many were void before this change.}
        lastKept: {$ref: "#/components/schemas/SignatureEntry"}
        firstVoided: {$ref: "#/components/schemas/SignatureEntry"}
        rescuedSignatures: {type: integer, description: "How many of the kept ones stand only because the same bytes were signed another time."}
        alsoSigned: {type: array, description: The first entries by which those stand., items: {$ref: "#/components/schemas/SignatureEntry"}}
        copies: {type: integer, description: "Signatures that the queue made from voided ones. They are withdrawn too, which revokes their keys."}
        doubts:
          type: array
          description: The times in which the key may have made signatures that the ledger lacks.
          items:
            type: object
            required: [cause, from, until]
            properties:
              cause:
                type: string
                enum: ["off", gap, lost, older, record, unknown]
                description: The ledger was off, had a gap, lost entries, is younger than the key, or was in the lossy mode of release 0.2; or a rebuild lost the audit log that would tell.
              from: {type: string, format: date-time}
              until: {type: string, format: date-time}
    Withdrawal:
      type: object
      required: [keys]
      properties:
        tokens: {$ref: "#/components/schemas/TokenRevocation"}
        keys:
          type: array
          items:
            allOf:
              - $ref: "#/components/schemas/Preview"
              - type: object
                required: [project, keyId, wasTrusted, except, keysMaxAge]
                properties:
                  project: {$ref: "#/components/schemas/ProjectName"}
                  keyId: {type: string}
                  wasTrusted: {type: boolean, description: The key was not revoked before.}
                  except: {type: array, description: The exceptions that are added., items: {$ref: "#/components/schemas/Exception"}}
                  needsAcceptLoss: {type: boolean, description: "Without `acceptLoss`, the key is left as it is."}
                  unreplaced: {type: boolean, description: No fresh key could be made. The next rotation makes one.}
                  keysMaxAge: {type: string, description: How long receivers may cache the key list.}
        unmatched: {type: array, description: The hashes of which the project has no entry., items: {type: string}}
    SignatureEntry:
      type: object
      required: [index, type, at, project, keyId, sha256, sig, actor]
      properties:
        index: {type: integer, description: "The entry's place in the ledger, from 0."}
        type: {type: string, enum: [snapshot]}
        at: {type: string, format: date-time, description: "When it was recorded: normally within a second of signing, and never earlier."}
        project: {$ref: "#/components/schemas/ProjectName"}
        keyId: {type: string}
        sha256: {type: string, pattern: "^[0-9a-f]{64}$"}
        sig: {type: string}
        actor: {$ref: "#/components/schemas/Actor"}
        actorName: {type: string, description: "Only for a person: the name under which they last signed in."}
        copyOf: {type: string, description: "The signature that the queue replaced with this one, because its key was revoked."}
        standing:
          type: string
          description: |
            Of the signature, which may have other entries: `trusted` if its key is not revoked, else `kept` or `void`.
            It is `unknown` if the project lacks the key, or that keeps a tree which this ledger lacks.
    LedgerIdentity:
      type: object
      required: [name, key]
      properties:
        name: {type: string, description: The first line of a checkpoint.}
        key: {type: string, description: "The Ed25519 verifier key, as in c2sp.org/signed-note. It signs every checkpoint."}
        pqKey:
          type: string
          description: The ML-DSA-44 verifier key, which is the one to pin. It signs the checkpoints of `/api/ledger/checkpoint` and of mirrors. An earlier name may have none.
        handover:
          type: string
          description: Only in `previous`. A signed note in which these keys name those that the ledger went on with. A rebuild leaves none.
    KeyList:
      type: object
      required: [active, keys, revoked]
      properties:
        active: {type: [string, "null"], description: "The id of the key that signs now, or null if none may."}
        keys:
          type: array
          description: |
            The active key, then pending and retired keys, newest first. Any of them verifies a snapshot,
            whatever its window.
          items: {$ref: "#/components/schemas/Key"}
        revoked:
          type: array
          description: Keys that must not be trusted, except for the snapshots in a tree that they keep.
          items:
            allOf:
              - $ref: "#/components/schemas/Key"
              - type: object
                required: [revokedAt, reason]
                properties:
                  revokedAt: {type: string, format: date-time}
                  reason: {type: string}
                  kept: {$ref: "#/components/schemas/Kept"}
                  keptLater: {$ref: "#/components/schemas/KeptLater"}
      examples:
        - active: void-2026-05
          keys:
            - keyId: void-2026-05
              algorithm: ed25519
              publicKey: "MCowBQYDK2VwAyEA4t8dArVggj56fJg39Wlc+/UtOBFo4Ifd/l6Fr+7elEE="
              validFrom: "2026-05-29T00:00:00Z"
              validUntil: "2027-05-29T00:00:00Z"
          revoked: []
    Key:
      type: object
      description: A key signs from `validFrom` up to, but not at, `validUntil`. Times are UTC, in whole seconds.
      required: [keyId, algorithm, publicKey, validFrom, validUntil]
      properties:
        keyId: {type: string}
        algorithm: {type: string, enum: [ed25519]}
        publicKey: {type: string, pattern: "^[A-Za-z0-9+/]{59}=$", description: SPKI DER in padded standard base64.}
        validFrom: {type: string, format: date-time}
        validUntil: {type: string, format: date-time}
    KeyReport:
      type: object
      description: A project's keys, and what an operation did to them.
      required: [project, keyList, states, changes]
      properties:
        project: {$ref: "#/components/schemas/Project"}
        keyList: {$ref: "#/components/schemas/KeyList"}
        states:
          type: object
          description: The state of each key, by its id.
          additionalProperties: {type: string, enum: [pending, active, retired, revoked]}
        changes:
          type: array
          description: Empty if there was nothing to do.
          items:
            type: object
            required: [kind, keyId, validFrom, validUntil]
            properties:
              kind: {type: string, enum: [created, rescheduled, revoked, ended, erased, kept]}
              keyId: {type: string}
              validFrom: {type: string, format: date-time}
              validUntil: {type: string, format: date-time}
              kept: {$ref: "#/components/schemas/Kept"}
              keeps: {type: string, description: "For the kind `kept`, all that the key keeps, in words."}
              withoutNotice: {type: boolean, description: The change made this key sign before receivers could know it.}
        unreplaced: {type: string, description: Why a revocation could not make the key that should have taken over.}
        unkept: {type: string, description: Why a revocation could not keep what it was asked to.}
    JWKS:
      type: object
      required: [keys]
      properties:
        keys:
          type: array
          items:
            type: object
            description: An RFC 8037 key.
            required: [kty, crv, x, kid, use, alg]
            properties:
              kty: {type: string, enum: [OKP]}
              crv: {type: string, enum: [Ed25519]}
              x: {type: string, pattern: "^[A-Za-z0-9_-]{43}$", description: The raw key in unpadded base64url.}
              kid: {type: string}
              use: {type: string, enum: [sig]}
              alg: {type: string, enum: [EdDSA]}
      examples:
        - keys:
            - {kty: OKP, crv: Ed25519, x: "4t8dArVggj56fJg39Wlc-_UtOBFo4Ifd_l6Fr-7elEE", kid: void-2026-05, use: sig, alg: EdDSA}
    ProjectName:
      type: string
      pattern: "^[a-z][a-z0-9-]{0,39}$"
      examples: [void]
    Policy:
      type: object
      additionalProperties: false
      description: |
        Durations in whole seconds, written like `30d`, `1d12h` or `90m`. Replies hold every member. A policy needs
        `keyLifetime` > `renewBefore` > `publishLead` ≥ 2 × `keysMaxAge` + 5 s.
      properties:
        keyLifetime: {type: string, description: A new key's window. A new project has `365d`.}
        renewBefore: {type: string, description: How long before a key ends its successor is published. A new project has `30d`.}
        publishLead: {type: string, description: The least notice before a new key signs. A new project has `3h`.}
        keysMaxAge: {type: string, description: How long receivers may cache the key list. A new project has `1h`.}
        ledger:
          type: string
          enum: [require, "off"]
          description: "`require`, the default, commits each signature's entry before the signature is given; `off` records nothing."
    Project:
      type: object
      required: [name, policy, active, nextRotation, createdAt, createdBy]
      properties:
        name: {$ref: "#/components/schemas/ProjectName"}
        policy: {$ref: "#/components/schemas/Policy"}
        active: {type: [string, "null"], description: The id of the key that signs now.}
        nextRotation: {type: string, format: date-time, description: When the next key takes over.}
        createdAt: {type: string, format: date-time}
        createdBy: {$ref: "#/components/schemas/Actor"}
        warning: {type: string, description: Present when the policy suits only a drill.}
      examples:
        - name: void
          policy: {keyLifetime: 365d, renewBefore: 30d, publishLead: 3h, keysMaxAge: 1h, ledger: require}
          active: void-2026-05
          nextRotation: "2027-05-29T00:00:00Z"
          createdAt: "2026-05-29T00:00:00Z"
          createdBy: cli
    Scope:
      type: string
      enum: [sign, publish, rotate, read, endpoints, admin]
    Actor:
      type: string
      description: A token's id, a person's (`per_…`), `cli` for the command line, or `system` for the service itself. A tenant sees `hidden` in place of another token's id.
    Trust:
      type: object
      description: |
        The workloads that may act as a token, which then has no secret. Everything given must equal a string in the JWT.
        It needs `subject`, or a claim other than `iss`, `aud`, `exp`, `iat`, `nbf` and `jti`.
      additionalProperties: false
      required: [issuer]
      properties:
        issuer: {type: string, maxLength: 1000, description: "The JWT's `iss`. Without `jwks`, an https URL, or http on loopback, that serves OpenID Connect Discovery."}
        subject: {type: string, minLength: 1, maxLength: 1000, description: "The JWT's `sub`."}
        claims:
          type: object
          description: Each name is a JSON pointer into the JWT's claims.
          maxProperties: 20
          additionalProperties: {type: string, minLength: 1, maxLength: 1000}
        audience: {type: string, maxLength: 1000, description: "The JWT's only `aud`. By default the token's id."}
        jwks: {type: object, description: "The issuer's public keys, as a JWK Set of up to 32 KiB. With it, nothing is fetched."}
      examples:
        - {issuer: "https://token.actions.githubusercontent.com", claims: {/repository_id: "42", /ref: refs/heads/main}}
    OAuthError:
      type: object
      required: [error, error_description]
      properties:
        error: {type: string, enum: [invalid_request, unsupported_grant_type, temporarily_unavailable]}
        error_description: {type: string}
    Token:
      type: object
      required: [id, name, project, scopes, createdAt, createdBy]
      properties:
        id: {type: string, examples: [tok_01KV5A3Q8N6W2R7T4Y9XBCDEFG]}
        name: {type: string, examples: [publisher]}
        project: {type: string, description: "A project's name, or `*` for all.", examples: [void]}
        scopes: {type: array, items: {$ref: "#/components/schemas/Scope"}}
        createdAt: {type: string, format: date-time}
        createdBy: {$ref: "#/components/schemas/Actor"}
        expiresAt: {type: string, format: date-time, description: Absent if it never expires.}
        rateLimit: {type: integer, minimum: 1, description: Requests a second on each replica. Absent if there is no limit.}
        tenantId: {type: string, description: The one tenant that it is confined to. Absent if it is no tenant's.}
        oidc: {$ref: "#/components/schemas/Trust"}
        revokedAt: {type: string, format: date-time, description: Absent unless it is revoked.}
        suspended: {type: boolean, description: "Present after a restore or a repair, until `voidkeys resume`. The token gets 401 meanwhile."}
    Role:
      type: object
      required: [scope, project]
      properties:
        scope: {$ref: "#/components/schemas/Scope"}
        project: {type: string, description: "A project's name, or `*` for all.", examples: [void]}
    Session:
      type: object
      required: [id, kind, actor, name, roles, startedAt, expiresAt]
      properties:
        id: {type: string, examples: [ses_3f9a1c0b7d5e42688a1b2c3d4e5f6071]}
        kind: {type: string, enum: [token, link, person]}
        actor: {type: string, description: "The id of the token or the person who signed in, or who made the link."}
        name: {type: string}
        tenantId: {type: string, description: Absent if it is no tenant's.}
        roles: {type: array, items: {$ref: "#/components/schemas/Role"}}
        startedAt: {type: string, format: date-time}
        expiresAt: {type: string, format: date-time}
        endedAt: {type: string, format: date-time, description: Absent unless it was ended.}
    TokenRevocation:
      type: object
      required: [token, created, published]
      properties:
        published:
          type: array
          description: For each of these tokens and each project in which it published, the path that lists those events.
          items:
            type: object
            required: [project, actor, url]
            properties:
              project: {type: string}
              actor: {type: string}
              url: {type: string}
        token: {$ref: "#/components/schemas/Token"}
        roles: {type: array, items: {$ref: "#/components/schemas/Role"}, description: "Only for a person, whom `token` then describes: every role that they have had."}
        created: {type: array, items: {$ref: "#/components/schemas/Creation"}}
    Creation:
      type: object
      required: [kind, id, name, project, stopped]
      properties:
        kind: {type: string, enum: [token, project, endpoint, deliveries]}
        id: {type: string, description: "For `deliveries`, which stands for all that one token has pending in one project, that token's id."}
        name: {type: string, description: "For people: a name, an endpoint's URL, or how many deliveries wait."}
        project: {type: string}
        stopped: {type: boolean, description: "Whether it is revoked, paused or cancelled now. A project is never stopped, since receivers depend on its keys."}
      examples:
        - {kind: token, id: tok_01KV5B7H2M4P6S8V0W1XYZABCD, name: nightly job, project: void, stopped: true}
    EndpointURL:
      type: string
      maxLength: 2000
      description: |
        ASCII, with no user name or password. It must be `https://` at a public address, unless the environment is `development`.
        The certificate must name the host among its subject alternative names.
    Format:
      type: string
      enum: [void, quorvyn, standard]
      description: The signature headers that the endpoint gets; `standard` is Standard Webhooks 1.0. A new endpoint has `void`.
    Environment:
      type: string
      enum: [production, staging, development]
      description: Only `development` may use `http://` and the networks in `--dev-networks`. A new endpoint has `production`.
    EndpointName:
      type: [string, "null"]
      minLength: 1
      maxLength: 200
      description: Unique among the endpoints of the project that have the same `tenantId`.
    EndpointHeaders:
      type: [object, "null"]
      maxProperties: 10
      additionalProperties: {type: string, minLength: 1, maxLength: 4096}
      description: |
        Headers to send with each delivery, such as `Authorization`, in place of any that the endpoint has. Their values are
        never shown again, and where a reply repeats one, its excerpt has `[hidden]`, unless the value has only one or two characters.
        A value is one line of printable ASCII.
        The names of the signature headers, `User-Agent`, and those that frame a request, such as `Host`, are refused.
        The headers are removed when `url` gets another scheme, host or port.
    Warning:
      type: string
      description: Something that the caller should know about the change just made. Its wording may change.
    EventSummary:
      type: object
      required: [id, type, tenantIds, actor, createdAt, deliveries]
      properties:
        id: {type: string}
        type: {type: string}
        tenantIds: {type: array, items: {type: string}, description: "Its tenant, its list of them, or none."}
        unmatchedTenantIds: {type: array, items: {type: string}, description: Those of its list that have no delivery.}
        hubId: {type: string}
        actor: {$ref: "#/components/schemas/Actor"}
        createdAt: {type: string, format: date-time}
        deliveries: {type: integer}
        reason: {type: string, description: Present when `deliveries` is 0. Its wording may change.}
        erased: {type: boolean, description: "True if its content was erased, and otherwise absent."}
    EventReport:
      type: object
      description: The members of `EventSummary`, and more. A tenant gets no `actor`.
      required: [id, type, tenantIds, createdAt, deliveries, recipients]
      properties:
        id: {type: string}
        type: {type: string}
        tenantIds: {type: array, items: {type: string}}
        unmatchedTenantIds: {type: array, items: {type: string}}
        hubId: {type: string}
        actor: {$ref: "#/components/schemas/Actor"}
        createdAt: {type: string, format: date-time}
        deliveries: {type: integer}
        reason: {type: string}
        erased: {type: boolean}
        content: {type: string, description: "The JSON that an endpoint gets, but for `webhookId`. Needs `endpoints`."}
        noContent: {type: string, description: "Why `content` is absent. Its wording may change."}
        recipients:
          type: array
          description: "One for each tenant. The endpoints with no `tenantId` are one too, as are those with `*`."
          items:
            type: object
            required: [endpoints]
            properties:
              tenantId: {type: string}
              addedBy: {type: string, description: Who published the event again with this tenant.}
              reason: {type: string, description: Present when it has no delivery. Its wording may change.}
              endpoints:
                type: array
                items:
                  type: object
                  required: [endpointId]
                  properties:
                    endpointId: {type: string}
                    name: {type: string}
                    deliveryId: {type: string}
                    status: {$ref: "#/components/schemas/DeliveryStatus"}
                    reason: {type: string, description: "Why it has no delivery, or that delivery's reason. Its wording may change."}
                    missed: {type: boolean, description: "True if it has no delivery and matches, so that `sendEvent` makes one."}
    EventTypes:
      type: array
      maxItems: 100
      items: {type: string}
      description: |
        Whole types, families such as `document.*`, or `*` for all, which an empty list also means. A new endpoint has `*`.
        That leaves out the service's own events, so give `["*", "voidkeys.*"]` for everything.
    Selector:
      type: [string, "null"]
      minLength: 1
      maxLength: 200
      description: |
        The endpoint gets only events with this same value. `*` matches every event. Null, which a new endpoint has,
        matches only events that have none.
    RetryLimit:
      type: integer
      minimum: 0
      maximum: 8
      description: How many retries follow a first attempt that fails. A new endpoint has 5.
    Ordered:
      type: boolean
      description: |
        Events that share an order key are sent one at a time, in the order of acceptance, and each body has a `webhookSequence`.
        The key is the event's `orderKey` if that is a string, else its `document.id`, else one that all such events share.
        A change applies to the deliveries that are waiting too. A new endpoint has false.
    GivenSecret:
      type: string
      description: |
        A secret that the receiver already has: one line of 16 to 512 bytes, and for `standard`, `whsec_` and base64.
        Leave it out to have one made.
    Secret:
      type: string
      description: The key of the HMAC. It cannot be had again.
      examples: [whsec_EXAMPLE]
    EndpointStatus:
      type: string
      enum: [active, paused]
    Endpoint:
      type: object
      required: [id, project, url, format, environment, eventTypes, retryLimit, ordered, description, status, createdAt, createdBy, health]
      properties:
        id: {type: string, description: "A UUID, which each body carries as `webhookId`."}
        project: {$ref: "#/components/schemas/ProjectName"}
        name: {type: string, description: Absent if it has none.}
        headerNames: {type: array, items: {type: string}, description: The names of its own headers. Absent if it has none.}
        warning: {$ref: "#/components/schemas/Warning"}
        url: {$ref: "#/components/schemas/EndpointURL"}
        format: {$ref: "#/components/schemas/Format"}
        environment: {$ref: "#/components/schemas/Environment"}
        eventTypes: {$ref: "#/components/schemas/EventTypes"}
        tenantId: {type: string, description: Absent if it has none.}
        hubId: {type: string, description: Absent if it has none.}
        retryLimit: {$ref: "#/components/schemas/RetryLimit"}
        ordered: {$ref: "#/components/schemas/Ordered"}
        description: {type: string}
        status: {$ref: "#/components/schemas/EndpointStatus"}
        held: {type: boolean, description: Present with `hold`.}
        hold:
          type: object
          description: Why deliveries wait, whatever the `status`. They use up no attempts meanwhile.
          required: [cause]
          properties:
            cause: {type: string, enum: [store_suspended, tenant_paused, asked_for_rest, receiver_down], description: "The first that applies. `voidkeys resume` ends a suspension."}
            reason: {type: string, description: That was given for pausing the tenant.}
            until: {type: string, format: date-time, description: Absent if it lasts until an operator ends it.}
        pauseReason: {type: string, description: Present while it is paused. Its wording may change.}
        secretActivatesAt: {type: string, format: date-time, description: "When the latest new secret takes over, or took over. Absent while it has only its first."}
        createdAt: {type: string, format: date-time}
        createdBy: {$ref: "#/components/schemas/Actor"}
        health:
          type: object
          required: [waiting, consecutiveFailures]
          properties:
            waiting: {type: integer, description: How many of its deliveries are pending.}
            failed: {type: integer, description: "How many have failed, since it last changed tenant."}
            moreFailed: {type: boolean, description: "Present if there are more than `failed`. One answer counts 20,000, shared evenly by its endpoints."}
            consecutiveFailures: {type: integer, description: "Failures since the last success or resume, where attempts that were in flight together are one. 25 pause it."}
            heldUntil: {type: string, format: date-time, description: "Present while no attempt is made, because it seems down or asked for a rest."}
            lastSuccessAt: {type: string, format: date-time}
            lastFailureAt: {type: string, format: date-time}
      examples:
        - id: 3f0c1c52-7b1e-4a55-9d0b-6a2f8e41c7d3
          project: void
          url: https://example.com/webhook
          format: void
          environment: production
          eventTypes: ["document.*"]
          tenantId: acme
          retryLimit: 5
          ordered: false
          description: ""
          status: active
          createdAt: "2026-06-01T09:00:00Z"
          createdBy: tok_01KV5A3Q8N6W2R7T4Y9XBCDEFG
          health: {waiting: 0, consecutiveFailures: 0, lastSuccessAt: "2026-06-15T10:00:00.084Z"}
    Event:
      type: object
      description: |
        Any other member passes through with its value intact. `webhookId`, `webhookSequence` and `document.snapshotSignature` are
        set by the service alone. An id has no control characters, and no space at either end.
      required: [type]
      additionalProperties: true
      properties:
        type: {type: string, pattern: "^[A-Za-z0-9_.:/-]{1,200}$"}
        id:
          type: [string, "null"]
          minLength: 1
          maxLength: 200
          description: By default a new ULID. Within `--retention`, the same id makes no second delivery.
        occurredAt: {type: [string, "null"], format: date-time, description: By default now.}
        tenantId:
          description: One tenant, or a list. Of a list, each endpoint is sent only its own tenant, and one with `"*"` none.
          oneOf:
            - {type: [string, "null"], minLength: 1, maxLength: 200}
            - {type: array, minItems: 1, maxItems: 1000, items: {type: string, minLength: 1, maxLength: 200}}
        hubId: {type: [string, "null"], minLength: 1, maxLength: 200}
        orderKey: {description: "If it is a string, an ordered endpoint gets the events that share it in turn. By default `document.id`."}
        document:
          type: [object, "null"]
          additionalProperties: true
          properties:
            snapshotBytes:
              type: [string, "null"]
              minLength: 1
              contentEncoding: base64
              description: Up to 8 MiB once decoded. It is signed when the event is published.
      examples:
        - {type: document.usable, tenantId: acme, document: {id: doc_1, version: 3, snapshotBytes: aGVsbG8=}}
        - {id: msg_81, type: message.created, hubId: support, data: {text: Hello}}
    TenantPause:
      type: object
      required: [tenantId, endpoints]
      properties:
        tenantId: {type: string}
        reason: {type: string, description: Absent once it is resumed.}
        pausedAt: {type: string, format: date-time}
        endpoints: {type: integer, description: How many it has.}
      examples:
        - {tenantId: acme, reason: The invoice is unpaid, pausedAt: "2026-06-15T10:00:00Z", endpoints: 2}

    DeliveryStatus:
      type: string
      enum: [pending, delivered, failed, cancelled]
      description: |
        `failed` means that no retry is left, or that it was pending for all of `--retention`. `cancelled` means that its endpoint
        was deleted or now has another tenant, or that its publisher was revoked with `cascade`.
    Delivery:
      type: object
      description: One event's way to one endpoint.
      required: [id, endpointId, eventId, eventType, status, attempts, createdAt]
      properties:
        id: {type: string, description: "A ULID, sent as `X-Quorvyn-Delivery` or `webhook-id`."}
        endpointId: {type: string}
        tenantId: {type: string, description: "The tenant whose endpoint it was made for, and who may read it."}
        eventId: {type: string}
        eventType: {type: string}
        status: {$ref: "#/components/schemas/DeliveryStatus"}
        warning: {$ref: "#/components/schemas/Warning"}
        reason: {type: string, description: "Why it failed or was cancelled, or that it arrived once and was then sent again. Its wording may change."}
        blocked:
          type: string
          description: |
            Why a pending delivery is not sent: the key that signed its snapshot was revoked, and the queue may not sign it again.
            It uses up no retries, and goes on when that signature is kept, or after a retry with `signAgain`. Its wording may change.
        erased: {type: boolean, description: "True if its event was erased, and the replies with it. Otherwise absent."}
        attempting: {type: boolean, description: "In the reply to a retry: true if an attempt was under way, so that none was added."}
        attempts: {type: array, description: "The latest 30, oldest first.", items: {$ref: "#/components/schemas/Attempt"}}
        createdAt: {type: string, format: date-time}
        finishedAt: {type: string, format: date-time, description: Absent while it is pending.}
        waitsFor: {type: string, description: "For an ordered endpoint, the earliest pending delivery with the same order key, if that is another one. This one then has no `nextAttemptAt`."}
        nextAttemptAt:
          type: string
          format: date-time
          description: When a pending delivery is due. Absent during an attempt, while the endpoint is paused, and from the reply to a retry.
      examples:
        - id: 01KV5C2D4F6G8H0J1K3M5N7P9Q
          endpointId: 3f0c1c52-7b1e-4a55-9d0b-6a2f8e41c7d3
          eventId: msg_81
          eventType: message.created
          status: pending
          attempts: [{number: 1, at: "2026-06-15T10:00:00.012Z", durationMs: 72, statusCode: 502, excerpt: Bad Gateway}]
          createdAt: "2026-06-15T10:00:00.004Z"
          nextAttemptAt: "2026-06-15T10:00:30.086Z"
    Attempt:
      type: object
      description: One request. It has either `statusCode` or `error`.
      required: [number, at, durationMs]
      properties:
        number: {type: integer, minimum: 1}
        at: {type: string, format: date-time}
        durationMs: {type: integer}
        statusCode: {type: integer}
        excerpt: {type: string, description: "The first 512 bytes of the reply's body, as text. The endpoint wrote it, so escape it before you show it."}
        error: {type: string, description: Why there was no reply.}
        url: {type: string, description: "Where it was sent. Like the next two, it is absent from attempts by release 0.1."}
        timestamp: {type: integer, description: "The time in its headers, in Unix seconds."}
        keyId: {type: string, description: "The key that signed its snapshot or its headers, if any did."}
        headers:
          type: object
          additionalProperties: {type: string}
          description: The signature headers that were sent. Absent without the `endpoints` scope, once the event is erased, and from attempts by releases before 0.3.
    AuditRecord:
      type: object
      description: A record that fails authentication is listed with only its `seq`, and the action `audit.unverified`.
      required: [seq, at, project, actor, actorName, action, subject, detail]
      properties:
        seq: {type: integer, description: The record's place in the store's one chain.}
        at: {type: string, format: date-time}
        project: {type: string}
        actor: {$ref: "#/components/schemas/Actor"}
        actorName: {type: string}
        origin:
          type: object
          description: Who was behind the actor, and where. It is absent for `system`, and from records of releases before 0.3.
          properties:
            user: {type: string, description: "The account that ran a command on the store, by that machine's own word."}
            host: {type: string, description: That machine's name.}
            workload: {type: string, description: "The subject of a workload's JWT, cut to 500 characters."}
            address: {type: string, description: The IP address that a request came from.}
            requestId: {type: string, description: That request's `X-Request-Id`.}
            traceparent: {type: string, description: "The `traceparent` of its reply, if it had one."}
        action:
          type: string
          description: |
            What was done, to the `subject` that its first word names. Later releases may add actions.

            - `store.created`, `store.restored`, `store.rewrapped`, `store.upgraded`, `project.created`, `project.updated`.
            - `key.created`, `key.revoked`; `key.rescheduled` if its window moved; `key.rotated` for the successor.
            - `key.ended`: the due check found that its window had passed. `key.erased`: its private half was deleted.
            - `key.adopted` and `key.imported`: a key was taken from a list, with its private half or without.
            - `key.kept`: what a revoked key keeps was changed. `keeps` says it in words; `until`, `size` and `root` give `kept`,
              `laterSize` and `laterRoot` give `keptLater`, `exceptDigest` covers the exceptions, and `unfinished` marks a tree that will grow.
              `keepsMore` is set if signatures that were void count again.
            - `key.erased`: a retired key's private half was deleted.
            - `ledger.adopted`.
            - `ledger.gap`, only in stores that release 0.2 wrote: `lost` counts the project's signatures that it did not record.
            - `token.created`, `token.revoked`; `portal_link.created`, whose subject is `tenant:ID`.
            - `session.started`, with the `roles` and, for a person, the `issuer` and `subject`, or for a person's link, their session as `via`; `session.ended`; `person.revoked`.
            - `endpoint.created`, `endpoint.updated`, `endpoint.deleted`, `endpoint.paused`, `endpoint.resumed`,
              `endpoint.tested`, `endpoint.replayed`, `endpoint.secret_rotated`.
            - `tenant.paused`, with the `reason`, and `tenant.resumed`, whose subject is `tenant:ID`.
            - `event.sent`, `event.erased`.
            - `delivery.retried`, `delivery.cancelled`; `deliveries.cancelled`, whose subject is the token whose revocation cancelled them.
        subject: {type: string, description: What was acted on.}
        detail: {type: object, additionalProperties: {type: string}}
      examples:
        - seq: 12
          at: "2026-06-15T10:00:00.412Z"
          project: void
          actor: cli
          actorName: command line
          origin: {user: ana, host: build-3}
          action: key.rotated
          subject: void-2026-06
          detail: {mode: with-notice, validFrom: "2026-06-15T13:00:00Z"}
    Next:
      type: [string, "null"]
      description: The `cursor` for the next page, or null on the last.
