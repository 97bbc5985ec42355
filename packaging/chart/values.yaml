# docs/configuration.md explains each value, and lists those of NVIDIA's chart that have no effect.
# rules.yaml has the names that agent.settings and coordinator.settings take.

# The image that `make image` builds, in your registry. It holds both the coordinator and the agent.
image:
  repository: ""
  tag: "" # The chart's appVersion, if empty.
  digest: "" # Wins over the tag.
  pullPolicy: IfNotPresent

# A dockerconfigjson Secret in the release's namespace, for that image and for packages.
imagePullSecret: ""

agent:
  # https://host:port, for clusters whose hosts cannot reach the API server by its service IP.
  apiServer: ""
  # More of the agent's variables, such as BOOT_WAIT or HTTPS_PROXY. They win over manager.env.
  settings: {}
  # Which hosts get an agent. Linux is implied.
  nodeSelector: {}
  # How many hosts change their agent at once in an upgrade.
  maxUnavailable: 10%
  # For the pod that installs the agent. The agent itself runs outside the pod.
  resources:
    requests: {cpu: 5m, memory: 16Mi}
  # true removes the agent from each host once it is idle. "now" does not wait. Packages stay installed.
  uninstall: false

# The coordinator, and the settings that it shares with the agents, under the names in NVIDIA's chart.
controllerManager:
  replicas: 2
  podDisruptionBudget:
    minAvailable: 1
  tolerations: []
  selectors: {}
  nodeAffinity:
    matchExpressions: []
  serviceAccount:
    annotations: {}
  manager:
    # Enough for 5,000 nodes with five resources; request 96Mi for 15,000.
    # There is no limit: after an OOM kill, the restart would need as much memory.
    resources:
      requests: {cpu: 50m, memory: 64Mi}
    env:
      # If empty: the taint of the NVIDIA release that this one replaced,
      # or else nodewright.nvidia.com=runtime-required:NoSchedule.
      runtimeRequiredTaint: ""
      reapplyOnReboot: "false"
      copyDirRoot: /var/lib/skyhook
      agentLogRoot: /var/log/skyhook
      jobStageTimeout: 1h
      jobBackoffLimit: "3"
      legacyCleanupDelay: 24h
      logLevel: info
      probePort: ":8081"
      metricsPort: ":8443"
      # Serves the metrics over HTTP as well, to anyone:
      # plainMetricsPort: ":8080"
      publishLegacyMetrics: "true"

coordinator:
  # More of the coordinator's variables, such as READY_TIMEOUT. They win over manager.env.
  settings: {}

# Lets a scraper's ServiceAccount read the metrics.
metrics:
  addServiceAccountBinding: false
  serviceAccountName: prometheus
  serviceAccountNamespace: monitoring

metricsService:
  type: ClusterIP
  annotations: {}
  # By default "metrics" for metricsPort, and "metrics-http" for plainMetricsPort.
  ports: []

# For the coordinator's pods.
useHostNetwork: false

# Creates ClusterRoles that you can bind to users.
rbac:
  createNodeWrightViewerRole: false
  createNodeWrightEditorRole: false
  createSkyhookViewerRole: false
  createSkyhookEditorRole: false

# Which keys must have signed the packages of which repositories. Each item is like
# {repository: registry.example/acme, keys: [the text of cosign.pub]}.
signatures: []

# Who may add, change and remove which packages; see docs/package-policy.md.
packagePolicy:
  enabled: false
  mode: Deny # Or Warn, or Audit.
  deny: []
  allow: {}
