{{/* What all containers share, from (dict "root" $ "image" IMAGE "settings" FLAGS "secrets" NAMES). */}}
{{- define "voidkeys.container" -}}
image: {{ .image | quote }}
imagePullPolicy: {{ .root.Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
resources: {{- toYaml .root.Values.resources | nindent 2 }}
{{ include "voidkeys.configuration" . }}
{{- end }}

{{/* A pod's template, but for its containers. It takes the same, and "component" and "mayCreate". */}}
{{- define "voidkeys.pod" -}}
{{- $values := .root.Values -}}
{{- $initSecrets := ternary (list "adminToken") list .mayCreate -}}
metadata:
  labels: {{- merge (include "voidkeys.labels" (list .root .component) | fromYaml) $values.podLabels | toYaml | nindent 4 }}
  {{- with $values.podAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  serviceAccountName: {{ include "voidkeys.serviceAccount" .root | quote }}
  automountServiceAccountToken: false # AWS's webhook mounts a token of its own
  enableServiceLinks: false # they would add variables that begin with VOIDKEYS_
  securityContext:
    runAsNonRoot: true
    seccompProfile: { type: RuntimeDefault }
    {{- with $values.user }}
    runAsUser: {{ int64 . }}
    runAsGroup: {{ int64 . }}
    fsGroup: {{ int64 . }}
    {{- end }}
  {{- with $values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- range $field, $value := pick $values "affinity" "nodeSelector" "priorityClassName" "tolerations" }}
  {{- with $value }}
  {{ $field }}: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- end }}
  volumes:
    - { name: tmp, emptyDir: {} }
    {{- range $name, $secret := include "voidkeys.secrets" (dict "root" .root "secrets" (concat .secrets $initSecrets)) | fromJson }}
    - name: {{ lower $name }}
      secret:
        secretName: {{ quote $secret.name }}
        defaultMode: 288 # 0440
        items: [{ key: {{ quote $secret.key }}, path: value }]
    {{- end }}
    {{- if hasKey .settings "tls-cert" }}
    - name: tls
      secret: { secretName: {{ quote $values.tlsSecret }}, defaultMode: 288 }
    {{- end }}
  # No pod starts on an empty database, or on one that is not its mirror's. Whether a store may be created is
  # decided here, by the clock and the mirror, because to "helm template" every run looks like the first.
  initContainers:
    - name: init
      args:
        - init
        {{- if .mayCreate }}
        - --until={{ $values.init.until }}
        {{- range $flag, $value := $values.init.settings }}
        - {{ printf "--%s=%s" $flag $value | replace "$" "$$" | quote }}
        {{- end }}
        {{- else }}
        - --until=now
        {{- end }}
      {{- include "voidkeys.container" (dict "root" .root "image" .image "settings" dict "secrets" $initSecrets) | nindent 6 }}
{{- end }}

{{/* A Job's spec, from (dict "root" $ "component" NAME "image" IMAGE "args" ARGUMENTS "deadline" SECONDS). */}}
{{- define "voidkeys.job" -}}
{{- $pod := dict "root" .root "component" .component "image" .image "settings" dict "secrets" list "mayCreate" false -}}
backoffLimit: 3
activeDeadlineSeconds: {{ .deadline }} # a job that cannot start must not hold up the next for good
template:
  {{- include "voidkeys.pod" $pod | nindent 2 }}
    restartPolicy: Never
    containers:
      - name: {{ .component }}
        args: {{ toJson .args }}
        {{- include "voidkeys.container" $pod | nindent 8 }}
{{- end }}
