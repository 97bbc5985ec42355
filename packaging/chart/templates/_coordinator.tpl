{{/* The coordinator's variables, as a JSON object of strings. */}}
{{- define "nodewright.coordinatorSettings" -}}
{{- $variables := dict
      "runtimeRequiredTaint" "RUNTIME_REQUIRED_TAINT"
      "legacyCleanupDelay" "LEGACY_CLEANUP_DELAY"
      "metricsPort" "METRICS_PORT"
      "plainMetricsPort" "PLAIN_METRICS_PORT"
      "probePort" "PROBE_PORT"
      "publishLegacyMetrics" "PUBLISH_LEGACY_METRICS" }}
{{- include "nodewright.settings" (dict "root" . "variables" $variables "overrides" (.Values.coordinator).settings) }}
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
