# Keeps kernel modules from loading, and reboots to be rid of them: control-plane nodes singly, the
# others in batches that double up to a fifth of them. Training jobs are left to finish first.
# The image is the folder module-blocklist/.
apiVersion: nodewright.nvidia.com/v1alpha1
kind: DeploymentPolicy
metadata:
  name: ramp-up
spec:
  default:
    budget:
      percent: 20
    strategy:
      exponential:
        failureThreshold: 2
  compartments:
  - name: control-plane
    selector:
      matchExpressions:
      - {key: node-role.kubernetes.io/control-plane, operator: Exists}
    budget:
      count: 1
    strategy:
      fixed:
        failureThreshold: 1
        safetyLimit: 100
---
apiVersion: nodewright.nvidia.com/v1alpha1
kind: NodeWright
metadata:
  name: module-blocklist
spec:
  deploymentPolicy: ramp-up
  additionalTolerations:
  - {key: node-role.kubernetes.io/control-plane, operator: Exists}
  podNonInterruptLabels:
    matchLabels:
      workload: training
  drainConfig:
    timeout: 15m
  packages:
    module-blocklist:
      image: registry.example.com/module-blocklist
      version: 1.0.0
      configMap:
        modules: |
          nouveau
          dccp
      interrupt:
        type: reboot
      configInterrupts:
        modules:
          type: reboot
      uninstall:
        enabled: true
