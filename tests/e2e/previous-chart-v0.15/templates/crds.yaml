{{- range $kind, $plural := dict "Skyhook" "skyhooks" "DeploymentPolicy" "deploymentpolicies" }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{ $plural }}.skyhook.nvidia.com
spec:
  group: skyhook.nvidia.com
  scope: Cluster
  names: {kind: {{ $kind }}, plural: {{ $plural }}}
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig:
        service: {name: {{ $.Values.webhook.serviceName }}, namespace: {{ $.Release.Namespace }}, path: /convert}
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
{{- end }}
