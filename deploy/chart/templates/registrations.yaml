{{- $areHooks := include "deconflict.areHooks" . }}
{{- $hookNames := include "deconflict.hookNames" . | splitList "," | compact }}
{{- $stored := include "deconflict.stored" . | fromJson }}
{{- $labels := include "deconflict.clusterLabels" . | fromYaml }}
{{- $keep := dict "helm.sh/resource-policy" "keep" }}
{{- /* For each name, the events before which it has to be deleted. */}}
{{- $deletions := dict }}
{{- range $hookNames }}
{{- $_ := set $deletions . (hasKey $stored . | ternary "pre-upgrade,pre-rollback" "pre-rollback") }}
{{- end }}

{{- range $name, $spec := .Values.registrations }}
{{- if $spec }}
{{- $checksum := toJson $spec | sha256sum }}
{{- $live := get $stored $name | default dict }}
{{- $hookMarks := include "deconflict.owner" $ | fromJson | merge (dict "deconflict.dev/values" $checksum) }}
{{- /* Any policy turns off the default one, which deletes the object first. */}}
{{- $inPlace := dict "helm.sh/hook-delete-policy" "hook-failed" }}
{{- /* The annotations of each document for this registration. */}}
{{- $documents := list dict }}
{{- $events := list }}
{{- $isOutdated := and $live.values (ne $live.values $checksum) }}
{{- if $areHooks }}
  {{- /* Under Helm 3 the hook's annotations stay for good, so it brings the one that is explained below. */}}
  {{- $policy := include "deconflict.appliesHooks" $ | empty | ternary $keep $inPlace }}
  {{- $documents = list (merge (dict "helm.sh/hook" "post-install,post-upgrade,post-rollback") $policy $hookMarks) }}
  {{- $events = list "pre-delete" }}
{{- else if and (has $name $hookNames) $live.isApplied }}
  {{- /* A rollback to the first install would delete it, long before that revision's hook, which may never run. */}}
  {{- $documents = list $keep }}
  {{- $events = list "pre-delete" }}
  {{- /* With --server-side=false this fails, where the upgrade would succeed and change nothing. */}}
  {{- if $isOutdated }}{{ $documents = append $documents (merge (dict "helm.sh/hook" "pre-upgrade") $inPlace $hookMarks) }}{{ end }}
{{- else if $isOutdated }}
  {{- /* Without server-side apply, Helm does not change what a hook made as it takes it up. */}}
  {{- $events = list "pre-upgrade" }}
{{- end }}
{{- $_ := set $deletions $name (join "," $events) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ print "deconflict:" $name | quote }}
  labels:
    {{- toYaml $labels | nindent 4 }}
rules:
  {{- include "deconflict.grants" $spec | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ print "deconflict:" $name | quote }}
  labels:
    {{- toYaml $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ print "deconflict:" $name | quote }}}
subjects:
  - {{ include "deconflict.subject" $ }}
{{- range $documents }}
---
apiVersion: deconflict.dev/v1alpha1
kind: RegisteredClient
metadata:
  name: {{ quote $name }}
  labels:
    {{- merge (dict "app.kubernetes.io/managed-by" $.Release.Service) $labels | toYaml | nindent 4 }}
  annotations:
    {{- /* Argo CD then applies it after the definition and the rights. */}}
    {{- merge (dict "argocd.argoproj.io/sync-wave" "1") . | toYaml | nindent 4 }}
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{- /*
Helm never deletes what a hook made or what it is told to keep, which would go on deciding writes in the
old way. So it is replaced by a harmless one, which Helm deletes at once.
*/ -}}
{{- range $name, $events := $deletions }}
{{- if $events }}
---
apiVersion: deconflict.dev/v1alpha1
kind: RegisteredClient
metadata:
  name: {{ quote $name }}
  annotations:
    helm.sh/hook: {{ $events }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  mode: Audit
  subjects: [{kind: User, name: "deconflict:nobody"}]
  resources: [{apiGroups: [""], resources: [configmaps]}]
{{- end }}
{{- end }}
