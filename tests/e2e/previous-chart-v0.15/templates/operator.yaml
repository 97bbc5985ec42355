{{- $labels := dict "control-plane" "controller-manager" "app.kubernetes.io/name" .Chart.Name "app.kubernetes.io/instance" .Release.Name }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-skyhook-operator-controller-manager
  labels: {{ toJson $labels }}
spec:
  replicas: {{ .Values.controllerManager.replicas }}
  selector: {matchLabels: {{ toJson $labels }}}
  template:
    metadata:
      labels: {{ toJson $labels }}
    spec:
      containers:
      - name: manager
        image: {{ .Values.controllerManager.manager.image.repository }}
        env:
        - {name: RUNTIME_REQUIRED_TAINT, value: {{ quote .Values.controllerManager.manager.env.runtimeRequiredTaint }}}
      - {name: kube-rbac-proxy, image: {{ .Values.controllerManager.kubeRbacProxy.image.repository }}}
---
apiVersion: v1
kind: Service
metadata:
  name: skyhook-operator-controller-manager-metrics-service
  annotations: {{ toJson .Values.metricsService.annotations }}
spec:
  selector: {{ toJson $labels }}
  ports: {{ toJson .Values.metricsService.ports }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-skyhook-operator-skyhook-cleanup
  annotations: {helm.sh/hook: pre-delete}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
      - {name: cleanup, image: {{ .Values.webhook.removalImage }}, args: [delete, skyhooks, --all]}
