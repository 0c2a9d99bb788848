# What the operator needs however it is installed. Its main role, in role.yaml,
# is bound cluster-wide by config/default and per namespace by config/namespaced.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: warren-operator
  namespace: warren-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: warren-operator-self
  namespace: warren-system
rules:
  # Leader election.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [warren-operator]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  # The operator reads its own pod to learn its image.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: warren-operator-self
  namespace: warren-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: warren-operator-self}
subjects:
  - {kind: ServiceAccount, name: warren-operator, namespace: warren-system}
---
# A Broker's allowedNamespaces selects namespaces by their labels.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: warren-operator-namespaces
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: warren-operator-namespaces
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: warren-operator-namespaces}
subjects:
  - {kind: ServiceAccount, name: warren-operator, namespace: warren-system}
