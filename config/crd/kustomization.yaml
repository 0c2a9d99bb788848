apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- bases/messaging.warren.dev_brokers.yaml
- bases/messaging.warren.dev_bindings.yaml
- bases/messaging.warren.dev_exchanges.yaml
- bases/messaging.warren.dev_queues.yaml
- bases/messaging.warren.dev_users.yaml
- bases/messaging.warren.dev_virtualhosts.yaml
- bases/messaging.warren.dev_policies.yaml
- bases/messaging.warren.dev_shovels.yaml
# Deleting a CRD deletes every object of its kind, so GitOps tools must not prune these.
commonAnnotations:
  argocd.argoproj.io/sync-options: Prune=false,Delete=false
  kustomize.toolkit.fluxcd.io/prune: disabled
