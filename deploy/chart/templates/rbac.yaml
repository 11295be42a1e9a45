# Grants nothing on the registered resources: `deconflict rbac` prints that for each registration.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "deconflict.clusterMetadata" (list . "deconflict") | nindent 2 }}
  {{- with include "deconflict.hookNames" . }}
  annotations:
    deconflict.dev/hooks: {{ quote . }}
  {{- end }}
rules:
  - apiGroups: [deconflict.dev]
    resources: [registeredclients]
    verbs: [get, list, watch]
  - apiGroups: [deconflict.dev]
    resources: [registeredclients/status]
    verbs: [patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [deconflict, deconflict-parked]
    verbs: [get, list, watch, update]
  # A stale write keeps its 409 if a merge could undo what a policy or an earlier webhook did to it.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, mutatingadmissionpolicies, mutatingadmissionpolicybindings]
    verbs: [list, watch]
  # Without `escalate`, the server can write there only the rules that it already holds.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [deconflict-parked]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  # A merged write is answered with the object, so the server asks whether the client may read it.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "deconflict.clusterMetadata" (list . "deconflict") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: deconflict}
subjects:
  - {{ include "deconflict.subject" . }}
---
# The server keeps its rights here while it has parked fields, so that it can hand them back after a
# registration's own role has gone. Leaving `rules` out is what lets an upgrade keep them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "deconflict.clusterMetadata" (list . "deconflict-parked") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "deconflict.clusterMetadata" (list . "deconflict-parked") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: deconflict-parked}
subjects:
  - {{ include "deconflict.subject" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "deconflict.metadata" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [deconflict]
    verbs: [get, list, watch, update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [deconflict]
    verbs: [get, update]
  # RBAC cannot limit `create` to a name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "deconflict.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: deconflict}
subjects:
  - {{ include "deconflict.subject" . }}
