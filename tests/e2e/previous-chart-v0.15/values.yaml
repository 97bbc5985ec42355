# The keys of NVIDIA's chart at that version, where ours has them too or they differ from later ones.
controllerManager:
  replicas: 2
  podDisruptionBudget: {minAvailable: 1}
  tolerations: []
  selectors: {}
  nodeAffinity: {matchExpressions: []}
  serviceAccount: {annotations: {}}
  kubeRbacProxy:
    image: {repository: previous.example/proxy}
  manager:
    image: {repository: previous.example/operator, tag: v0.15.0}
    env:
      agentLogRoot: /var/log/skyhook
      copyDirRoot: /var/lib/skyhook
      leaderElection: "true"
      logLevel: info
      metricsPort: ":8080"
      probePort: ":8081"
      reapplyOnReboot: "false"
      runtimeRequiredTaint: skyhook.nvidia.com=runtime-required:NoSchedule
imagePullSecret: ""
metricsService:
  type: ClusterIP
  annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
  ports:
  - {name: metrics, port: 8443, targetPort: 8443}
  - {name: metrics-http, port: 8080, targetPort: 8080}
rbac: {createSkyhookViewerRole: false, createSkyhookEditorRole: false}
useHostNetwork: false
webhook: {enable: true, serviceName: skyhook-operator-webhook-service, removalImage: previous.example/kubectl}
