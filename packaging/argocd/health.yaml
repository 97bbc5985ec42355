# Teaches Argo CD the health of a NodeWright and of a Skyhook. It is a patch for Argo CD's ConfigMap:
#
#     kubectl patch configmap argocd-cm --namespace=argocd --type=merge --patch-file=health.yaml
#
# The script needs none of Lua's libraries, which Argo CD leaves off.
data:
  resource.customizations.health.nodewright.nvidia.com_NodeWright: &script |
    local status = obj.status or {}
    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      if condition.status == "True" then
        conditions[condition.type] = condition
      end
    end

    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "Waiting for the coordinator to see this change."}
    end
    if conditions.Stalled then
      return {status = "Degraded", message = conditions.Stalled.message}
    end

    local waiting = conditions.Waiting or {message = "Completed nodes: " .. (status.completeNodes or "0/0")}
    if status.status == "paused" or status.status == "disabled" or waiting.reason == "WaitingForApproval" then
      return {status = "Suspended", message = waiting.message}
    end
    if conditions.Ready then
      return {status = "Healthy", message = conditions.Ready.message}
    end
    return {status = "Progressing", message = waiting.message}
  resource.customizations.health.skyhook.nvidia.com_Skyhook: *script
