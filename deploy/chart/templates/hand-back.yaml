{{- if include "deconflict.runsHooks" . }}
{{- /*
Before it creates a hook, Helm deletes the object of that name and waits until it is gone. So an
uninstall first deletes `deconflict-parked`, whose finalizer the server removes once it has handed
everything back. Only then do the server and its rights go.

The weights put these before every other hook, those of a parent chart included.
*/}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "deconflict.clusterMetadata" (list . "deconflict-parked") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-weight: "-2147483648"
---
{{- /*
Helm 4 waits for that only with --wait. But for as long as `deconflict-parked` exists, one of its entries
answers this ConfigMap with 429, and Helm tries again.
*/}}
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: deconflict-uninstall
  labels:
    {{- include "deconflict.labelsWith" (list . (dict "deconflict.dev/uninstall" "true")) | nindent 4 }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-weight: "-2147483647"
{{- end }}
