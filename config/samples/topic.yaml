# Routing by pattern, on keys such as cat.white.A: "*" is one word, and "#" is any number.
apiVersion: messaging.warren.dev/v1alpha1
kind: Exchange
metadata:
  name: animals
spec:
  brokerRef: {name: main}
  type: topic
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata:
  name: animals-all
spec:
  brokerRef: {name: main}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Binding
metadata:
  name: animals-all
spec:
  brokerRef: {name: main}
  source: animals
  destination: animals-all
  routingKey: "#"
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata:
  name: animals-cats
spec:
  brokerRef: {name: main}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Binding
metadata:
  name: animals-cats
spec:
  brokerRef: {name: main}
  source: animals
  destination: animals-cats
  routingKey: "cat.#"
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata:
  name: animals-white
spec:
  brokerRef: {name: main}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Binding
metadata:
  name: animals-white
spec:
  brokerRef: {name: main}
  source: animals
  destination: animals-white
  routingKey: "#.white.#"
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata:
  name: animals-grade-b
spec:
  brokerRef: {name: main}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Binding
metadata:
  name: animals-grade-b
spec:
  brokerRef: {name: main}
  source: animals
  destination: animals-grade-b
  routingKey: "#.B"
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata:
  name: animals-cats-a
spec:
  brokerRef: {name: main}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Binding
metadata:
  name: animals-cats-a
spec:
  brokerRef: {name: main}
  source: animals
  destination: animals-cats-a
  routingKey: "cat.*.A"
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata:
  name: animals-cats-deep-a
spec:
  brokerRef: {name: main}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Binding
metadata:
  name: animals-cats-deep-a
spec:
  brokerRef: {name: main}
  source: animals
  destination: animals-cats-deep-a
  routingKey: "cat.#.A"
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata:
  name: animals-white-cat-c
spec:
  brokerRef: {name: main}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Binding
metadata:
  name: animals-white-cat-c
spec:
  brokerRef: {name: main}
  source: animals
  destination: animals-white-cat-c
  routingKey: "cat.white.C"
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Exchange
metadata:
  name: users
spec:
  brokerRef: {name: main}
  type: topic
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata:
  name: users-one-word
spec:
  brokerRef: {name: main}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Binding
metadata:
  name: users-one-word
spec:
  brokerRef: {name: main}
  source: users
  destination: users-one-word
  routingKey: "user.*"
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata:
  name: users-any-words
spec:
  brokerRef: {name: main}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Binding
metadata:
  name: users-any-words
spec:
  brokerRef: {name: main}
  source: users
  destination: users-any-words
  routingKey: "user.#"
