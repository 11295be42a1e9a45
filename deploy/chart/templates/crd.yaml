{{- /* A template, because Helm never upgrades what is in crds/. Kept on uninstall, with the registrations. */ -}}
{{- if .Values.crds.enabled }}
{{- $metadata := include "deconflict.labels" . | fromYaml | dict "annotations" (dict "helm.sh/resource-policy" "keep") "labels" }}
{{- .Files.Get "files/crd.yaml" | fromYaml | merge (dict "metadata" $metadata) | toYaml }}
{{- end }}
