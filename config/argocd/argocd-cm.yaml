# Teaches Argo CD the health of every Warren kind. Merge it into the existing ConfigMap:
#   kubectl patch configmap argocd-cm --namespace argocd --patch-file config/argocd/argocd-cm.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.messaging.warren.dev_Broker: &health |
    local waiting = {status = "Progressing", message = "Waiting for the operator to see this generation."}
    if obj.status == nil or obj.status.observedGeneration ~= obj.metadata.generation then
      return waiting
    end
    local health = waiting
    for _, condition in ipairs(obj.status.conditions or {}) do
      if condition.status == "True" then
        if condition.type == "Stalled" then
          return {status = "Degraded", message = condition.message}
        elseif condition.type == "Reconciling" then
          return {status = "Progressing", message = condition.message}
        elseif condition.type == "Ready" then
          health = {status = "Healthy", message = condition.message}
        end
      end
    end
    return health
  resource.customizations.health.messaging.warren.dev_VirtualHost: *health
  resource.customizations.health.messaging.warren.dev_User: *health
  resource.customizations.health.messaging.warren.dev_Exchange: *health
  resource.customizations.health.messaging.warren.dev_Queue: *health
  resource.customizations.health.messaging.warren.dev_Binding: *health
  resource.customizations.health.messaging.warren.dev_Policy: *health
  resource.customizations.health.messaging.warren.dev_Shovel: *health
