# As OpenShift's restricted-v2 does, this gives a pod a user and an fsGroup if it has none, and refuses one that asks for
# ids outside the range. A namespace with the label test.warren.dev/ids=any is left alone.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: assign-ids}
spec:
  matchConstraints:
    namespaceSelector:
      matchExpressions: [{key: test.warren.dev/ids, operator: NotIn, values: [any]}]
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  reinvocationPolicy: Never
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >-
          Object{spec: Object.spec{securityContext: Object.spec.securityContext{
            runAsUser: object.spec.?securityContext.?runAsUser.orValue(1000680000),
            fsGroup: object.spec.?securityContext.?fsGroup.orValue(1000680000)}}}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: assign-ids}
spec: {policyName: assign-ids}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: assign-ids}
spec:
  matchConstraints:
    namespaceSelector:
      matchExpressions: [{key: test.warren.dev/ids, operator: NotIn, values: [any]}]
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  variables:
    - name: ids
      expression: >-
        [object.spec.?securityContext.?runAsUser.orValue(0), object.spec.?securityContext.?fsGroup.orValue(0)] +
        (object.spec.containers + object.spec.?initContainers.orValue([])).map(c, c.?securityContext.?runAsUser.orValue(1000680000))
  validations:
    - expression: variables.ids.all(id, id >= 1000680000 && id < 1000690000)
      message: runAsUser and fsGroup must be in the range from 1000680000 to 1000689999
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: assign-ids}
spec: {policyName: assign-ids, validationActions: [Deny]}
