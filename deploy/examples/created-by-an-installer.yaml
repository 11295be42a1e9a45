# An installer created a CustomResourceDefinition under its own identity. The operator that now
# looks after it cannot apply a new version:
#
#   Apply failed with 1 conflict: conflict with "jujud" using apiextensions.k8s.io/v1: .spec.versions
apiVersion: deconflict.dev/v1alpha1
kind: RegisteredClient
metadata:
  name: notebook-operator
spec:
  # Only the operator. The installer needs no registration: the sweep finds what it wrote.
  subjects:
    - {kind: ServiceAccount, namespace: kubeflow, name: notebook-operator}
  resources:
    - apiGroups: [apiextensions.k8s.io]
      resources: [customresourcedefinitions]
      resourceNames: [notebooks.example.com]
  clusterScoped: true
  ownership:
    manager: lightkube
    formerManagers: ["juju*"]
