---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: warren-operator
rules:
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - persistentvolumeclaims
  verbs:
  - delete
  - list
  - patch
  - watch
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - create
  - delete
  - list
  - patch
  - watch
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - create
  - get
  - list
  - patch
  - update
  - watch
- apiGroups:
  - ""
  resources:
  - services
  verbs:
  - create
  - get
  - list
  - patch
  - watch
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - create
  - get
  - list
  - patch
  - watch
- apiGroups:
  - apps
  resources:
  - statefulsets
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - batch
  resources:
  - cronjobs
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - create
  - delete
  - list
  - watch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - messaging.warren.dev
  resources:
  - bindings
  - brokers
  - exchanges
  - policies
  - queues
  - virtualhosts
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - messaging.warren.dev
  resources:
  - bindings/status
  - brokers/status
  - exchanges/status
  - policies/status
  - queues/status
  - shovels/status
  - users/status
  - virtualhosts/status
  verbs:
  - patch
- apiGroups:
  - messaging.warren.dev
  resources:
  - shovels
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - messaging.warren.dev
  resources:
  - users
  verbs:
  - create
  - get
  - list
  - patch
  - watch
- apiGroups:
  - messaging.warren.dev
  resources:
  - users/finalizers
  verbs:
  - update
- apiGroups:
  - policy
  resources:
  - poddisruptionbudgets
  verbs:
  - create
  - get
  - list
  - patch
  - watch
