{{/*
Turns the values under packagePolicy into data for package-policy.yaml. A rule becomes a map of lists
of strings, whose JSON is a CEL literal as well, so no value is ever part of an expression's code.
*/}}

{{/* A JSON list of patterns that each match a whole string. No patterns become one that matches anything. */}}
{{- define "nodewright.policy.patterns" -}}
{{- $anchored := list }}
{{- range . }}
  {{- $whole := printf "^(?:%s)$" . }}
  {{- /* Both must compile: "a)|(b" does only when enclosed, where it would slip the anchors. */}}
  {{- $_ := list (mustRegexMatch . "") (mustRegexMatch $whole "") }}
  {{- $anchored = append $anchored $whole }}
{{- end }}
{{- $anchored | default (list "") | toJson }}
{{- end }}

{{/* The patterns for the packages that a deny entry or an allow rule is about, as a JSON object. */}}
{{- define "nodewright.policy.scope" -}}
{{- $scope := dict }}
{{- range $field := list "registries" "images" "versions" "shas" }}
  {{- $_ := set $scope $field (include "nodewright.policy.patterns" (get $ $field | default list) | fromJsonArray) }}
{{- end }}
{{- toJson $scope }}
{{- end }}

{{- define "nodewright.policy.deny" -}}
{{- $entries := list }}
{{- range $index, $_ := . }}
  {{- if not (or .registries .images .versions .shas) }}
    {{- fail (printf "packagePolicy.deny[%d] would match every package; set registries, images, versions or shas" $index) }}
  {{- end }}
  {{- $entry := include "nodewright.policy.scope" . | fromJson }}
  {{- /* An agent's image has no version or containerSHA to match. */}}
  {{- $_ := set $entry "roles" (or .versions .shas | empty | ternary (list "package" "agent") (list "package")) }}
  {{- $entries = append $entries $entry }}
{{- end }}
{{- toJson $entries }}
{{- end }}

{{- define "nodewright.policy.allow" -}}
{{- $rules := list }}
{{- range $name, $values := . }}
  {{- if not (or .registries .images) }}
    {{- fail (printf "packagePolicy.allow.%s would cover every package; set registries or images" $name) }}
  {{- end }}
  {{- if eq (empty .anyone) (empty (or .subjects .rbac)) }}
    {{- fail (printf "packagePolicy.allow.%s needs either anyone, or one or both of subjects and rbac" $name) }}
  {{- end }}
  {{- $rule := include "nodewright.policy.scope" $values | fromJson }}
  {{- $_ := set $rule "operations" (.operations | default (list "Add" "Update" "Remove")) }}
  {{- if and .requireDigest (not .shas) }}{{ $_ := set $rule "shas" (list ".") }}{{ end }}
  {{- with .agentImages }}
    {{- $_ := set $rule "agentImages" (include "nodewright.policy.patterns" . | fromJsonArray) }}
  {{- end }}

  {{- $grants := list }}
  {{- if .anyone }}{{ $grants = append $grants "anyone" }}{{ end }}
  {{- range .subjects }}
    {{- if eq .kind "ServiceAccount" }}
      {{- $grants = append $grants (printf "User system:serviceaccount:%s:%s" .namespace .name) }}
    {{- else }}
      {{- $grants = append $grants (printf "%s %s" .kind .name) }}
    {{- end }}
  {{- end }}
  {{- with $grants }}{{ $_ := set $rule "grants" . }}{{ end }}
  {{- if .rbac }}{{ $_ := set $rule "rbac" (list $name) }}{{ end }}
  {{- $rules = append $rules $rule }}
{{- end }}
{{- toJson $rules }}
{{- end }}
