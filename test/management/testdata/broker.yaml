apiVersion: messaging.warren.dev/v1alpha1
kind: Broker
metadata:
  name: main
spec: {}
