apiVersion: apps/v1
kind: Deployment
metadata:
  name: nodewright-controller-manager
  labels: &labels
    control-plane: controller-manager
    app.kubernetes.io/name: nodewright
    app.kubernetes.io/instance: {{ .Release.Name }}
spec:
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      containers:
      - name: manager
        image: {{ .Values.controllerManager.manager.image.repository }}
        env:
        - {name: RUNTIME_REQUIRED_TAINT, value: {{ quote .Values.controllerManager.manager.env.runtimeRequiredTaint }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: nodewright-skyhook-cleanup
  annotations: {helm.sh/hook: pre-delete}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: cleanup
        image: {{ .Values.webhook.removalImage }}
        args: [delete, "nodewrights,skyhooks", --all]
{{- if .Values.webhook.enable }}
---
# Nothing answers it, as when the operator has been scaled down.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: nodewright-validating-webhook
webhooks:
- name: validate-nodewright.nvidia.com
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  clientConfig:
    service: {name: nodewright-webhook-service, namespace: {{ .Release.Namespace }}}
  rules:
  - apiGroups: [nodewright.nvidia.com, skyhook.nvidia.com]
    apiVersions: [v1alpha1]
    resources: [nodewrights, skyhooks, deploymentpolicies]
    operations: [CREATE, UPDATE]
{{- end }}
