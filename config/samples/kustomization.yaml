apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - broker.yaml
  - simple.yaml
  - work-queue.yaml
  - durability.yaml
  - fanout.yaml
  - direct.yaml
  - topic.yaml
  - headers.yaml
  - rpc.yaml
  - spring.yaml
  - accounts.yaml
  - retry.yaml
  - delayed.yaml
  - stream.yaml
  - policy.yaml
