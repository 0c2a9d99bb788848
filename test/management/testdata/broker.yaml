apiVersion: messaging.warren.dev/v1alpha1
kind: Broker
metadata:
  name: main
spec:
  backup: {url: pvc://backups}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Shovel
metadata:
  name: stuck
spec:
  brokerRef: {name: absent}
  from: {queues: [orders]}
  to: {queue: archive}
