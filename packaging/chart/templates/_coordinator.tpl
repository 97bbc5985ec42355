{{/*
The runtime-required taint of the operator that this release took over from, if any. Node templates and
tolerations name its key, and the default differs between the versions of NVIDIA's chart. The first upgrade
reads it from that operator's Deployment, and later ones from an annotation of ours.
*/}}
{{- define "nodewright.inheritedTaint" -}}
{{- $taint := "" }}
{{- range (lookup "apps/v1" "Deployment" .Release.Namespace "").items }}
  {{- if eq .metadata.name "nodewright-coordinator" }}
    {{- $taint = dig "annotations" "nodewright.nvidia.com/inherited-taint" $taint .metadata }}
  {{- else if eq (dig "labels" "control-plane" "" .metadata) "controller-manager" }}
    {{- range .spec.template.spec.containers }}
      {{- range .env }}
        {{- if and (eq .name "RUNTIME_REQUIRED_TAINT") .value }}{{ $taint = .value }}{{ end }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- $taint }}
{{- end }}

{{/* The coordinator's variables, as a JSON object of strings. */}}
{{- define "nodewright.coordinatorSettings" -}}
{{- $variables := dict
      "runtimeRequiredTaint" "RUNTIME_REQUIRED_TAINT"
      "legacyCleanupDelay" "LEGACY_CLEANUP_DELAY"
      "metricsPort" "METRICS_PORT"
      "plainMetricsPort" "PLAIN_METRICS_PORT"
      "probePort" "PROBE_PORT"
      "publishLegacyMetrics" "PUBLISH_LEGACY_METRICS" }}
{{- $settings := include "nodewright.settings" (dict "root" . "variables" $variables "overrides" (.Values.coordinator).settings) | fromJson }}
{{- if not $settings.RUNTIME_REQUIRED_TAINT }}
  {{- $taint := include "nodewright.inheritedTaint" . | default "nodewright.nvidia.com=runtime-required:NoSchedule" }}
  {{- $_ := set $settings "RUNTIME_REQUIRED_TAINT" $taint }}
{{- end }}
{{- toJson $settings }}
{{- end }}

{{/* The ports that it listens on, as a JSON object from name to number. "https" is the name in NVIDIA's chart. */}}
{{- define "nodewright.coordinatorPorts" -}}
{{- $settings := include "nodewright.coordinatorSettings" . | fromJson }}
{{- $ports := dict }}
{{- range $name, $address := dict
      "https" ($settings.METRICS_PORT | default ":8443")
      "http" ($settings.PLAIN_METRICS_PORT | default "0")
      "probes" ($settings.PROBE_PORT | default ":8081") }}
  {{- with regexFind "[0-9]+$" $address | atoi }}
    {{- if has . (values $ports) }}{{ fail (printf "metricsPort, plainMetricsPort and probePort must differ, but two are %d" .) }}{{ end }}
    {{- $_ := set $ports $name . }}
  {{- end }}
{{- end }}
{{- toJson $ports }}
{{- end }}
