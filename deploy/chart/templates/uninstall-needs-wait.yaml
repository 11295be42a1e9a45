{{- /*
Before it creates a hook, Helm deletes the object of that name and waits until it is gone. So an
uninstall first deletes `deconflict-parked`, whose finalizer the server removes once it has handed
everything back. Only then do the server and its rights go.

Helm 4 waits only with --wait. Otherwise it applies this hook to the object that is still being
deleted. The API server refuses a new finalizer there, so the uninstall stops in time, with an error
that names this file. `orphan` is one that the API server drops when Helm deletes the hook.
*/}}
{{- if include "deconflict.runsHooks" . }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "deconflict.clusterMetadata" (list . "deconflict-parked") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    # Before every other hook, those of a parent chart included.
    helm.sh/hook-weight: "-2147483648"
  finalizers: [orphan]
{{- end }}
