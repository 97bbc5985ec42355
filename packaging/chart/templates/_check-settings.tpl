{{/*
The checks of the daemons' variables. Each takes the root context and the rules, and prints a line for
each fault.
*/}}

{{- define "nodewright.checkSettings" -}}
{{- range $daemon, $other := dict "agent" "coordinator" "coordinator" "agent" }}
  {{- $known := get $.rules $daemon }}
  {{- range $given := include "nodewright.givenSettings" (dict "root" $.root "daemon" $daemon) | fromJsonArray }}
    {{- if hasKey $known .name }}
      {{- /* To a daemon, an empty variable is one that is not set. */}}
      {{- with and .value (include "nodewright.unmet" (dict "rules" $.rules "rule" (get $known .name) "text" .value)) }}
        {{- /* A proxy's URL may hold a password, and Helm's errors end up in logs. */}}
{{ $given.source }} is {{ regexReplaceAll "(?s).*@" $given.value "...@" | quote }}, but must {{ . }}
      {{- end }}
    {{- else if has .name (list "NODE_NAME" "NAMESPACE" "KUBECONFIG") }}
{{ .source }} cannot be set: the chart provides it
    {{- else if eq .name "REQUIRED_SIGNATURES" }}
{{ .source }} cannot be set: the chart makes it from the value signatures
    {{- else if hasKey (get $.rules $other) .name }}
{{ .source }} is no setting of the {{ $daemon }}; it belongs under {{ $other }}.settings
    {{- else }}
{{ .source }} is no setting of the {{ $daemon }}, which has {{ keys $known | sortAlpha | join ", " }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "nodewright.checkAgreement" -}}
{{- $agent := include "nodewright.settings" (dict "root" .root "daemon" "agent") | fromJson }}
{{- $coordinator := include "nodewright.settings" (dict "root" .root "daemon" "coordinator") | fromJson }}

{{- $ofAgent := $agent.REAPPLY_ON_REBOOT | default "false" }}
{{- $ofCoordinator := $coordinator.REAPPLY_ON_REBOOT | default "false" }}
{{- if ne (lower $ofAgent) (lower $ofCoordinator) }}
REAPPLY_ON_REBOOT is {{ quote $ofAgent }} for the agent and {{ quote $ofCoordinator }} for the coordinator, but must be the same; controllerManager.manager.env.reapplyOnReboot sets both
{{- end }}

{{- range include "nodewright.givenSettings" (dict "root" .root "daemon" "coordinator") | fromJsonArray }}
  {{- if and (eq .source "agent.settings.IMAGE_PULL_SECRET") (ne .value $coordinator.IMAGE_PULL_SECRET) }}
{{ .source }} is {{ quote .value }}, but coordinator.settings.IMAGE_PULL_SECRET is {{ quote $coordinator.IMAGE_PULL_SECRET }}; set only one
  {{- end }}
{{- end }}

{{- $given := include "nodewright.givenSettings" (dict "root" .root "daemon" "agent") | fromJsonArray }}
{{- range $name, $key := dict "API_SERVER" "apiServer" "UNINSTALL" "uninstall" }}
  {{- range $given }}
    {{- if and (eq .name $name) .value (ne .value (get $agent $name)) }}
{{ .source }} is {{ quote .value }}, but agent.{{ $key }} is {{ get $agent $name | quote }}; set only one
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}

{{/* A coordinator that cannot listen stops, and one whose probes the kubelet cannot reach is killed. */}}
{{- define "nodewright.checkAddresses" -}}
{{- $onHost := .root.Values.useHostNetwork }}
{{- $sources := dict }}
{{- range include "nodewright.givenSettings" (dict "root" .root "daemon" "coordinator") | fromJsonArray }}
  {{- $_ := set $sources .name .source }}
{{- end }}

{{- $users := dict }}
{{- range $name, $address := include "nodewright.coordinatorAddresses" .root | fromJson }}
  {{- $source := get $sources $name | default $name }}
  {{- $port := regexFind ":[0-9]+$" $address }}
  {{- $host := trimSuffix $port $address }}
  {{- $everywhere := has $host (list "" "0.0.0.0" "[::]") }}
  {{- $loopback := regexMatch `^(localhost|127\..*|\[::1\])$` $host }}
  {{- if not $port }}
  {{- else if hasKey $users $port }}
{{ get $users $port }} and {{ $source }} must differ, but both have the port {{ trimPrefix ":" $port }}
  {{- else if and (eq $name "PROBE_PORT") (not $everywhere) (or $loopback (not $onHost)) }}
{{ $source }} is {{ quote $address }}, but the kubelet probes the pod's own address; write {{ quote $port }}
  {{- else if not (or $everywhere $loopback $onHost) }}
{{ $source }} is {{ quote $address }}, but a pod's address is not known beforehand; write {{ quote $port }}
  {{- else if and $onHost (lt (trimPrefix ":" $port | atoi) 1024) }}
{{ $source }} is {{ quote $address }}, but with useHostNetwork a port below 1024 needs root, which the coordinator is not
  {{- end }}
  {{- $_ := set $users $port $source }}
{{- end }}
{{- end }}
