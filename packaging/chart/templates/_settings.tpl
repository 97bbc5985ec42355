{{/*
What the values say of a daemon's variables, as a JSON list of {name, value, source}. A later entry wins,
and a null makes none. Takes the root context and the daemon.
*/}}
{{- define "nodewright.givenSettings" -}}
{{- $values := .root.Values }}
{{- $env := (($values.controllerManager).manager).env | default dict }}
{{- $own := get $values .daemon | default dict }}
{{- $given := list }}

{{- range $name, $rule := get (.root.Files.Get "rules.yaml" | fromYaml) .daemon }}
  {{- if and $rule.env (not (kindIs "invalid" (index $env $rule.env))) }}
    {{- $value := include "nodewright.text" (get $env $rule.env) }}
    {{- if and (eq $name "LOG_LEVEL") (eq $value "warn") }}{{ $value = "warning" }}{{ end }}
    {{- $given = append $given (dict "name" $name "value" $value "source" (print "controllerManager.manager.env." $rule.env)) }}
  {{- end }}
{{- end }}
{{- $ofAgent := ($values.agent).settings | default dict }}
{{- if eq .daemon "coordinator" }}
  {{- with include "nodewright.pullSecrets" .root | fromJsonArray }}
    {{- $source := empty $values.imagePullSecret | ternary "imagePullSecrets[0].name" "imagePullSecret" }}
    {{- $given = append $given (dict "name" "IMAGE_PULL_SECRET" "value" (first .).name "source" $source) }}
  {{- end }}
  {{- /* Agents get their pull Secret from the coordinator, so it takes this setting of theirs. */}}
  {{- if not (kindIs "invalid" $ofAgent.IMAGE_PULL_SECRET) }}
    {{- $value := include "nodewright.text" $ofAgent.IMAGE_PULL_SECRET }}
    {{- $given = append $given (dict "name" "IMAGE_PULL_SECRET" "value" $value "source" "agent.settings.IMAGE_PULL_SECRET") }}
  {{- end }}
{{- end }}
{{- range $name, $value := eq .daemon "agent" | ternary (omit $ofAgent "IMAGE_PULL_SECRET") $own.settings }}
  {{- if not (kindIs "invalid" $value) }}
    {{- $given = append $given (dict "name" $name "value" (include "nodewright.text" $value) "source" (printf "%s.settings.%s" $.daemon $name)) }}
  {{- end }}
{{- end }}
{{- range $key, $name := dict "apiServer" "API_SERVER" "uninstall" "UNINSTALL" }}
  {{- with get $own $key }}
    {{- $given = append $given (dict "name" $name "value" (toString .) "source" (printf "%s.%s" $.daemon $key)) }}
  {{- end }}
{{- end }}
{{- toJson $given }}
{{- end }}

{{/* A daemon's variables, as a JSON object of strings. Takes the same. */}}
{{- define "nodewright.settings" -}}
{{- $settings := dict }}
{{- range include "nodewright.givenSettings" . | fromJsonArray }}
  {{- $_ := set $settings .name .value }}
{{- end }}
{{- toJson $settings }}
{{- end }}
