{{- if .Values.dashboard.enabled -}}
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: {{ .Values.dashboard.namespace | default .Release.Namespace | quote }}
  name: deconflict-dashboard
  labels:
    {{- include "deconflict.labelsWith" (list . .Values.dashboard.labels) | nindent 4 }}
  {{- with .Values.dashboard.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  deconflict.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
