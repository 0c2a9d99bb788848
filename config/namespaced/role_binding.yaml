apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: warren-operator
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: warren-operator}
subjects:
  - {kind: ServiceAccount, name: warren-operator, namespace: warren-system}
