apiVersion: v1
kind: Namespace
metadata:
  name: warren-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
