# For a whole fleet of Helm releases. Where a chart sets `replicas` and an autoscaler or a person has
# scaled the object, every upgrade with Helm 4 fails:
#
#   Apply failed with 1 conflict: conflict with "kube-controller-manager" with subresource "scale" using apps/v1: .spec.replicas
#
# If the chart is yours, or has a value for it, leave `replicas` out instead. `deconflict suggest -A` names the
# releases that have this conflict.
#
# Tested with Helm 4, Helm 3 and the HorizontalPodAutoscaler's controller themselves.
# Each namespace opts in: kubectl label namespace NAME deconflict.dev/enabled=true
apiVersion: deconflict.dev/v1alpha1
kind: RegisteredClient
metadata:
  name: helm
spec:
  subjects:
    - {kind: ServiceAccount, namespace: ci, name: helm}
  resources:
    - {apiGroups: [apps], resources: [deployments, statefulsets]}
  # Other tools deploy charts with this label too. `yield` leaves alone what Helm has never written.
  objectSelector:
    matchLabels: {app.kubernetes.io/managed-by: Helm}
  ownership:
    manager: helm
    # An upgrade that leaves the chart's `replicas` as they were keeps the live ones, with a warning, even
    # if it is forced. One that changes them gets its 409, or sets them if it is forced.
    # Can lose: a change of `replicas` in the first upgrade of an object that was scaled before you registered.
    # While deconflict is away, every upgrade of a scaled object fails, until `deconflict sweep --hand-back`.
    yield: [/spec/replicas]

    # An option, for upgrades that `kubectl set image` or `kubectl edit` has blocked.
    # Can lose: every manual change to a field that the chart sets, a hotfix included. The next upgrade
    # undoes it with no warning. It also takes fields from kubectl on whatever else has Helm's label.
    # formerManagers: ["kubectl-*"]

  # An option, for charts that render a resourceVersion. Their upgrades then go as if they had none.
  # Can lose: a change that the chart meant to detect by that version.
  # staleWrites: {versionInApply: Ignore}
