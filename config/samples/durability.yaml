# Of these two queues, only the first keeps its messages through a restart of the broker.
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata:
  name: ledger
spec:
  brokerRef: {name: main}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata:
  name: scratch
spec:
  brokerRef: {name: main}
  durable: false
