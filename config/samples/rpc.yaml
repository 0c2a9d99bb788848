# Requests wait here. The answer goes to the caller's reply_to: a private queue, or amq.rabbitmq.reply-to.
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata:
  name: rpc
spec:
  brokerRef: {name: main}
  type: classic
