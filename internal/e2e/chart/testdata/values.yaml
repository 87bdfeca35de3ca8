image: { repository: registry.example.com/voidkeys, tag: old }
awsRegion: us-east-1
kmsKeys: ["${KEY}"]
mirror: s3://mirror/keys
database: { url: "${DATABASE}" }
backup: { destination: s3://backups/ }
secrets:
  databasePassword: { name: voidkeys, key: password }
  adminToken: { name: voidkeys, key: admin }
  ssoClientSecret: { name: voidkeys, key: sso }
  otlpHeaders: { name: voidkeys, key: otlp }
  awsCredentials: { name: voidkeys, key: aws }
  trustedCA: { name: voidkeys, key: tls.crt }
tlsSecret: voidkeys
init:
  settings: { key-lifetime: 90d, ledger-name: keys.example.com/2027 }
settings:
  max-store-size: 80GiB
  witness-interval: 1m
  max-batch-items: 1000000
  deliver: true
  portal-name: Example Keys
  public-portal: https://keys.example.com
  trusted-proxies: [10.0.0.0/8, 192.168.0.0/16]
  oidc-networks: [127.0.0.0/8]
  sso-issuer: "${ISSUER}"
  sso-client-id: voidkeys
  sso-url: https://admin.example.com
  sso-role: ["ops=admin@*", "news, sport=sign@void"]
  witness: ["${WITNESS}"]
environment:
  AWS_ENDPOINT_URL: "${S3}"
  AWS_ENDPOINT_URL_KMS: "${KMS}"
  OTEL_EXPORTER_OTLP_ENDPOINT: "${COLLECTOR}"
  OTEL_BSP_SCHEDULE_DELAY: 100
drainSeconds: 8
serviceAccount:
  annotations: { eks.amazonaws.com/role-arn: "arn:aws:iam::111122223333:role/voidkeys" }
podAnnotations: { prometheus.io/port: "9090" }
podLabels: { team: platform }
nodeSelector: { kubernetes.io/os: linux }
tolerations: [{ key: dedicated, operator: Exists }]
