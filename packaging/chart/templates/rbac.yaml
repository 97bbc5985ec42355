{{- /* The namespace is left out: as part of the release, it would be deleted with it. */}}
{{- range include "nodewright.objects" (dict "root" . "path" "sources/rbac.yaml") | fromJsonArray }}
{{- if ne .kind "Namespace" }}
{{- $annotations := (($.Values.controllerManager).serviceAccount).annotations }}
{{- if and $annotations (eq .kind "ServiceAccount") (eq .metadata.name "nodewright-coordinator") }}
{{- $_ := set .metadata "annotations" $annotations }}
{{- end }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
