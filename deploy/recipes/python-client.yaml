# For a controller on the official Python client that calls `replace_*`, or `patch_*` with a
# resourceVersion, on objects from a cache:
#
#   Operation cannot be fulfilled on pods "worker-7": the object has been modified
#
# Each namespace opts in: kubectl label namespace NAME deconflict.dev/enabled=true
apiVersion: deconflict.dev/v1alpha1
kind: RegisteredClient
metadata:
  name: python-client
spec:
  subjects:
    - {kind: ServiceAccount, namespace: batch-system, name: pod-reaper}
  resources:
    - {apiGroups: [""], resources: [pods]}
  staleWrites:
    # A level-triggered controller repeats a write until its cache catches up, and a patch with a
    # version seems to repeat everyone else's. Remove this if the controller counts or claims.
    sameValue: Accept
