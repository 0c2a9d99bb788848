# Every bound queue gets a copy. Clients may bind private queues of their own as well.
apiVersion: messaging.warren.dev/v1alpha1
kind: Exchange
metadata:
  name: news
spec:
  brokerRef: {name: main}
  type: fanout
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Queue
metadata:
  name: news-archive
spec:
  brokerRef: {name: main}
---
apiVersion: messaging.warren.dev/v1alpha1
kind: Binding
metadata:
  name: news-archive
spec:
  brokerRef: {name: main}
  source: news
  destination: news-archive
