# Three separate virtual hosts, and a user who may enter one. The Secret ems-user gets the
# credentials, with a generated password; set passwordSecretRef to supply your own.
apiVersion: messaging.warren.dev/v1alpha1
kind: VirtualHost
metadata:
  name: ems
spec:
  brokerRef: {name: main}
  name: /ems
---
apiVersion: messaging.warren.dev/v1alpha1
kind: VirtualHost
metadata:
  name: slash-order
spec:
  brokerRef: {name: main}
  name: /order
---
apiVersion: messaging.warren.dev/v1alpha1
kind: VirtualHost
metadata:
  name: order
spec:
  brokerRef: {name: main}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: User
metadata:
  name: ems
spec:
  brokerRef: {name: main}
  permissions:
    - {vhost: /ems, configure: ".*", write: ".*", read: ".*"}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata:
  name: ems-inbox
spec:
  brokerRef: {name: main}
  vhost: /ems
  name: inbox
