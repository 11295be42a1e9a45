# For OpenTofu's `kubernetes_config_map_v1_data` on the `aws-auth` ConfigMap, which EKS wrote first:
#
#   Apply failed with 1 conflict: conflict with "vpcLambda" using v1: .data.mapRoles
#
# Unlike `force = true`, this takes keys only from EKS. A key that a person edited still conflicts.
#
# Tested with OpenTofu and the Kubernetes provider themselves, and a stand-in for EKS.
# The namespace opts in too: kubectl label namespace kube-system deconflict.dev/enabled=true
apiVersion: deconflict.dev/v1alpha1
kind: RegisteredClient
metadata:
  name: opentofu
spec:
  # Whoever runs `tofu apply`, as `kubectl auth whoami` names them.
  subjects:
    - {kind: User, name: opentofu}
  resources:
    - {apiGroups: [""], resources: [configmaps], resourceNames: [aws-auth]}
  # Without this, it would cover a ConfigMap of that name in every namespace that opts in.
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: kube-system}
  kubeSystem: true
  staleWrites:
    # The provider's apply carries no resourceVersion, so there is nothing to merge.
    strategy: Reject
  ownership:
    # The resource's `field_manager`, which has this default in OpenTofu too.
    manager: Terraform
    # Can lose: the node roles that EKS put into `mapRoles`, now or later. The key is one string, and
    # an apply replaces it whole. List every node role in your configuration, or its nodes lose
    # access. Wait for the condition `Swept` before the next apply, and delete this registration
    # after it. A role that EKS adds later then conflicts instead of being erased.
    formerManagers: [vpcLambda]
