{{- with .Values.signers }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: windlass-signers
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "windlass.selector" $ | nindent 4 }}
data:
  signers.yaml: |
    {{- dict "signers" . | toYaml | nindent 4 }}
{{- end }}
