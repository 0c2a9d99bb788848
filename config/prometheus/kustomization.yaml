# Needs the Prometheus operator's CRDs. Add the labels that your Prometheus selects on.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: warren-system
resources:
  - monitors.yaml
  - rules.yaml
