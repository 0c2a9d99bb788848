# Consumers of one queue take turns. With a prefetch of 1, each gets work only when it is free.
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata:
  name: work
spec:
  brokerRef: {name: main}
