# For a chart that renders `rules: []` in a ClusterRole with an `aggregationRule`. Kubernetes fills
# the rules in, and Helm 4's next upgrade fails:
#
#   Apply failed with 1 conflict: conflict with "clusterrole-aggregation-controller": .rules
#
# If the chart is yours, remove `rules` from it instead.
#
# Tested with Helm 4 and the aggregation controller themselves.
apiVersion: deconflict.dev/v1alpha1
kind: RegisteredClient
metadata:
  name: aggregated-cluster-role
spec:
  subjects:
    - {kind: ServiceAccount, namespace: ci, name: helm}
  resources:
    # Can lose: every change that Helm makes to the rules of these roles, a revocation included, with
    # no error. So name only roles that are aggregated, and drop a name when its role no longer is.
    - apiGroups: [rbac.authorization.k8s.io]
      resources: [clusterroles]
      resourceNames: [monitoring]
  # No namespace label can opt a ClusterRole in.
  clusterScoped: true
  ownership:
    manager: helm
    # The controller takes the rules back whenever they change, and the sweep then parks its claim again.
    # An upgrade in between still conflicts.
    formerManagers: [clusterrole-aggregation-controller]
  # Without this each upgrade would empty the role, until the controller filled it again.
  # `deconflict suggest` offers `yield` here instead, under which a change to the chart's rules gets its 409.
  # While deconflict is away, every upgrade of the role fails, until `deconflict sweep --hand-back`.
  preserve: [/rules]
