# The operator for chosen namespaces, here "default". List yours in the flag
# below, and give each a RoleBinding like the one in role_binding.yaml.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../crd
  - ../rbac
  - ../manager
  - role_binding.yaml
patches:
  - target: {kind: Deployment, name: warren-operator}
    patch: |-
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --namespaces=default
