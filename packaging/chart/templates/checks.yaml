{{- /* Refuses what would stop a daemon, be ignored, or be refused by the API server. All faults are told at once. */}}
{{- if eq .Release.Namespace "default" }}
{{- fail "Install into a namespace of its own, such as with `--namespace nodewright --create-namespace`: the coordinator can read every Secret in it." }}
{{- end }}

{{- $context := dict "root" . "rules" (include "nodewright.rules" . | fromJson) }}
{{- $lines := "" }}
{{- range list "checkSettings" "checkAgreement" "checkAddresses" "checkSignatures" "checkObjects" }}
  {{- $lines = print $lines (include (print "nodewright." .) $context) }}
{{- end }}
{{- with splitList "\n" $lines | compact | uniq }}
  {{- fail (printf "These values are wrong:\n- %s" (join "\n- " .)) }}
{{- end }}
