# Whoever may view or edit a namespace may do the same with its Warren resources.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: warren-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [messaging.warren.dev]
    resources: [bindings, brokers, brokers/scale, exchanges, policies, queues, shovels, users, virtualhosts]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: warren-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [messaging.warren.dev]
    resources: [bindings, brokers, brokers/scale, exchanges, policies, queues, shovels, users, virtualhosts]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
# Lets a Service Binding controller read status.binding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: warren-service-binding
  labels:
    servicebinding.io/controller: "true"
rules:
  - apiGroups: [messaging.warren.dev]
    resources: [brokers, users]
    verbs: [get, list, watch]
