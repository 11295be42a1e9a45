{{/* Names are fixed: the server looks for them, and a cluster has one installation. */}}

{{- define "deconflict.selector" -}}
app.kubernetes.io/name: deconflict
{{- end }}

{{/* Takes the root and one object's own labels, which win over commonLabels. */}}
{{- define "deconflict.labelsWith" -}}
{{- $root := first . }}
{{- $fixed := dict "app.kubernetes.io/instance" $root.Release.Name "app.kubernetes.io/version" $root.Chart.AppVersion }}
{{- /* `doctor` must not suggest upgrading a parent's release with this chart. */}}
{{- if contains "/charts/" $root.Template.BasePath }}{{ $_ := set $fixed "deconflict.dev/subchart" "true" }}{{ end }}
{{- merge (include "deconflict.selector" $root | fromYaml) $fixed (last . | default dict) ($root.Values.commonLabels | default dict) | toYaml }}
{{- end }}

{{- define "deconflict.labels" -}}
{{ include "deconflict.labelsWith" (list . dict) }}
{{- end }}

{{- define "deconflict.serviceAccount" -}}
{{ .Values.serviceAccount.name | default "deconflict" }}
{{- end }}

{{/* A subject of a binding. */}}
{{- define "deconflict.subject" -}}
{kind: ServiceAccount, namespace: {{ .Release.Namespace | quote }}, name: {{ include "deconflict.serviceAccount" . | quote }}}
{{- end }}

{{/* One selector finds these objects, and the roles that `deconflict rbac` prints. */}}
{{- define "deconflict.clusterLabels" -}}
{{ include "deconflict.labelsWith" (list . (dict "app.kubernetes.io/part-of" "deconflict")) }}
{{- end }}

{{/* Takes the root and the name. */}}
{{- define "deconflict.clusterMetadata" -}}
name: {{ last . }}
labels:
  {{- include "deconflict.clusterLabels" (first .) | nindent 2 }}
{{- end }}

{{- define "deconflict.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
name: deconflict
labels:
  {{- include "deconflict.labels" . | nindent 2 }}
{{- end }}

{{/* The first part of a repository is a registry if it looks like a host. Container runtimes tell it so too. */}}
{{- define "deconflict.image" -}}
{{- $image := .Values.image }}
{{- $repository := $image.repository }}
{{- with $image.registry | default (.Values.global).imageRegistry }}
{{- $repository = print (trimSuffix "/" .) "/" (regexReplaceAll "^([^/]*[.:][^/]*|localhost)/" $repository "") }}
{{- end }}
{{- if $image.digest }}{{ $repository }}@{{ $image.digest }}
{{- else }}{{ $repository }}:{{ $image.tag | default .Chart.AppVersion }}
{{- end }}
{{- end }}

{{/* Parent charts give the global ones either as names or as tables. */}}
{{- define "deconflict.imagePullSecrets" -}}
{{- $secrets := list }}
{{- range concat (.Values.imagePullSecrets | default list) ((.Values.global).imagePullSecrets | default list) }}
{{- $secrets = append $secrets (kindIs "string" . | ternary (dict "name" .) .) }}
{{- end }}
{{- with uniq $secrets }}{{ toYaml . }}{{ end }}
{{- end }}

{{/* The Secret to mount, or nothing when the server manages its own certificates. */}}
{{- define "deconflict.tlsSecret" -}}
{{- if eq .Values.tls.secretName "deconflict" }}
{{- fail "tls.secretName cannot be `deconflict`: the server keeps its token in that Secret" }}
{{- else if .Values.tls.secretName }}{{ .Values.tls.secretName }}
{{- else if .Values.tls.certManager.issuerRef }}deconflict-tls
{{- end }}
{{- end }}
