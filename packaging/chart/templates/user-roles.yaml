{{- /* Named as in NVIDIA's chart, since users' own bindings refer to them. They cover what the plugin needs. */}}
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
  verbs: [get{{ if eq $role "Editor" }}, patch{{ end }}]
{{- if eq $role "Editor" }}
- apiGroups: [nodewright.nvidia.com]
  resources: [nodeassignments]
  verbs: [patch]
{{- end }}
{{- /* A resource may be waiting for one of the other kind. */}}
- apiGroups: [nodewright.nvidia.com]
  resources: [nodewrights, deploymentpolicies, maintenancepolicies, nodeassignments]
  verbs: {{ toJson $read }}
- apiGroups: [skyhook.nvidia.com]
  resources: [skyhooks, deploymentpolicies]
  verbs: {{ toJson $read }}
- apiGroups: [""]
  resources: [nodes]
  verbs: {{ toJson $read }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [nodewright-coordinator]
  verbs: {{ toJson $read }}
---
{{- /* Across the cluster, these two would show every workload's environment. */}}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ lower $kind }}-{{ lower $role }}-role
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "nodewright.labels" $ | nindent 4 }}
rules:
- apiGroups: [apps]
  resources: [controllerrevisions, deployments]
  verbs: [get, list]
{{- end }}
{{- end }}
{{- end }}
