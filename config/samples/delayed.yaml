# Each message is held for the milliseconds in its x-delay header, then routed.
apiVersion: messaging.warren.dev/v1alpha1
kind: Exchange
metadata:
  name: reminders
spec:
  brokerRef: {name: main}
  type: fanout
  delayed: true
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata:
  name: reminders
spec:
  brokerRef: {name: main}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Binding
metadata:
  name: reminders
spec:
  brokerRef: {name: main}
  source: reminders
  destination: reminders
