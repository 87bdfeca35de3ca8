apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "voidkeys.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "voidkeys.labels" (list . "server") | nindent 4 }}
spec:
  maxUnavailable: {{ .Values.disruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "voidkeys.selector" (list . "server") | nindent 6 }}
