{{- $jobs := dict
  "rotation" (dict "args" (list "rotate" "--if-due") "deadline" 1800)
  "backup" (dict "args" (list "backup" .Values.backup.destination) "deadline" 21600)
}}
{{- range $name, $job := $jobs }}
{{- $values := get $.Values $name }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ include "voidkeys.name" $ }}-{{ $name }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "voidkeys.labels" (list $ $name) | nindent 4 }}
spec:
  schedule: {{ quote $values.schedule }}
  timeZone: Etc/UTC
  suspend: {{ $values.suspend }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      {{- include "voidkeys.job" (merge (dict "root" $ "component" $name "image" (include "voidkeys.image" $)) $job) | nindent 6 }}
{{- end }}
