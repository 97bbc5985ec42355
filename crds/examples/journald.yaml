# Sets the journal's limits and restarts journald, on a quarter of the nodes at a time.
# The image is the folder journald/: defaults come from its root_dir, overrides from the configMap.
apiVersion: nodewright.nvidia.com/v1alpha1
kind: NodeWright
metadata:
  name: journald
spec:
  interruptionBudget:
    percent: 25
  packages:
    journald:
      image: registry.example.com/journald
      version: 1.0.0
      configMap:
        journald.conf: |
          [Journal]
          SystemMaxUse=4G
          MaxRetentionSec=2week
      interrupt:
        type: service
        services: [systemd-journald]
      configInterrupts:
        journald.conf:
          type: service
          services: [systemd-journald]
      uninstall:
        enabled: true
