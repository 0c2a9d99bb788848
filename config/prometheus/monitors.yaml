apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: warren-brokers
spec:
  namespaceSelector:
    any: true
  selector:
    matchLabels:
      app.kubernetes.io/name: warren
  podMetricsEndpoints:
    - port: metrics
      interval: 15s
      relabelings:
        - sourceLabels: [__meta_kubernetes_pod_label_messaging_warren_dev_broker]
          targetLabel: broker
        - targetLabel: job
          replacement: warren
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: warren-operator
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: warren-operator
  podMetricsEndpoints:
    - port: metrics
      interval: 15s
      relabelings:
        - targetLabel: job
          replacement: warren-operator
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: warren-shovels
spec:
  namespaceSelector:
    any: true
  selector:
    matchLabels:
      app.kubernetes.io/name: warren-shovel
  podMetricsEndpoints:
    - port: metrics
      interval: 15s
      relabelings:
        - sourceLabels: [__meta_kubernetes_pod_label_messaging_warren_dev_shovel]
          targetLabel: shovel
        - targetLabel: job
          replacement: warren-shovel
