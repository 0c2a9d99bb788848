# A shop's topology, with other kinds among it.
apiVersion: messaging.warren.dev/v1alpha1
kind: Broker
metadata: {name: main}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Exchange
metadata: {name: orders}
spec:
  brokerRef: {name: main}
  type: topic
  alternateExchange: failed
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Exchange
metadata: {name: failed}
spec:
  brokerRef: {name: main}
  type: fanout
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata: {name: billing}
spec:
  brokerRef: {name: main}
  messageTTL: 7d
  maxLength: 1000
  deadLetter: {exchange: failed}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata: {name: china}
spec:
  brokerRef: {name: main}
  name: 订单 中国
  type: classic
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata: {name: parked}
spec:
  brokerRef: {name: main}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Binding
metadata: {name: billing}
spec:
  brokerRef: {name: main}
  source: orders
  destination: billing
  routingKey: order.*.created
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Binding
metadata: {name: china}
spec:
  brokerRef: {name: main}
  source: orders
  destination: 订单 中国
  routingKey: order.cn.#
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Binding
metadata: {name: by-header}
spec:
  brokerRef: {name: main}
  source: amq.headers
  destination: billing
  arguments: {x-match: all, year: 2027}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Binding
metadata: {name: parked}
spec:
  brokerRef: {name: main}
  source: failed
  destination: parked
---
apiVersion: messaging.warren.dev/v1alpha1
kind: User
metadata: {name: shop}
spec:
  brokerRef: {name: main}
  passwordSecretRef: {name: shop-login}
  permissions:
    - {write: "^orders$", read: "^billing$"}
---
apiVersion: v1
kind: Secret
metadata: {name: shop-login}
stringData: {password: sesame}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: shop}
data: {queue: billing}
