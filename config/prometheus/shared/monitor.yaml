# With no permissions, this login can reach no message.
apiVersion: messaging.warren.dev/v1alpha1
kind: User
metadata:
  name: warren-prometheus
spec:
  brokerRef: {name: shared}
  tags: [monitoring]
---
# It selects pods in its own namespace only, so that no tenant's pod can ask for the password.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: warren-tenants
spec:
  selector:
    matchLabels:
      messaging.warren.dev/broker: shared
  podMetricsEndpoints:
    - port: metrics
      interval: 15s
      basicAuth:
        username: {name: warren-prometheus-user, key: username}
        password: {name: warren-prometheus-user, key: password}
      relabelings:
        - sourceLabels: [__meta_kubernetes_pod_label_messaging_warren_dev_broker]
          targetLabel: broker
        - targetLabel: job
          replacement: warren-tenants
      # The PodMonitor warren-brokers has the series that name nobody.
      metricRelabelings:
        - sourceLabels: [vhost, name]
          regex: ";"
          action: drop
