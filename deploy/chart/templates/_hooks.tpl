{{/* `helm template` sees no cluster, and whatever applies its output would take a hook for something else. */}}
{{- define "deconflict.runsHooks" -}}
{{- if lookup "v1" "Namespace" "" "kube-system" }}true{{ end }}
{{- end }}

{{/*
Helm refuses a release that holds a kind which the cluster does not serve yet. So on a first install
the registrations are hooks, which run once their definition is there. They carry Helm's marks of
ownership, so the next upgrade takes them up as ordinary objects.
*/}}
{{- define "deconflict.areHooks" -}}
{{- if and (not (.Capabilities.APIVersions.Has "deconflict.dev/v1alpha1")) .Values.crds.enabled }}
{{- include "deconflict.runsHooks" . }}
{{- end }}
{{- end }}

{{- define "deconflict.owner" -}}
{{ dict "meta.helm.sh/release-name" .Release.Name "meta.helm.sh/release-namespace" .Release.Namespace | toJson }}
{{- end }}

{{/* Helm 4 applies a hook to an object that exists. Helm 3 can only delete the object and create it again. */}}
{{- define "deconflict.appliesHooks" -}}
{{- if not (hasPrefix "v3." .Capabilities.HelmVersion.Version) }}true{{ end }}
{{- end }}

{{/*
For each stored registration of this release: `values`, the checksum that a hook left on it, if any, and
`isApplied`, whether the release uses server-side apply.
*/}}
{{- define "deconflict.stored" -}}
{{- $found := dict }}
{{- $owner := include "deconflict.owner" . | fromJson }}
{{- if and (.Capabilities.APIVersions.Has "deconflict.dev/v1alpha1") .Release.IsUpgrade }}
{{- range (lookup "deconflict.dev/v1alpha1" "RegisteredClient" "" "").items }}
{{- $marks := .metadata.annotations | default dict }}
{{- if deepEqual $owner (pick $marks "meta.helm.sh/release-name" "meta.helm.sh/release-namespace") }}
{{- $isApplied := false }}
{{- range .metadata.managedFields }}
{{- if and (eq .operation "Apply") (dig "f:metadata" "f:annotations" dict .fieldsV1 | keys | has "f:meta.helm.sh/release-name") }}
{{- $isApplied = include "deconflict.appliesHooks" $ | empty | not }}
{{- end }}
{{- end }}
{{- $_ := set $found .metadata.name (dict "values" (get $marks "deconflict.dev/values") "isApplied" $isApplied) }}
{{- end }}
{{- end }}
{{- end }}
{{- toJson $found }}
{{- end }}

{{/*
The names of the registrations that any revision so far has made by a hook, with commas between them.
A rollback to that revision makes them again, so each revision passes the names on in its ClusterRole.
*/}}
{{- define "deconflict.hookNames" -}}
{{- $names := list }}
{{- range $name, $stored := include "deconflict.stored" . | fromJson }}
{{- if $stored.values }}{{ $names = append $names $name }}{{ end }}
{{- end }}
{{- if .Release.IsUpgrade }}
{{- $role := lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" "deconflict" }}
{{- $names = dig "metadata" "annotations" "deconflict.dev/hooks" "" $role | splitList "," | concat $names }}
{{- end }}
{{- if include "deconflict.areHooks" . }}
{{- range $name, $spec := .Values.registrations }}
{{- if $spec }}{{ $names = append $names $name }}{{ end }}
{{- end }}
{{- end }}
{{- compact $names | uniq | sortAlpha | join "," }}
{{- end }}
