apiVersion: v1
kind: Service
metadata:
  name: nodewright-controller-manager-metrics-service
  labels:
    app.kubernetes.io/component: metrics
    app.kubernetes.io/created-by: nodewright
    app.kubernetes.io/part-of: nodewright
    control-plane: controller-manager
spec:
  selector:
    control-plane: controller-manager
    app.kubernetes.io/name: nodewright
    app.kubernetes.io/instance: {{ .Release.Name }}
  ports: {{ toJson .Values.metricsService.ports }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodewright-metrics-reader
rules: [{nonResourceURLs: [/metrics], verbs: [get]}]
