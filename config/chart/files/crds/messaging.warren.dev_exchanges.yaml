---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: exchanges.messaging.warren.dev
spec:
  group: messaging.warren.dev
  names:
    categories:
    - warren
    kind: Exchange
    listKind: ExchangeList
    plural: exchanges
    shortNames:
    - wex
    singular: exchange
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
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .status.unroutable
      name: Unroutable
      type: integer
    - jsonPath: .spec.vhost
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
        description: Exchange routes what is published to it along its bindings.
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
            description: ExchangeSpec describes an exchange.
            properties:
              alternateExchange:
                description: AlternateExchange takes the messages that no binding
                  matches.
                maxLength: 255
                type: string
                x-kubernetes-validations:
                - message: must be at most 255 bytes long
                  rule: size(bytes(self)) <= 255
              arguments:
                description: Arguments are raw AMQP arguments, for what has no field.
                  Integers stay integers.
                type: object
                x-kubernetes-preserve-unknown-fields: true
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
              delayed:
                default: false
                description: Delayed holds each message for the milliseconds in its
                  x-delay header.
                type: boolean
                x-kubernetes-validations:
                - message: 'cannot be changed: it is part of the exchange''s type,
                    so add a new Exchange'
                  rule: self == oldSelf
              deletionPolicy:
                default: Delete
                description: DeletionPolicy says what deleting the resource does.
                  Delete spares an exchange that holds delayed messages.
                enum:
                - Delete
                - Retain
                type: string
              durable:
                default: true
                description: Durable says that it outlives a restart of the broker.
                  One that does not is declared again, empty.
                type: boolean
                x-kubernetes-validations:
                - message: 'cannot be changed: it would have to be deleted and made
                    again'
                  rule: self == oldSelf
              internal:
                default: false
                description: Internal says that only other exchanges may publish to
                  it.
                type: boolean
              maxBytes:
                description: MaxBytes is the most that the bodies held by a delayed
                  exchange may total, such as 1Gi. It refuses more.
                maxLength: 20
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a number of bytes, such as 1048576, 512Mi or 1.5G
                  rule: 'type(self) == int ? self >= 0 : self.matches(''^([0-9]{1,18}|[0-9]{1,6}([.][0-9]{1,3})?(k|M|G|T|Ki|Mi|Gi|Ti))$'')'
              maxLength:
                description: MaxLength is the most messages that a delayed exchange
                  may hold. It refuses more.
                format: int64
                maximum: 1000000000000
                minimum: 0
                type: integer
              name:
                description: Name is the exchange's name on the broker, in any script.
                  Unset is metadata.name.
                maxLength: 255
                type: string
                x-kubernetes-validations:
                - message: must be at most 255 bytes long
                  rule: size(bytes(self)) <= 255
              type:
                default: direct
                description: Type is how it routes.
                enum:
                - direct
                - fanout
                - topic
                - headers
                - consistent-hash
                type: string
                x-kubernetes-validations:
                - message: 'cannot be changed: bindings mean something else to another
                    type, so add a new Exchange'
                  rule: self == oldSelf
              vhost:
                default: /
                description: VHost is the name of the virtual host.
                maxLength: 255
                type: string
                x-kubernetes-validations:
                - message: must not be empty
                  rule: self != ''
                - message: 'cannot be changed: nothing moves between virtual hosts,
                    so add a new resource'
                  rule: self == oldSelf
                - message: must be at most 255 bytes long
                  rule: size(bytes(self)) <= 255
            required:
            - brokerRef
            type: object
            x-kubernetes-validations:
            - fieldPath: .maxLength
              message: 'needs delayed: no other exchange holds messages'
              rule: self.delayed || !has(self.maxLength)
            - fieldPath: .maxBytes
              message: 'needs delayed: no other exchange holds messages'
              rule: self.delayed || !has(self.maxBytes)
          status:
            default:
              observedGeneration: -1
            description: ExchangeStatus is the state of an exchange.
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
              damaged:
                description: Damaged is how many delayed messages were set aside because
                  they cannot be read from the disk.
                format: int64
                type: integer
              declared:
                description: Declared says that an external broker has accepted this
                  resource. Such a broker keeps no record of owners itself.
                type: boolean
              delayed:
                description: Delayed is how many messages a delayed exchange holds.
                format: int64
                type: integer
              dueMessagesWaiting:
                description: DueMessagesWaiting is how many of those are due and have
                  nowhere to go. The condition of that name says why.
                format: int64
                type: integer
              lastUnroutableTime:
                description: LastUnroutableTime is when the last of those came.
                format: date-time
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation that the conditions
                  describe. It is -1 until the operator has seen the resource.
                format: int64
                type: integer
              settings:
                description: Settings are those in force, and where each came from.
                items:
                  description: EffectiveSetting is one setting that is in force on
                    a queue or an exchange.
                  properties:
                    name:
                      description: Name is the setting's key in a policy, such as
                        max-length.
                      type: string
                    policy:
                      description: Policy is the name on the broker of the policy
                        that it came from.
                      type: string
                    source:
                      description: Source is Manifest, Policy or EnforcedPolicy, or
                        Default for what the broker supplies.
                      type: string
                    value:
                      description: 'Value is as the broker has it: durations are milliseconds,
                        and sizes are bytes.'
                      type: string
                  required:
                  - name
                  - source
                  - value
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              sharedBy:
                description: SharedBy is the namespace whose virtual host it was declared
                  in, if that is another's.
                type: string
              unroutable:
                description: Unroutable is how many messages reached no queue from
                  it.
                format: int64
                type: integer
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
        - fieldPath: .spec.name
          message: names that begin with amq. are the broker's own; a Binding can
            use them with no resource
          rule: '!(has(self.spec.name) && size(self.spec.name) > 0 ? self.spec.name
            : self.metadata.name).startsWith(''amq.'')'
    selectableFields:
    - jsonPath: .spec.brokerRef.name
    served: true
    storage: true
    subresources:
      status: {}
