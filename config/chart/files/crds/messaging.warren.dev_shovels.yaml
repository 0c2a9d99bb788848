---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: shovels.messaging.warren.dev
spec:
  group: messaging.warren.dev
  names:
    categories:
    - warren
    kind: Shovel
    listKind: ShovelList
    plural: shovels
    shortNames:
    - wshovel
    singular: shovel
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.brokerRef.name
      name: Broker
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .status.moved
      name: Moved
      type: integer
    - jsonPath: .status.left
      name: Left
      type: integer
    - jsonPath: .status.rate
      name: Rate
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Shovel moves messages between a Broker and any AMQP 0-9-1 broker,
          from a Deployment in its own namespace.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: ShovelSpec describes a shovel.
            properties:
              brokerRef:
                description: BrokerRef names the Broker.
                properties:
                  name:
                    description: Name is the Broker's name.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a Kubernetes name: lowercase letters, digits,
                        dashes and dots'
                      rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                  namespace:
                    description: Namespace is the Broker's namespace. Unset is the
                      resource's own.
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a namespace''s name: lowercase letters, digits
                        and dashes'
                      rule: self.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$')
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: 'cannot be changed: add a new resource'
                  rule: 'self.name == oldSelf.name && (has(self.__namespace__) ? self.__namespace__
                    : '''') == (has(oldSelf.__namespace__) ? oldSelf.__namespace__
                    : '''')'
              from:
                description: From is where the messages are taken.
                properties:
                  exchange:
                    description: Exchange has its messages copied, through a queue
                      that the shovel declares.
                    maxLength: 255
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: must be at most 255 bytes long
                      rule: size(bytes(self)) <= 255
                  queues:
                    description: Queues are emptied, each in its own order.
                    items:
                      description: 'ShortString is an AMQP name or routing key: any
                        text of up to 255 bytes.'
                      maxLength: 255
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: must be at most 255 bytes long
                        rule: size(bytes(self)) <= 255
                    maxItems: 100
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: set
                  routingKeys:
                    description: RoutingKeys are those that the exchange is bound
                      with. Unset is "#".
                    items:
                      description: 'ShortString is an AMQP name or routing key: any
                        text of up to 255 bytes.'
                      maxLength: 255
                      type: string
                      x-kubernetes-validations:
                      - message: must be at most 255 bytes long
                        rule: size(bytes(self)) <= 255
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: set
                  uriSecretRef:
                    description: URISecretRef names the address of another broker.
                      Unset is this Broker.
                    properties:
                      key:
                        default: uri
                        description: Key is the key that holds the address.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: 'must be a key of a Secret: letters, digits, dashes,
                            dots and underscores'
                          rule: self.matches('^[-._a-zA-Z0-9]+$')
                      name:
                        description: Name is the Secret's name.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: 'must be a Kubernetes name: lowercase letters,
                            digits, dashes and dots'
                          rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                    required:
                    - name
                    type: object
                type: object
                x-kubernetes-validations:
                - fieldPath: .queues
                  message: give either queues or exchange
                  rule: has(self.queues) != has(self.exchange)
                - fieldPath: .routingKeys
                  message: needs exchange
                  rule: '!has(self.routingKeys) || has(self.exchange)'
              pod:
                description: Pod places and labels its pod.
                properties:
                  imagePullSecrets:
                    description: ImagePullSecrets are as in a pod.
                    items:
                      description: |-
                        LocalObjectReference contains enough information to let you locate the
                        referenced object inside the same namespace.
                      properties:
                        name:
                          default: ""
                          description: |-
                            Name of the referent.
                            This field is effectively required, but due to backwards compatibility is
                            allowed to be empty. Instances of this type with an empty value here are
                            almost certainly wrong.
                            More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                          type: string
                      type: object
                      x-kubernetes-map-type: atomic
                    type: array
                    x-kubernetes-list-type: atomic
                  labels:
                    additionalProperties:
                      description: LabelValue is the value of a label.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be a label''s value: letters and digits, with
                          dashes, dots and underscores between them'
                        rule: self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$')
                    description: Labels are added to the pod's own.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: each key must be a label's key, such as team or example.com/team
                      rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                        && key.indexOf('/') <= 253)
                  nodeSelector:
                    additionalProperties:
                      description: LabelValue is the value of a label.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be a label''s value: letters and digits, with
                          dashes, dots and underscores between them'
                        rule: self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$')
                    description: NodeSelector is the labels that its node must have.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: each key must be a label's key, such as team or example.com/team
                      rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                        && key.indexOf('/') <= 253)
                  tolerations:
                    description: Tolerations are as in a pod.
                    items:
                      description: |-
                        The pod this Toleration is attached to tolerates any taint that matches
                        the triple <key,value,effect> using the matching operator <operator>.
                      properties:
                        effect:
                          description: |-
                            Effect indicates the taint effect to match. Empty means match all taint effects.
                            When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                          type: string
                        key:
                          description: |-
                            Key is the taint key that the toleration applies to. Empty means match all taint keys.
                            If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                          type: string
                        operator:
                          description: |-
                            Operator represents a key's relationship to the value.
                            Valid operators are Exists, Equal, Lt, and Gt. Defaults to Equal.
                            Exists is equivalent to wildcard for value, so that a pod can
                            tolerate all taints of a particular category.
                            Lt and Gt perform numeric comparisons (requires feature gate TaintTolerationComparisonOperators).
                          type: string
                        tolerationSeconds:
                          description: |-
                            TolerationSeconds represents the period of time the toleration (which must be
                            of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default,
                            it is not set, which means tolerate the taint forever (do not evict). Zero and
                            negative values will be treated as 0 (evict immediately) by the system.
                          format: int64
                          type: integer
                        value:
                          description: |-
                            Value is the taint value the toleration matches to.
                            If the operator is Exists, the value should be empty, otherwise just a regular string.
                          type: string
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              to:
                description: To is where they go. Unset is the queue, or the exchange,
                  of the same name on this Broker.
                properties:
                  exchange:
                    description: Exchange routes the messages anew.
                    maxLength: 255
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: must be at most 255 bytes long
                      rule: size(bytes(self)) <= 255
                  queue:
                    description: Queue takes all the messages. The shovel does not
                      declare it.
                    maxLength: 255
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: must be at most 255 bytes long
                      rule: size(bytes(self)) <= 255
                  routingKey:
                    description: RoutingKey is what they are published to the exchange
                      with. Unset is each message's own.
                    maxLength: 255
                    type: string
                    x-kubernetes-validations:
                    - message: must be at most 255 bytes long
                      rule: size(bytes(self)) <= 255
                  uriSecretRef:
                    description: URISecretRef names the address of another broker.
                      Unset is this Broker.
                    properties:
                      key:
                        default: uri
                        description: Key is the key that holds the address.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: 'must be a key of a Secret: letters, digits, dashes,
                            dots and underscores'
                          rule: self.matches('^[-._a-zA-Z0-9]+$')
                      name:
                        description: Name is the Secret's name.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: 'must be a Kubernetes name: lowercase letters,
                            digits, dashes and dots'
                          rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                    required:
                    - name
                    type: object
                type: object
                x-kubernetes-validations:
                - fieldPath: .queue
                  message: give either queue or exchange
                  rule: '!has(self.queue) || !has(self.exchange)'
                - fieldPath: .routingKey
                  message: needs exchange
                  rule: '!has(self.routingKey) || has(self.exchange)'
              until:
                default: Deleted
                description: 'Until is when it stops: once it is Deleted, or once
                  each source queue has been Empty.'
                enum:
                - Deleted
                - Empty
                type: string
              vhost:
                default: /
                description: VHost is the virtual host of the end that is this Broker.
                maxLength: 255
                type: string
                x-kubernetes-validations:
                - message: must not be empty
                  rule: self != ''
                - message: must be at most 255 bytes long
                  rule: size(bytes(self)) <= 255
            required:
            - brokerRef
            - from
            type: object
            x-kubernetes-validations:
            - fieldPath: .to.uriSecretRef
              message: 'one end must be this Broker: remove one uriSecretRef'
              rule: '!has(self.from.uriSecretRef) || !has(self.to) || !has(self.to.uriSecretRef)'
            - fieldPath: .to
              message: 'is where the messages come from: name another broker, queue
                or exchange'
              rule: has(self.from.uriSecretRef) || has(self.to) && (has(self.to.uriSecretRef)
                || has(self.to.queue) && !(has(self.from.queues) && self.to.queue
                in self.from.queues) || has(self.to.exchange) && (!has(self.from.exchange)
                || self.from.exchange != self.to.exchange))
          status:
            default:
              observedGeneration: -1
            description: ShovelStatus is the state of a shovel.
            properties:
              completedGeneration:
                description: CompletedGeneration is the generation that has run until
                  Empty. An edit runs it again.
                format: int64
                type: integer
              conditions:
                description: Conditions are Ready, and Reconciling or Stalled while
                  it is false.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              left:
                description: Left is how many wait at the source.
                format: int64
                type: integer
              moved:
                description: Moved is how many messages the destination has confirmed
                  since the pod started.
                format: int64
                type: integer
              observedGeneration:
                description: ObservedGeneration is the generation that the conditions
                  describe. It is -1 until the operator has seen the resource.
                format: int64
                type: integer
              rate:
                description: Rate is messages a second, over the last few seconds.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: metadata.name must be at most 63 characters long, to fit in a label
          rule: size(self.metadata.name) <= 63
    selectableFields:
    - jsonPath: .spec.brokerRef.name
    served: true
    storage: true
    subresources:
      status: {}
