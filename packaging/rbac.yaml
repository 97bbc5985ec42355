# The namespace, the two identities, and the least that each needs.
apiVersion: v1
kind: Namespace
metadata:
  name: nodewright
  # The agent's pod is privileged, and belongs on every node whatever OpenShift's default node selector says.
  labels:
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/audit: privileged
    pod-security.kubernetes.io/warn: privileged
  annotations:
    openshift.io/node-selector: ""
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nodewright-coordinator
  namespace: nodewright
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodewright-coordinator
rules:
# Resources are patched for their finalizers.
- apiGroups: [nodewright.nvidia.com]
  resources: [nodewrights]
  verbs: [get, list, watch, patch]
- apiGroups: [skyhook.nvidia.com]
  resources: [skyhooks]
  verbs: [get, list, watch, patch]
- apiGroups: [nodewright.nvidia.com]
  resources: [nodewrights/status]
  verbs: [update]
- apiGroups: [skyhook.nvidia.com]
  resources: [skyhooks/status]
  verbs: [update]
- apiGroups: [nodewright.nvidia.com, skyhook.nvidia.com]
  resources: [deploymentpolicies]
  verbs: [list, watch]
- apiGroups: [nodewright.nvidia.com]
  resources: [maintenancepolicies]
  verbs: [list, watch]
- apiGroups: [nodewright.nvidia.com]
  resources: [maintenancepolicies/status]
  verbs: [update]
- apiGroups: [nodewright.nvidia.com]
  resources: [nodeassignments]
  verbs: [list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list, watch, patch]
- apiGroups: [""]
  resources: [nodes/status]
  verbs: [patch]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
# Scrapers' tokens are checked with the API server.
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
# A take-over waits for the previous operator's Lease, webhooks and stage pods to go.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [3c22c1ae.nvidia.com]
  verbs: [list, watch]
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nodewright-coordinator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nodewright-coordinator}
subjects:
- {kind: ServiceAccount, name: nodewright-coordinator, namespace: nodewright}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nodewright-coordinator
  namespace: nodewright
rules:
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, patch, update]
# It seals the values that packages name to the nodes that run them. A take-over also reads the configuration that
# the previous operator last applied.
- apiGroups: [""]
  resources: [configmaps, secrets]
  verbs: [list, watch]
# The ledger of the limits. A rule cannot name the object that is to be created.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [create]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [nodewright-permits]
  verbs: [update]
# A take-over deletes that operator's stage pods once nothing runs in them.
- apiGroups: [""]
  resources: [pods]
  verbs: [delete]
# Version 0.1.0 left a Role that lets every agent read those values.
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles]
  resourceNames: [nodewright-agent-values]
  verbs: [list, watch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nodewright-coordinator
  namespace: nodewright
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nodewright-coordinator}
subjects:
- {kind: ServiceAccount, name: nodewright-coordinator, namespace: nodewright}
---
# For scrapers to be bound to.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodewright-metrics-reader
rules:
- nonResourceURLs: [/metrics]
  verbs: [get]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nodewright-agent
  namespace: nodewright
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodewright-agent
rules:
- apiGroups: [nodewright.nvidia.com]
  resources: [nodeassignments]
  verbs: [get, list, watch]
- apiGroups: [nodewright.nvidia.com]
  resources: [nodeassignments/status]
  verbs: [patch]
# Pause and disable are read afresh before a drain or an interrupt: the coordinator may be down.
- apiGroups: [nodewright.nvidia.com]
  resources: [nodewrights]
  verbs: [get]
- apiGroups: [skyhook.nvidia.com]
  resources: [skyhooks]
  verbs: [get]
# Cordon and drain. An agent watches its own Node while that is cordoned for it.
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list, watch, patch]
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch, delete]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
# A reboot waits for the drained pods' volumes, and the uncordon for the node's devices.
- apiGroups: [storage.k8s.io]
  resources: [volumeattachments]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [persistentvolumes]
  verbs: [list, watch]
- apiGroups: [resource.k8s.io]
  resources: [resourceslices]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nodewright-agent
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nodewright-agent}
subjects:
- {kind: ServiceAccount, name: nodewright-agent, namespace: nodewright}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nodewright-agent
  namespace: nodewright
rules:
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [get]
# Each agent renews its own token. Admission holds it to its own Node.
- apiGroups: [""]
  resources: [serviceaccounts/token]
  resourceNames: [nodewright-agent]
  verbs: [create]
# OpenShift admits the DaemonSet's pod only under this constraint. The account can create no pod itself.
- apiGroups: [security.openshift.io]
  resources: [securitycontextconstraints]
  resourceNames: [privileged]
  verbs: [use]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nodewright-agent
  namespace: nodewright
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nodewright-agent}
subjects:
- {kind: ServiceAccount, name: nodewright-agent, namespace: nodewright}
---
# For the accounts nodewright-host-NODE, which administrators make for hosts with no DaemonSet. Admission holds each
# to a token for its own Node.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nodewright-host
  namespace: nodewright
rules:
- apiGroups: [""]
  resources: [serviceaccounts/token]
  resourceNames: [nodewright-agent]
  verbs: [create]
---
# Steps are told the address of the API's Service, as a pod would be. The agent goes to the addresses behind it
# while kube-proxy is down.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nodewright-agent
  namespace: default
rules:
- apiGroups: [""]
  resources: [services]
  resourceNames: [kubernetes]
  verbs: [get]
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  resourceNames: [kubernetes]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nodewright-agent
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nodewright-agent}
subjects:
- {kind: ServiceAccount, name: nodewright-agent, namespace: nodewright}
