apiVersion: rabbitmq.com/v1beta1
kind: Vhost
metadata: {name: shop, namespace: apps}
spec:
  name: shop
  defaultQueueType: quorum
  deletionPolicy: retain
  rabbitmqClusterReference: {name: rabbit}
---
apiVersion: rabbitmq.com/v1beta1
kind: Exchange
metadata: {name: events, namespace: apps}
spec:
  name: events
  vhost: shop
  rabbitmqClusterReference: {name: rabbit}
---
apiVersion: rabbitmq.com/v1beta1
kind: Queue
metadata:
  name: orders-queue
  namespace: apps
  labels: {team: shop}
spec:
  name: orders
  vhost: shop
  durable: true
  deleteIfEmpty: true
  rabbitmqClusterReference: {name: rabbit}
---
apiVersion: rabbitmq.com/v1beta1
kind: Queue
metadata: {name: scratch, namespace: apps}
spec:
  name: scratch
  rabbitmqClusterReference: {name: rabbit}
---
apiVersion: rabbitmq.com/v1beta1
kind: Policy
metadata: {name: bounded, namespace: apps}
spec:
  name: bounded
  pattern: ^scratch$
  applyTo: queues
  definition: {max-length: 100}
  rabbitmqClusterReference: {name: rabbit}
---
apiVersion: rabbitmq.com/v1beta1
kind: Binding
metadata: {name: orders, namespace: apps}
spec:
  vhost: shop
  source: events
  destination: orders
  destinationType: queue
  routingKey: created
  rabbitmqClusterReference: {name: rabbit}
---
apiVersion: rabbitmq.com/v1beta1
kind: Permission
metadata: {name: app, namespace: apps}
spec:
  vhost: shop
  userReference: {name: app}
  permissions: {write: ^events$, read: ^orders$}
  rabbitmqClusterReference: {name: rabbit}
---
apiVersion: rabbitmq.com/v1beta1
kind: User
metadata: {name: app, namespace: apps}
spec:
  importCredentialsSecret: {name: app-login}
  rabbitmqClusterReference: {name: rabbit}
---
apiVersion: v1
kind: Secret
metadata: {name: app-login, namespace: apps}
data: {username: c2hvcC1hcHA=, password: c2VzYW1l}
---
apiVersion: rabbitmq.com/v1beta1
kind: Shovel
metadata: {name: archive, namespace: apps}
spec:
  name: archive
  rabbitmqClusterReference: {name: rabbit}
