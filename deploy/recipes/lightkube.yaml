# For an operator that applies with lightkube, where an earlier release patched or an installer
# created the same objects:
#
#   Apply failed with 1 conflict: conflict with "python-httpx2" using rbac.authorization.k8s.io/v1: .rules
apiVersion: deconflict.dev/v1alpha1
kind: RegisteredClient
metadata:
  name: lightkube
spec:
  # Only the operator. The installer needs no registration: the sweep finds what it wrote.
  subjects:
    - {kind: ServiceAccount, namespace: pipelines, name: pipeline-operator}
  # Unrelated programs write under the same manager names, so name the objects that are ours.
  resources:
    - apiGroups: [rbac.authorization.k8s.io]
      resources: [clusterroles]
      resourceNames: [pipeline-operator]
    - apiGroups: [apiextensions.k8s.io]
      resources: [customresourcedefinitions]
      resourceNames: [pipelines.example.com]
  # No namespace label can opt these kinds in.
  clusterScoped: true
  ownership:
    # The `field_manager` that the operator passes to `Client` or to `apply`.
    manager: lightkube
    # A write with no `field_manager` is named after the HTTP library: `python-httpx`, and
    # `python-httpx2` since lightkube 1.0. Wait for the condition `Swept` before the next apply.
    formerManagers: ["python-httpx*", "juju*"]
