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
{{- if and (not (.Capabilities.APIVersions.Has "deconflict.dev/v1alpha1")) (dig "crds" "enabled" true .Values.AsMap) }}
{{- include "deconflict.runsHooks" . }}
{{- end }}
{{- end }}

{{- define "deconflict.owner" -}}
{{ dict "meta.helm.sh/release-name" .Release.Name "meta.helm.sh/release-namespace" .Release.Namespace | toJson }}
{{- end }}

{{/* For each stored registration that a hook of this release made, the checksum of its values. */}}
{{- define "deconflict.storedHooks" -}}
{{- $found := dict }}
{{- $owner := include "deconflict.owner" . | fromJson }}
{{- if and (.Capabilities.APIVersions.Has "deconflict.dev/v1alpha1") .Release.IsUpgrade }}
{{- range (lookup "deconflict.dev/v1alpha1" "RegisteredClient" "" "").items }}
{{- $marks := .metadata.annotations | default dict }}
{{- $isOurs := deepEqual $owner (pick $marks "meta.helm.sh/release-name" "meta.helm.sh/release-namespace") }}
{{- if and $isOurs (get $marks "deconflict.dev/values") }}
{{- $_ := set $found .metadata.name (get $marks "deconflict.dev/values") }}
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
{{- $names := include "deconflict.storedHooks" . | fromJson | keys }}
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
