# Reboots every node, one at a time, and stops at the first failure.
# The image is the folder shell/, which runs the scripts in the package's configMap.
apiVersion: nodewright.nvidia.com/v1alpha1
kind: DeploymentPolicy
metadata:
  name: one-at-a-time
spec:
  default:
    budget:
      count: 1
    strategy:
      fixed:
        initialBatch: 1
        batchThreshold: 100
        failureThreshold: 1
        safetyLimit: 100
---
apiVersion: nodewright.nvidia.com/v1alpha1
kind: NodeWright
metadata:
  name: demo
spec:
  deploymentPolicy: one-at-a-time
  packages:
    greeting:
      image: registry.example.com/shell
      version: 1.0.0
      interrupt:
        type: reboot
      # The scripts sleep so that each stage can be seen.
      configMap:
        apply.sh: |
          echo "Hello from $HOSTNAME, number $SKYHOOK_NODE_ORDER in this rollout."
          sleep 2
        config.sh: |
          set -eu
          cat /proc/sys/kernel/random/boot_id >"$SKYHOOK_ROOT_DIR/greeting.boot-id"
          echo "Configured during boot $(cat "$SKYHOOK_ROOT_DIR/greeting.boot-id")."
          sleep 2
        post_interrupt.sh: |
          echo "Hello again from $HOSTNAME."
          sleep 2
        post_interrupt_check.sh: |
          set -eu
          before=$(cat "$SKYHOOK_ROOT_DIR/greeting.boot-id")
          now=$(cat /proc/sys/kernel/random/boot_id)
          if [ "$now" = "$before" ]; then
              echo "The host has not booted since it was configured." >&2
              exit 1
          fi
          echo "The host has booted since: this is boot $now."
