{{- /* A new release migrates the store, so the only way back is a backup that the old one made. */}}
{{- $from := .Values.upgradeFrom }}
{{- if not $from }}
{{- with lookup "apps/v1" "Deployment" .Release.Namespace (include "voidkeys.name" .) }}
{{- $from = (first .spec.template.spec.containers).image }}
{{- end }}
{{- end }}
{{- if and $from (ne $from (include "voidkeys.image" .)) }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "voidkeys.name" . }}-upgrade
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "voidkeys.labels" (list . "upgrade") | nindent 4 }}
  annotations:
    helm.sh/hook: pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation # its log names the backup
spec:
  {{- $args := list "backup" .Values.backup.destination }}
  {{- include "voidkeys.job" (dict "root" . "component" "upgrade" "image" $from "args" $args "deadline" 21600) | nindent 2 }}
{{- end }}
