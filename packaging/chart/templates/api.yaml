{{- /*
The CRDs and admission policies. They outlast the release: deleting a CRD deletes its objects, and
the policies are what keeps those objects valid and a node's credentials to their own node.
*/}}
{{- $paths := .Files.Glob "sources/crds/*.yaml" }}
{{- if not $paths }}
{{- fail "sources/crds is missing: the chart links to files elsewhere in its repository, so copy it with `helm package`" }}
{{- end }}
{{- range $path, $_ := $paths }}
{{- range include "nodewright.objects" (dict "root" $ "path" $path) | fromJsonArray }}
{{- $_ := merge .metadata (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
{{- if eq .kind "CustomResourceDefinition" }}
{{- /* Spelled out, so that it replaces the conversion webhook of NVIDIA's CRD. */}}
{{- $_ := set .spec "conversion" (dict "strategy" "None") }}
{{- end }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
