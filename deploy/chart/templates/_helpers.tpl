{{/* Names are fixed: the server looks for them, and a cluster has one installation. */}}

{{- define "deconflict.selector" -}}
app.kubernetes.io/name: deconflict
{{- end }}

{{- define "deconflict.labels" -}}
{{ include "deconflict.selector" . }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "deconflict.clusterMetadata" -}}
name: deconflict
labels:
  {{- include "deconflict.labels" . | nindent 2 }}
{{- end }}

{{- define "deconflict.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
{{ include "deconflict.clusterMetadata" . }}
{{- end }}

{{- define "deconflict.image" -}}
{{- with .Values.image }}
{{- if .digest }}{{ .repository }}@{{ .digest }}
{{- else }}{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}
{{- end }}
{{- end }}
{{- end }}

{{/* The Secret to mount, or nothing when the server manages its own certificates. */}}
{{- define "deconflict.tlsSecret" -}}
{{- if eq .Values.tls.secretName "deconflict" }}
{{- fail "tls.secretName cannot be `deconflict`: the server keeps its token in that Secret" }}
{{- else if .Values.tls.secretName }}{{ .Values.tls.secretName }}
{{- else if .Values.tls.certManager.issuerRef }}deconflict-tls
{{- end }}
{{- end }}
