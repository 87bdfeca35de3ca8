{{- $mayCreate := not (empty .Values.init.until) }}
{{- if and $mayCreate (not .Values.secrets.adminToken) }}
{{- fail "init.until needs secrets.adminToken, since a token that init made would be in the pod's log" }}
{{- end }}
{{- if and .Values.database.passwordSecretARN .Values.secrets.databasePassword }}
{{- fail "both database.passwordSecretARN and secrets.databasePassword are set; give one" }}
{{- end }}

{{- $settings := dict "listen" ":8080" "public-listen" ":8081" "metrics-listen" ":9090" "drain-delay" (printf "%ds" (int .Values.drainSeconds)) }}
{{- $scheme := "HTTP" }}
{{- if .Values.tlsSecret }}
{{- $scheme = "HTTPS" }}
{{- $_ := set $settings "tls-cert" "/etc/voidkeys/tls/tls.crt" }}
{{- $_ := set $settings "tls-key" "/etc/voidkeys/tls/tls.key" }}
{{- end }}
{{- $pod := dict "root" . "component" "server" "image" (include "voidkeys.image" .) "mayCreate" $mayCreate
  "settings" (mergeOverwrite $settings .Values.settings) "secrets" (list "otlpHeaders" "ssoClientSecret") }}
{{- $selector := include "voidkeys.selector" (list . "server") }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "voidkeys.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "voidkeys.labels" (list . "server") | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  minReadySeconds: 5
  # An old server stays until a new one is ready, since it cannot start again on a migrated store.
  strategy:
    type: RollingUpdate
    rollingUpdate: { maxUnavailable: 0, maxSurge: 100% }
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    {{- include "voidkeys.pod" $pod | nindent 4 }}
      # After the drain, requests get 20 s, webhook attempts 10 s, and the mirror and traces a few more.
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds 60 }}
      {{- with .Values.spread }}
      topologySpreadConstraints:
        {{- range . }}
        - topologyKey: {{ quote .topologyKey }}
          whenUnsatisfiable: {{ .whenUnsatisfiable }}
          maxSkew: 1
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- $selector | nindent 14 }}
        {{- end }}
      {{- end }}
      containers:
        - name: server
          args: [serve]
          {{- include "voidkeys.container" $pod | nindent 10 }}
          ports:
            - { name: main, containerPort: 8080 }
            - { name: public, containerPort: 8081 }
            - { name: metrics, containerPort: 9090 }
          # No probe depends on KMS or the database: in their outage, running servers are all that has the key lists.
          startupProbe:
            httpGet: { port: main, path: /healthz, scheme: {{ $scheme }} }
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: { port: main, path: /healthz, scheme: {{ $scheme }} }
            periodSeconds: 15
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { port: main, path: "/readyz?stale=ok", scheme: {{ $scheme }} }
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 2
