# Reboots each node whose package manager asks for it, as kured does. A MaintenancePolicy's windows and limits apply.
# The image is the folder reboot-required/.
apiVersion: nodewright.nvidia.com/v1alpha1
kind: NodeWright
metadata:
  name: reboot-required
spec:
  # Later than other resources, whose reboots may make this one needless.
  priority: 1000
  interruptionBudget:
    count: 1
  additionalTolerations:
  - {key: node-role.kubernetes.io/control-plane, operator: Exists}
  - {key: nvidia.com/gpu, operator: Exists}
  packages:
    reboot-required:
      image: registry.example.com/reboot-required
      version: 1.0.0
      interrupt:
        type: reboot
      stageTimeout: 5m
      verify:
        beforeWork: true
        interval: 1h
        onDrift: Repair
