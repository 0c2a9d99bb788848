# A week of order events, which any number of consumers can read and read again.
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata:
  name: order-events
spec:
  brokerRef: {name: main}
  type: stream
  retention: {maxAge: 7d, maxBytes: 1Gi}
