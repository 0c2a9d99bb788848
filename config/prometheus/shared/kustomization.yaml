# For each Broker with allowedNamespaces, in its own namespace, beside the parent folder.
# Set the namespace here, and the Broker's name in monitor.yaml. Add the labels that your Prometheus selects on.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: messaging
resources:
  - monitor.yaml
