# For a chart that ships a Secret with empty keys, which an operator fills in. Every upgrade with Helm 4
# then fails:
#
#   Apply failed with 2 conflicts: conflicts with "operator" using v1:
#   - .data.tls.crt
#   - .data.tls.key
#
# If the chart is yours, leave the keys out instead. Forcing the conflict would blank them.
#
# Tested with Helm 4.
# Each namespace opts in: kubectl label namespace NAME deconflict.dev/enabled=true
apiVersion: deconflict.dev/v1alpha1
kind: RegisteredClient
metadata:
  name: helm-filled-secret
spec:
  subjects:
    - {kind: ServiceAccount, namespace: ci, name: helm}
  resources:
    - {apiGroups: [""], resources: [secrets], resourceNames: [web-tls]}
  ownership:
    manager: helm
    # An upgrade that leaves the chart's keys as they were keeps the operator's, with a warning. One that
    # changes them gets its 409, or sets them if it is forced.
    # Can lose: a change of these keys in the first upgrade, if the operator wrote them before you registered.
    # While deconflict is away, every upgrade of the filled Secret fails, until `deconflict sweep --hand-back`.
    yield: [/data/tls.crt, /data/tls.key]
