# Routing by an exact key. Nothing is bound with "debug".
apiVersion: messaging.warren.dev/v1alpha1
kind: Exchange
metadata:
  name: logs
spec:
  brokerRef: {name: main}
  type: direct
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata:
  name: logs-errors
spec:
  brokerRef: {name: main}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata:
  name: logs-all
spec:
  brokerRef: {name: main}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Binding
metadata:
  name: logs-errors
spec:
  brokerRef: {name: main}
  source: logs
  destination: logs-errors
  routingKey: error
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Binding
metadata:
  name: logs-all-info
spec:
  brokerRef: {name: main}
  source: logs
  destination: logs-all
  routingKey: info
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Binding
metadata:
  name: logs-all-warning
spec:
  brokerRef: {name: main}
  source: logs
  destination: logs-all
  routingKey: warning
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Binding
metadata:
  name: logs-all-error
spec:
  brokerRef: {name: main}
  source: logs
  destination: logs-all
  routingKey: error
