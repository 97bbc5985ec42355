{{- /* Nothing answers them, as when the operator has been scaled down. */}}
{{- range $type := ternary (list "Validating" "Mutating") list .Values.webhook.enable }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $type }}WebhookConfiguration
metadata:
  name: skyhook-operator-{{ lower $type }}-webhook
webhooks:
- name: {{ lower $type }}-skyhook.nvidia.com
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  clientConfig:
    service: {name: {{ $.Values.webhook.serviceName }}, namespace: {{ $.Release.Namespace }}}
  rules:
  - apiGroups: [skyhook.nvidia.com]
    apiVersions: [v1alpha1]
    resources: [skyhooks, deploymentpolicies]
    operations: [CREATE, UPDATE]
{{- end }}
