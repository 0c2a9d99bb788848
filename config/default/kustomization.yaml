# The operator for the whole cluster. Set the image named "warren" to your own.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../crd
  - ../rbac
  - ../manager
  - role_binding.yaml
