# The Broker that every other sample names. An empty spec gives one member with a 10Gi volume.
apiVersion: messaging.warren.dev/v1alpha1
kind: Broker
metadata:
  name: main
spec: {}
