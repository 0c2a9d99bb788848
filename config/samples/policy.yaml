# Celery declares its own queues. This bounds them, and parks the tasks that keep failing in failed-tasks.
apiVersion: messaging.warren.dev/v1alpha1
kind: Policy
metadata:
  name: celery
spec:
  brokerRef: {name: main}
  pattern: ^celery$
  maxBytes: 1Gi
  deliveryLimit: 20
  deadLetter: {exchange: "", routingKey: failed-tasks}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata:
  name: failed-tasks
spec:
  brokerRef: {name: main}
