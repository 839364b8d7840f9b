{{/*
A namespace holds one install, so names need no release prefix. A second release in the same
namespace fails on these names instead of running the same plugins twice.
*/}}
{{- define "windlass.metadata" -}}
name: windlass
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "windlass.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "windlass.selector" -}}
app.kubernetes.io/name: windlass
{{- end }}

{{- define "windlass.image" -}}
{{- with .Values.image }}
{{- if .digest }}{{ .repository }}@{{ .digest }}
{{- else }}{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}
{{- end }}
{{- end }}
{{- end }}
