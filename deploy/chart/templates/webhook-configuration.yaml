{{- /* The second holds the entry that fails closed, and outlasts the first while a field is parked. */}}
{{- range $name := list "deconflict" "deconflict-parked" }}
---
# The server fills in `webhooks`. Leaving the field out here is what lets an upgrade keep them.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "deconflict.clusterMetadata" (list $ $name) | nindent 2 }}
  {{- with $.Values.webhookAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
