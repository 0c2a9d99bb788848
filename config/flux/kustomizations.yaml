# Flux reads Warren's conditions as they are, so `wait` needs no health expressions.
# Both paths are in your own repository: see docs/gitops.md.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: warren-operator
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./infrastructure/warren # holds dist/install.yaml
  interval: 1h
  # Pruning a CRD would delete every resource of its kind.
  prune: false
  wait: true
  timeout: 5m
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: shop-messaging
  namespace: flux-system
spec:
  dependsOn:
    - name: warren-operator
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./apps/shop/messaging # holds a Broker and its topology, in any order
  targetNamespace: shop
  interval: 10m
  # Safe by default: a pruned Queue that holds messages stays on the broker.
  prune: true
  wait: true
  timeout: 5m
