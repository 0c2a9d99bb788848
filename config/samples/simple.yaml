# One queue. Publish to the default exchange ("") with the queue's name as the routing key.
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata:
  name: hello-world
spec:
  brokerRef: {name: main}
  name: hello world
