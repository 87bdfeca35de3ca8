{{/* A setting as voidkeys reads it. */}}
{{- define "voidkeys.text" -}}
{{- if kindIs "slice" . -}}
{{- range $i, $item := . }}{{ if $i }},{{ end }}{{ replace "," "\\," $item }}{{ end -}}
{{- else if kindIs "string" . -}}
{{- . -}}
{{- else -}}
{{- toJson . -}}
{{- end -}}
{{- end }}

{{/*
A container's variables and mounts, from (dict "root" $ "settings" FLAGS "secrets" NAMES).
Every container gets the store's settings and secrets besides.
*/}}
{{- define "voidkeys.configuration" -}}
{{- $values := .root.Values -}}
{{- $settings := dict "database-url" $values.database.url "kms-key" $values.kmsKeys "ledger-mirror" $values.mirror -}}
{{- with $values.database.passwordSecretARN }}{{ $_ := set $settings "database-password-secret" . }}{{ end -}}

{{- $variables := mergeOverwrite (dict "AWS_REGION" $values.awsRegion) $values.environment -}}
{{- range $flag, $value := mergeOverwrite $settings .settings -}}
{{- $_ := set $variables (print "VOIDKEYS_" ($flag | upper | replace "-" "_")) $value -}}
{{- end -}}

{{- $variableOf := dict
  "adminToken" "VOIDKEYS_ADMIN_TOKEN_FILE"
  "awsCredentials" "AWS_SHARED_CREDENTIALS_FILE"
  "databaseCA" "PGSSLROOTCERT"
  "databasePassword" "VOIDKEYS_DATABASE_PASSWORD_FILE"
  "otlpHeaders" "VOIDKEYS_OTLP_HEADERS_FILE"
  "ssoClientSecret" "VOIDKEYS_SSO_CLIENT_SECRET_FILE"
  "trustedCA" "SSL_CERT_FILE"
-}}
volumeMounts:
  - { name: tmp, mountPath: /tmp }
  {{- /* Whole folders, since a file that is mounted by subPath never follows its Secret. */}}
  {{- range $name, $_ := include "voidkeys.secrets" . | fromJson }}
  {{- $_ := set $variables (get $variableOf $name) (printf "/etc/voidkeys/%s/value" (lower $name)) }}
  - { name: {{ lower $name }}, mountPath: /etc/voidkeys/{{ lower $name }}, readOnly: true }
  {{- end }}
  {{- if hasKey $settings "tls-cert" }}
  - { name: tls, mountPath: /etc/voidkeys/tls, readOnly: true }
  {{- end }}
env:
  {{- /* Kubernetes would expand $(NAME). */}}
  {{- range $name, $value := $variables }}
  - name: {{ $name }}
    value: {{ include "voidkeys.text" $value | replace "$" "$$" | quote }}
  {{- end }}
{{- end }}

{{/* Of the store's secrets and those in .secrets, the ones that the values name, as JSON. */}}
{{- define "voidkeys.secrets" -}}
{{- $named := dict -}}
{{- range $name := concat (list "awsCredentials" "databaseCA" "databasePassword" "trustedCA") .secrets -}}
{{- with get $.root.Values.secrets $name }}{{ $_ := set $named $name . }}{{ end -}}
{{- end -}}
{{- toJson $named -}}
{{- end }}
