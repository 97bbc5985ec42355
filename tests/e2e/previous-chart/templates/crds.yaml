{{- range $group, $kinds := dict
      "nodewright" (dict "NodeWright" "nodewrights" "DeploymentPolicy" "deploymentpolicies")
      "skyhook" (dict "Skyhook" "skyhooks" "DeploymentPolicy" "deploymentpolicies") }}
{{- range $kind, $plural := $kinds }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{ $plural }}.{{ $group }}.nvidia.com
  {{- if eq $group "nodewright" }}
  annotations: {helm.sh/resource-policy: keep}
  {{- end }}
spec:
  group: {{ $group }}.nvidia.com
  scope: Cluster
  names: {kind: {{ $kind }}, plural: {{ $plural }}}
  {{- if eq $kind "Skyhook" }}
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig:
        service: {name: nodewright-webhook-service, namespace: {{ $.Release.Namespace }}, path: /convert}
  {{- end }}
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
{{- end }}
{{- end }}
