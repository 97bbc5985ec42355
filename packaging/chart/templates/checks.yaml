{{- if eq .Release.Namespace "default" }}
{{- fail "Install into a namespace of its own, such as with `--namespace nodewright --create-namespace`: the coordinator can read every Secret in it." }}
{{- end }}

{{- /* Every other unknown value is passed over, but that would lift a restriction in silence. */}}
{{- if (.Values.packagePolicy).enabled }}
{{- fail "packagePolicy.enabled is true, but this chart renders no package policy, and an upgrade would delete the one you have. To keep it, annotate that ValidatingAdmissionPolicy and its binding with helm.sh/resource-policy=keep. Then set packagePolicy.enabled=false." }}
{{- end }}
