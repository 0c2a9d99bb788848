# Routing by headers: one queue needs both to match, the other either.
apiVersion: messaging.warren.dev/v1alpha1
kind: Exchange
metadata:
  name: reports
spec:
  brokerRef: {name: main}
  type: headers
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata:
  name: reports-all
spec:
  brokerRef: {name: main}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Binding
metadata:
  name: reports-all
spec:
  brokerRef: {name: main}
  source: reports
  destination: reports-all
  arguments: {x-match: all, format: pdf, year: 2026}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata:
  name: reports-any
spec:
  brokerRef: {name: main}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Binding
metadata:
  name: reports-any
spec:
  brokerRef: {name: main}
  source: reports
  destination: reports-any
  arguments: {x-match: any, format: pdf, year: 2026}
