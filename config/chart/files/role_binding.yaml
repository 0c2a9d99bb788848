apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: warren-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: warren-operator}
subjects:
  - {kind: ServiceAccount, name: warren-operator, namespace: warren-system}
