{{/* The name leaves room for a suffix within the 52 characters of a CronJob's. */}}
{{- define "voidkeys.name" -}}
{{- $name := ternary .Release.Name (print .Release.Name "-voidkeys") (contains "voidkeys" .Release.Name) -}}
{{- if gt (len $name) 40 -}}
{{- $name = print (trunc 33 $name) "-" (sha256sum $name | trunc 6) -}}
{{- end -}}
{{- $name -}}
{{- end }}

{{- define "voidkeys.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "voidkeys.name" .) -}}
{{- end }}

{{- define "voidkeys.image" -}}
{{- $image := .Values.image -}}
{{- $image.repository }}:{{ $image.tag | default .Chart.AppVersion }}{{ with $image.digest }}@{{ . }}{{ end -}}
{{- end }}

{{/* These take (list $ COMPONENT). The component keeps the pods of jobs out of the Services and the disruption budget. */}}
{{- define "voidkeys.selector" -}}
app.kubernetes.io/name: voidkeys
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "voidkeys.labels" -}}
{{- $root := first . -}}
{{ include "voidkeys.selector" . }}
app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $root.Release.Service }}
helm.sh/chart: {{ print "voidkeys-" $root.Chart.Version | replace "+" "_" | trunc 63 }}
{{- end }}
