---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: virtualhosts.messaging.warren.dev
spec:
  group: messaging.warren.dev
  names:
    categories:
    - warren
    kind: VirtualHost
    listKind: VirtualHostList
    plural: virtualhosts
    shortNames:
    - wvh
    singular: virtualhost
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
    - jsonPath: .spec.name
      name: VHost
      priority: 1
      type: string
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
        description: VirtualHost is a space of its own for exchanges, queues and bindings.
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
            description: VirtualHostSpec describes a virtual host.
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
                - message: 'cannot be changed: nothing moves between brokers, so add
                    a new resource'
                  rule: 'self.name == oldSelf.name && (has(self.__namespace__) ? self.__namespace__
                    : '''') == (has(oldSelf.__namespace__) ? oldSelf.__namespace__
                    : '''')'
              defaultQueueType:
                description: DefaultQueueType is the type of a queue that an application
                  declares without one. Unset is the Broker's.
                enum:
                - quorum
                - classic
                - stream
                type: string
              deletionPolicy:
                default: IfEmpty
                description: DeletionPolicy says what deleting the resource does.
                  IfEmpty leaves a virtual host that holds messages on the broker.
                enum:
                - IfEmpty
                - Delete
                - Retain
                type: string
              description:
                description: Description is shown in the console and the HTTP API.
                maxLength: 1024
                type: string
              limits:
                description: Limits bound what the virtual host may use. The Broker's
                  tenantLimits apply as well.
                properties:
                  connections:
                    description: Connections is the most connections that it may have.
                    format: int32
                    maximum: 1000000000
                    minimum: 0
                    type: integer
                  queues:
                    description: Queues is the most queues that it may have.
                    format: int32
                    maximum: 1000000000
                    minimum: 0
                    type: integer
                  storage:
                    description: Storage is the most that its messages and remembered
                      ids may total, such as 5Gi. At the limit its publishers are
                      held back.
                    maxLength: 20
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number of bytes, such as 1048576, 512Mi or
                        1.5G
                      rule: 'type(self) == int ? self >= 0 : self.matches(''^([0-9]{1,18}|[0-9]{1,6}([.][0-9]{1,3})?(k|M|G|T|Ki|Mi|Gi|Ti))$'')'
                type: object
              name:
                description: Name is the virtual host's name on the broker, in any
                  script. Unset is metadata.name.
                maxLength: 255
                type: string
                x-kubernetes-validations:
                - message: must be at most 255 bytes long
                  rule: size(bytes(self)) <= 255
              sharedWith:
                description: SharedWith opens the virtual host to other namespaces.
                  A namespace gets all that its matching entries give.
                items:
                  description: Share opens a virtual host to some namespaces.
                  properties:
                    access:
                      default: Subscribe
                      description: Access is Subscribe, for Queues of their own bound
                        to the exchanges and nothing else, or Full, for all that the
                        owner may do inside it.
                      enum:
                      - Subscribe
                      - Full
                      type: string
                    exchanges:
                      description: Exchanges are the names on the broker of the exchanges
                        that a subscriber may bind to.
                      items:
                        description: 'ShortString is an AMQP name or routing key:
                          any text of up to 255 bytes.'
                        maxLength: 255
                        type: string
                        x-kubernetes-validations:
                        - message: must be at most 255 bytes long
                          rule: size(bytes(self)) <= 255
                      maxItems: 256
                      type: array
                      x-kubernetes-list-type: set
                    namespaceSelector:
                      description: NamespaceSelector selects the namespaces. {} selects
                        all that the Broker admits.
                      properties:
                        matchExpressions:
                          description: MatchExpressions must all hold.
                          items:
                            description: NamespaceRequirement is a condition on one
                              label of a namespace.
                            properties:
                              key:
                                description: Key is the label's key.
                                maxLength: 317
                                type: string
                                x-kubernetes-validations:
                                - message: must be a label's key, such as team or
                                    example.com/team
                                  rule: self.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                                    && self.indexOf('/') <= 253
                              operator:
                                description: Operator is what is asked of the label.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: Values are those for In and NotIn.
                                items:
                                  description: LabelValue is the value of a label.
                                  maxLength: 63
                                  type: string
                                  x-kubernetes-validations:
                                  - message: 'must be a label''s value: letters and
                                      digits, with dashes, dots and underscores between
                                      them'
                                    rule: self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$')
                                maxItems: 128
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - fieldPath: .values
                              message: In and NotIn need values, and Exists and DoesNotExist
                                take none
                              rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                                && size(self.values) > 0)
                          maxItems: 4
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            description: LabelValue is the value of a label.
                            maxLength: 63
                            type: string
                            x-kubernetes-validations:
                            - message: 'must be a label''s value: letters and digits,
                                with dashes, dots and underscores between them'
                              rule: self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$')
                          description: MatchLabels must all be present, with these
                            values.
                          maxProperties: 64
                          type: object
                          x-kubernetes-validations:
                          - message: each key must be a label's key, such as team
                              or example.com/team
                            rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                              && key.indexOf('/') <= 253)
                      type: object
                      x-kubernetes-map-type: atomic
                    queuePrefix:
                      description: QueuePrefix is what the names of a subscriber's
                        queues must start with, so that all other names stay free
                        for the owner.
                      maxLength: 255
                      type: string
                      x-kubernetes-validations:
                      - message: must be at most 255 bytes long
                        rule: size(bytes(self)) <= 255
                  required:
                  - namespaceSelector
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .exchanges
                    message: Subscribe needs the exchanges that may be bound to, and
                      Full takes none
                    rule: (self.access == 'Subscribe') == (has(self.exchanges) &&
                      size(self.exchanges) > 0)
                  - fieldPath: .queuePrefix
                    message: only Subscribe takes a queuePrefix
                    rule: self.access == 'Subscribe' || !has(self.queuePrefix)
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              tags:
                description: Tags are shown beside the description.
                items:
                  description: 'ShortString is an AMQP name or routing key: any text
                    of up to 255 bytes.'
                  maxLength: 255
                  type: string
                  x-kubernetes-validations:
                  - message: must be at most 255 bytes long
                    rule: size(bytes(self)) <= 255
                maxItems: 32
                type: array
                x-kubernetes-list-type: set
              tracing:
                description: Tracing copies every publish and delivery to the exchange
                  amq.rabbitmq.trace. Whoever may read that exchange can then read
                  them all.
                type: boolean
            required:
            - brokerRef
            type: object
          status:
            default:
              observedGeneration: -1
            description: VirtualHostStatus is the state of a virtual host.
            properties:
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
              declared:
                description: Declared says that an external broker has accepted this
                  resource. Such a broker keeps no record of owners itself.
                type: boolean
              observedGeneration:
                description: ObservedGeneration is the generation that the conditions
                  describe. It is -1 until the operator has seen the resource.
                format: int64
                type: integer
              sharedBy:
                description: SharedBy is the namespace whose virtual host it was declared
                  in, if that is another's.
                type: string
              tenantUsage:
                description: TenantUsage is what the whole namespace uses of each
                  of the Broker's tenantLimits.
                items:
                  description: Usage is how much of one limit is used.
                  properties:
                    limit:
                      description: Limit is in the same unit.
                      format: int64
                      type: integer
                    name:
                      description: Name is the limit's field, such as storage or connections.
                      type: string
                    used:
                      description: Used is a count, or bytes for storage.
                      format: int64
                      type: integer
                  required:
                  - limit
                  - name
                  - used
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              usage:
                description: Usage is what the virtual host uses of each of its limits.
                items:
                  description: Usage is how much of one limit is used.
                  properties:
                    limit:
                      description: Limit is in the same unit.
                      format: int64
                      type: integer
                    name:
                      description: Name is the limit's field, such as storage or connections.
                      type: string
                    used:
                      description: Used is a count, or bytes for storage.
                      format: int64
                      type: integer
                  required:
                  - limit
                  - name
                  - used
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - fieldPath: .spec.name
          message: 'cannot be changed: another name is another object on the broker,
            so add a new resource'
          rule: '(has(self.spec.name) && size(self.spec.name) > 0 ? self.spec.name
            : self.metadata.name) == (has(oldSelf.spec.name) && size(oldSelf.spec.name)
            > 0 ? oldSelf.spec.name : oldSelf.metadata.name)'
    selectableFields:
    - jsonPath: .spec.brokerRef.name
    served: true
    storage: true
    subresources:
      status: {}
