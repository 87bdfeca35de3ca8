# See docs/kubernetes.md. No value is a secret: each secret is named here, and mounted as a file.

image:
  repository: "" # required: where you pushed the image of the Dockerfile
  tag: "" # the chart's appVersion if empty
  digest: "" # sha256:…, which beats the tag
  pullPolicy: IfNotPresent
  pullSecrets: [] # names

awsRegion: "" # required
kmsKeys: [] # required: ARNs, ids or aliases; the first wraps a new store
mirror: "" # required: s3://BUCKET/PREFIX

database:
  url: "" # required, with no password: postgres://voidkeys@db.example.com/voidkeys?sslmode=verify-full
  passwordSecretARN: "" # in Secrets Manager, in place of secrets.databasePassword

# Each is {name: SECRET, key: KEY}, of a Secret in the release's namespace.
secrets:
  databasePassword: {}
  adminToken: {} # the first one; mounted only while init.until is set, and never in a server
  ssoClientSecret: {}
  otlpHeaders: {} # as in OTEL_EXPORTER_OTLP_HEADERS
  awsCredentials: {} # like ~/.aws/credentials, for a cluster that gives pods no role
  databaseCA: {} # PEM authorities for the database
  trustedCA: {} # more PEM authorities for everything else

tlsSecret: "" # a Secret of type kubernetes.io/tls, with which all ports speak TLS

init:
  # Pods may create the store until this time, which is in UTC and at most a day away: 2027-01-01T12:00:00Z.
  until: ""
  # For that store: key-lifetime, renew-before, publish-lead, keys-max-age, ledger-mode and ledger-name.
  settings: {}

# The flags of "voidkeys serve", without their dashes. A flag that takes several values takes a list.
settings:
  max-store-size: "" # required, and well under the database's disk: 80GiB
  # trusted-proxies: [10.0.0.0/8]
  # public-portal: https://keys.example.com
  # witness: ["witness.example.org+1a2b3c4d+BAbc… https://witness.example.org"]

# Variables that are not secret, for OpenTelemetry, AWS, proxies and Go. values.schema.json lists them.
environment: {}
  # OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4318

replicas: 3
drainSeconds: 15 # how long a pod goes on serving while load balancers forget it
disruptionBudget:
  maxUnavailable: 1

services:
  main: { type: ClusterIP, port: 8080, annotations: {} } # every route
  public: { type: ClusterIP, port: 8081, annotations: {} } # those that need no token
  metrics: { type: ClusterIP, port: 9090, annotations: {} }

serviceAccount:
  create: true
  name: "" # the release's if empty
  annotations: {}
    # eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/voidkeys

# Schedules are in UTC.
rotation:
  schedule: "17 * * * *"
  suspend: false
backup:
  destination: "" # required: s3://BUCKET/PREFIX/
  schedule: "43 2 * * *"
  suspend: false

# The image that backs up before an upgrade. If this is empty Helm looks up the Deployment's, which "helm template" cannot.
upgradeFrom: ""

# These apply to servers and jobs alike.
resources:
  requests: { cpu: 250m, memory: 256Mi }
  limits: { memory: 512Mi } # raise it with memory-budget and max-connections
user: 65532 # null leaves the user and groups to the platform
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}

# Servers spread over each of these.
spread:
  - { topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway }
  - { topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway }
