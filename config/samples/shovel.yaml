# Empties a queue of a RabbitMQ into the one of the same name. It is not in the kustomization, since it needs that broker's address:
#   kubectl create secret generic old-rabbit --from-literal uri=amqps://mover:secret@rabbit.example.com
apiVersion: messaging.warren.dev/v1alpha1
kind: Shovel
metadata:
  name: from-old-rabbit
spec:
  brokerRef: {name: main}
  from:
    uriSecretRef: {name: old-rabbit}
    queues: [invoices]
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata:
  name: invoices
spec:
  brokerRef: {name: main}
