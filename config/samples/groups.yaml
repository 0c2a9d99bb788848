# Any number of workers share this queue, yet each customer's shipments are handled one at a time, in order.
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata:
  name: shipments
spec:
  brokerRef: {name: main}
  groupBy: header:customer
