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
{{- $settings := include "nodewright.settings" (dict "root" . "daemon" "coordinator") | fromJson }}
{{- if not $settings.RUNTIME_REQUIRED_TAINT }}
  {{- $taint := include "nodewright.inheritedTaint" . | default "nodewright.nvidia.com=runtime-required:NoSchedule" }}
  {{- $_ := set $settings "RUNTIME_REQUIRED_TAINT" $taint }}
{{- end }}
{{- with .Values.signatures }}{{ $_ := set $settings "REQUIRED_SIGNATURES" (toJson .) }}{{ end }}
{{- toJson $settings }}
{{- end }}

{{/* Where it listens, as a JSON object from variable to address. */}}
{{- define "nodewright.coordinatorAddresses" -}}
{{- $settings := include "nodewright.settings" (dict "root" . "daemon" "coordinator") | fromJson }}
{{- toJson (dict
      "METRICS_PORT" ($settings.METRICS_PORT | default ":8443")
      "PLAIN_METRICS_PORT" ($settings.PLAIN_METRICS_PORT | default "0")
      "PROBE_PORT" ($settings.PROBE_PORT | default ":8081")) }}
{{- end }}

{{/* The ports that it listens on, as a JSON object from name to number. "https" is the name in NVIDIA's chart. */}}
{{- define "nodewright.coordinatorPorts" -}}
{{- $addresses := include "nodewright.coordinatorAddresses" . | fromJson }}
{{- $ports := dict }}
{{- range $name, $variable := dict "https" "METRICS_PORT" "http" "PLAIN_METRICS_PORT" "probes" "PROBE_PORT" }}
  {{- with get $addresses $variable | regexFind "[0-9]+$" | atoi }}{{ $_ := set $ports $name . }}{{ end }}
{{- end }}
{{- toJson $ports }}
{{- end }}
