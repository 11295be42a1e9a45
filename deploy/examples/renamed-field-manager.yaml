# An operator's earlier release wrote its ClusterRole by merge patch, under the name that its HTTP
# library gave it. The new release applies as `lightkube`, and conflicts with its own past:
#
#   Apply failed with 1 conflict: conflict with "python-httpx" using rbac.authorization.k8s.io/v1: .rules
apiVersion: deconflict.dev/v1alpha1
kind: RegisteredClient
metadata:
  name: training-operator
spec:
  subjects:
    - {kind: ServiceAccount, namespace: kubeflow, name: training-operator}
  resources:
    # Unrelated programs also write as `python-httpx`, so name the objects that are ours.
    - apiGroups: [rbac.authorization.k8s.io]
      resources: [clusterroles]
      resourceNames: [training-operator]
  # No namespace label can opt a ClusterRole in.
  clusterScoped: true
  ownership:
    manager: lightkube
    # These give up their fields, and nothing is deleted. Wait for `Swept` before the next apply.
    formerManagers: ["python-httpx*"]
