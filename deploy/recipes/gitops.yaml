# For Argo CD and Flux, where a manifest was exported and committed with its resourceVersion. Every
# sync after the first change then fails:
#
#   Operation cannot be fulfilled on deployments.apps "web": the object has been modified
#
# If the repository is yours, remove the version from it instead. Both tools always force, so neither
# ever conflicts with another field manager.
#
# Tested against kubectl as a stand-in, not against Argo CD or Flux themselves.
# Each namespace opts in: kubectl label namespace NAME deconflict.dev/enabled=true
apiVersion: deconflict.dev/v1alpha1
kind: RegisteredClient
metadata:
  name: gitops
spec:
  # Keep the one that you run. If it impersonates another account to sync, name that account.
  subjects:
    - {kind: ServiceAccount, namespace: argocd, name: argocd-application-controller}
    - {kind: ServiceAccount, namespace: flux-system, name: kustomize-controller}
  resources:
    - {apiGroups: [""], resources: [configmaps, services]}
    - {apiGroups: [apps], resources: [daemonsets, deployments, statefulsets]}
  staleWrites:
    # Can lose: anyone's change to a field that the manifest sets, as in any sync of a manifest
    # without a version. An export also sets `replicas`, and so undoes an autoscaler's work.
    versionInApply: Ignore
    # Every other stale write keeps its 409, such as a sync with Argo CD's `Replace=true`.
    strategy: Reject
