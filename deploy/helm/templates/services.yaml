{{- /* One for each port, so that exposing the public one exposes nothing else. */}}
{{- range $listener, $service := .Values.services }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "voidkeys.name" $ }}{{ if ne $listener "main" }}-{{ $listener }}{{ end }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "voidkeys.labels" (list $ $listener) | nindent 4 }}
  {{- with $service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $service.type }}
  selector: {{- include "voidkeys.selector" (list $ "server") | nindent 4 }}
  ports:
    - name: {{ $listener }}
      port: {{ $service.port }}
      targetPort: {{ $listener }}
      appProtocol: {{ if $.Values.tlsSecret }}https{{ else }}http{{ end }}
{{- end }}
