apiVersion: messaging.warren.dev/v1alpha1
kind: Broker
metadata: {name: main}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata: {name: typo}
spec:
  brokerRef: {name: main}
  mesageTTL: 1s
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Binding
metadata: {name: to-typo}
spec:
  brokerRef: {name: main}
  source: amq.direct
  destination: typo
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata: {name: bad-value}
spec:
  brokerRef: {name: main}
  messageTTL: soon
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata: {name: bad-rule}
spec:
  brokerRef: {name: main}
  durable: false
  type: quorum
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata: {name: bad-argument}
spec:
  brokerRef: {name: main}
  arguments: {x-max-priority: high}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata: {name: Upper_Case}
spec:
  brokerRef: {name: main}
---
apiVersion: messaging.warren.dev/v1
kind: Queue
metadata: {name: old}
spec:
  brokerRef: {name: main}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Topic
metadata: {name: unknown}
spec:
  brokerRef: {name: main}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: User
metadata: {name: bad-pattern}
spec:
  brokerRef: {name: main}
  permissions:
    - vhost: /
      read: "(orders"
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata: {name: elsewhere}
spec:
  brokerRef: {name: mian}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata: {name: homeless}
spec:
  brokerRef: {name: main}
  vhost: /nowhere
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata: {name: orders}
spec:
  brokerRef: {name: main}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata: {name: orders}
spec:
  brokerRef: {name: main}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata: {name: orders-again}
spec:
  brokerRef: {name: main}
  name: orders
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Binding
metadata: {name: to-nothing}
spec:
  brokerRef: {name: main}
  source: amq.topic
  destination: order
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Binding
metadata: {name: from-nothing}
spec:
  brokerRef: {name: main}
  source: orders
  destination: orders
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Binding
metadata: {name: bad-match}
spec:
  brokerRef: {name: main}
  source: amq.headers
  destination: orders
  arguments: {x-match: some}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Exchange
metadata: {name: dlx}
spec:
  brokerRef: {name: main}
  alternateExchange: gone
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Exchange
metadata: {name: empty}
spec:
  brokerRef: {name: main}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Exchange
metadata: {name: keyed}
spec:
  brokerRef: {name: main}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Binding
metadata: {name: keyed}
spec:
  brokerRef: {name: main}
  source: keyed
  destination: orders
  routingKey: failed
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Binding
metadata: {name: keyed-again}
spec:
  brokerRef: {name: main}
  source: keyed
  destination: orders
  routingKey: failed
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata: {name: no-dlx}
spec:
  brokerRef: {name: main}
  deadLetter: {exchange: dxl}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata: {name: unbound-dlx}
spec:
  brokerRef: {name: main}
  deadLetter: {exchange: empty}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata: {name: wrong-key}
spec:
  brokerRef: {name: main}
  deadLetter: {exchange: keyed, routingKey: faild}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata: {name: no-queue}
spec:
  brokerRef: {name: main}
  deadLetter: {exchange: "", routingKey: parked}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Exchange
metadata: {name: a}
spec:
  brokerRef: {name: main}
  alternateExchange: b
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Exchange
metadata: {name: b}
spec:
  brokerRef: {name: main}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Binding
metadata: {name: b-to-a}
spec:
  brokerRef: {name: main}
  source: b
  destination: a
  destinationType: exchange
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata: {name: ping}
spec:
  brokerRef: {name: main}
  messageTTL: 1s
  deadLetter: {exchange: "", routingKey: pong}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata: {name: pong}
spec:
  brokerRef: {name: main}
  messageTTL: 1s
  deadLetter: {exchange: "", routingKey: ping}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata: {name: itself}
spec:
  brokerRef: {name: main}
  deadLetter: {exchange: amq.direct}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Binding
metadata: {name: itself}
spec:
  brokerRef: {name: main}
  source: amq.direct
  destination: itself
  routingKey: job
---
# Retrying through a queue that waits is no mistake.
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata: {name: work}
spec:
  brokerRef: {name: main}
  deadLetter: {exchange: "", routingKey: wait}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata: {name: wait}
spec:
  brokerRef: {name: main}
  messageTTL: 5s
  deadLetter: {exchange: "", routingKey: work}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata: {name: twice}
spec:
  brokerRef: {name: main}
  maxLength: 1
  maxLength: 2
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata: {name: syntax}
spec:
  brokerRef: {name: main}
  name: [unclosed
