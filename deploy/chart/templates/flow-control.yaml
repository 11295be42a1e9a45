{{- if .Values.flowControl.enabled -}}
{{- /* The narrower schemas come one place earlier, and the first place is Kubernetes' own. */}}
{{- $precedence := max .Values.flowControl.matchingPrecedence 3 }}
# Service accounts share one priority level. There, the server's read of an old version would
# queue behind the very writes that are waiting for its answer.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata:
  {{- include "deconflict.clusterMetadata" (list . "deconflict") | nindent 2 }}
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: {{ .Values.flowControl.nominalConcurrencyShares }}
    lendablePercent: 0
    limitResponse:
      type: Queue
      queuing: {queues: 16, handSize: 4, queueLengthLimit: 50}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  {{- include "deconflict.clusterMetadata" (list . "deconflict") | nindent 2 }}
spec:
  matchingPrecedence: {{ $precedence }}
  priorityLevelConfiguration: {name: deconflict}
  # One busy namespace must not starve the others.
  distinguisherMethod: {type: ByNamespace}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {namespace: {{ .Release.Namespace | quote }}, name: {{ include "deconflict.serviceAccount" . | quote }}}
      resourceRules:
        - {verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true}
      nonResourceRules:
        - {verbs: ["*"], nonResourceURLs: ["*"]}
---
# Reads that hang can take every seat above. The Lease must not wait behind them, so it goes where
# Kubernetes' own Leases go.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  {{- include "deconflict.clusterMetadata" (list . "deconflict-lease") | nindent 2 }}
spec:
  matchingPrecedence: {{ sub $precedence 1 }}
  priorityLevelConfiguration: {name: leader-election}
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {namespace: {{ .Release.Namespace | quote }}, name: {{ include "deconflict.serviceAccount" . | quote }}}
      resourceRules:
        - {verbs: [get, create, update], apiGroups: [coordination.k8s.io], resources: [leases], namespaces: [{{ .Release.Namespace | quote }}]}
---
# Nor must these watches, without which nothing is merged. They go where any service account's go.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  {{- include "deconflict.clusterMetadata" (list . "deconflict-watches") | nindent 2 }}
spec:
  matchingPrecedence: {{ sub $precedence 1 }}
  priorityLevelConfiguration: {name: workload-low}
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {namespace: {{ .Release.Namespace | quote }}, name: {{ include "deconflict.serviceAccount" . | quote }}}
      resourceRules:
        - verbs: [list, watch]
          apiGroups: [deconflict.dev, "", apiextensions.k8s.io]
          resources: [registeredclients, namespaces, customresourcedefinitions]
          clusterScope: true
        - verbs: [list, watch]
          apiGroups: [admissionregistration.k8s.io]
          resources: [mutatingwebhookconfigurations, mutatingadmissionpolicies, mutatingadmissionpolicybindings]
          clusterScope: true
      nonResourceRules:
        - {verbs: [get], nonResourceURLs: [/apis/admissionregistration.k8s.io/*]}
{{- end }}
