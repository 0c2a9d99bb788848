# Grafana's sidecar loads ConfigMaps with this label. Without it, import warren.json by hand.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: warren-system
configMapGenerator:
  - name: warren-dashboard
    files: [warren.json]
    options:
      disableNameSuffixHash: true
      labels:
        grafana_dashboard: "1"
