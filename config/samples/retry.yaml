# A payment that fails comes back after a growing delay. After five returns it is parked in payments-failed.
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata:
  name: payments
spec:
  brokerRef: {name: main}
  retry: {minDelay: 1s, maxDelay: 5m, multiplier: 2, jitter: 20%}
  deliveryLimit: 5
  deadLetter: {exchange: "", routingKey: payments-failed}
  deduplicationWindow: 10m
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata:
  name: payments-failed
spec:
  brokerRef: {name: main}
