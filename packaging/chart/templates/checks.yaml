{{- if eq .Release.Namespace "default" }}
{{- fail "Install into a namespace of its own, such as with `--namespace nodewright --create-namespace`: the coordinator can read every Secret in it." }}
{{- end }}
