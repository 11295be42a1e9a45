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
    # The paths that the controller works out afresh each time. It repeats a write there until its
    # cache catches up. List none where it counts or claims.
    # With any `recomputed` path, a PUT of the object as it was read gets 200 and changes nothing.
    # So such a PUT cannot check that a copy is current, or undo a later write.
    recomputed: [/metadata/finalizers]
    # A patch with a version seems to repeat what others changed meanwhile, so it keeps its 409 if
    # that lies outside these paths. It also keeps it once a finalizer has gone, since an index in a
    # JSON patch may have slipped. A `replace_*` merges.
