{{- /* Named as in NVIDIA's chart, since users' own bindings refer to them. */}}
{{- $read := list "get" "list" "watch" }}
{{- range $kind := list "NodeWright" "Skyhook" }}
{{- range $role, $verbs := dict "Viewer" $read "Editor" (concat $read (list "create" "update" "patch" "delete")) }}
{{- if get ($.Values.rbac | default dict) (printf "create%s%sRole" $kind $role) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ lower $kind }}-{{ lower $role }}-role
  labels: {{- include "nodewright.labels" $ | nindent 4 }}
rules:
- apiGroups: [{{ lower $kind }}.nvidia.com]
  resources: [{{ lower $kind }}s, deploymentpolicies]
  verbs: {{ toJson $verbs }}
- apiGroups: [{{ lower $kind }}.nvidia.com]
  resources: [{{ lower $kind }}s/status]
  verbs: [get]
- apiGroups: [nodewright.nvidia.com]
  resources: [nodeassignments]
  verbs: {{ toJson $read }}
{{- end }}
{{- end }}
{{- end }}
