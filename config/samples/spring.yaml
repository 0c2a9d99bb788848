# The built-in amq.* exchanges need no resource: a Binding names them directly.
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata:
  name: com-events
spec:
  brokerRef: {name: main}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Binding
metadata:
  name: com-events
spec:
  brokerRef: {name: main}
  source: amq.topic
  destination: com-events
  routingKey: "com.#"
