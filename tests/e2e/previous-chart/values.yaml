# The keys of NVIDIA's chart.
controllerManager:
  replicas: 2
  podDisruptionBudget: {minAvailable: 1}
  tolerations: []
  selectors: {}
  nodeAffinity: {matchExpressions: []}
  serviceAccount: {annotations: {}}
  manager:
    containerSecurityContext: {readOnlyRootFilesystem: false}
    image: {repository: previous.example/operator, tag: v0.20.0, digest: ""}
    agent: {repository: previous.example/agent, tag: v7.0.0, digest: ""}
    env:
      agentLogRoot: /var/log/skyhook
      copyDirRoot: /var/lib/skyhook
      jobBackoffLimit: "3"
      jobStageTimeout: 1h
      jobTtlFailed: 24h
      jobTtlSucceeded: 1h
      leaderElection: "true"
      legacyCleanupDelay: 24h
      logLevel: info
      memoryLimitFraction: "0.9"
      metricsPort: ":8443"
      pauseImage: previous.example/pause:3.10
      pprofPort: ""
      probePort: ":8081"
      publishLegacyMetrics: "true"
      reapplyOnReboot: "false"
      runtimeRequiredTaint: nodewright.nvidia.com=runtime-required:NoSchedule
cleanup: {enabled: true, jobTimeoutSeconds: 120}
estimatedNodeCount: 1
estimatedPackageCount: 1
fullnameOverride: ""
imagePullSecret: ""
kubernetesClusterDomain: cluster.local
limitRange:
  default: {cpu: 500m, memory: 512Mi}
  defaultRequest: {cpu: 250m, memory: 256Mi}
metrics: {addServiceAccountBinding: false, serviceAccountName: prometheus, serviceAccountNamespace: monitoring}
metricsService:
  type: ClusterIP
  annotations: {}
  ports: [{name: metrics, port: 8443, targetPort: 8443, protocol: TCP}]
nameOverride: ""
packagePolicy: {enabled: false}
rbac: {createSkyhookViewerRole: false, createSkyhookEditorRole: false}
selectorMigration: {enabled: true}
useHostNetwork: false
webhook: {enable: true, secretName: webhook-cert, removalImage: previous.example/kubectl}
webhookService: {type: ClusterIP}
