---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: bindings.messaging.warren.dev
spec:
  group: messaging.warren.dev
  names:
    categories:
    - warren
    kind: Binding
    listKind: BindingList
    plural: bindings
    shortNames:
    - wbind
    singular: binding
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
    - jsonPath: .spec.source
      name: Source
      type: string
    - jsonPath: .spec.destination
      name: Destination
      type: string
    - jsonPath: .spec.routingKey
      name: Key
      type: string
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
        description: Binding routes messages from an exchange to a queue or another
          exchange.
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
            description: BindingSpec describes a binding.
            properties:
              arguments:
                description: 'Arguments are what a headers exchange matches, such
                  as {x-match: any, region: eu}.'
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
              destination:
                description: Destination is the name on the broker of the queue or
                  exchange. It needs no resource of its own.
                maxLength: 255
                type: string
                x-kubernetes-validations:
                - message: must not be empty
                  rule: self != ''
                - message: this exchange takes no bindings
                  rule: '!(self in [''amq.default'', ''amq.warren.control''])'
                - message: must be at most 255 bytes long
                  rule: size(bytes(self)) <= 255
              destinationType:
                default: queue
                description: DestinationType says which of the two the destination
                  is.
                enum:
                - queue
                - exchange
                type: string
              routingKey:
                description: RoutingKey is the key, the topic pattern, or the weight
                  at a consistent-hash exchange.
                maxLength: 255
                type: string
                x-kubernetes-validations:
                - message: must be at most 255 bytes long
                  rule: size(bytes(self)) <= 255
              source:
                description: Source is the exchange's name on the broker. It needs
                  no resource of its own.
                maxLength: 255
                type: string
                x-kubernetes-validations:
                - message: 'must not be empty: the default exchange takes no bindings'
                  rule: self != ''
                - message: this exchange takes no bindings
                  rule: '!(self in [''amq.default'', ''amq.warren.control''])'
                - message: must be at most 255 bytes long
                  rule: size(bytes(self)) <= 255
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
            - destination
            - source
            type: object
          status:
            default:
              observedGeneration: -1
            description: BindingStatus is the state of a binding.
            properties:
              bound:
                description: Bound is the route last bound on an external broker,
                  which cannot be asked for it.
                properties:
                  arguments:
                    description: 'Arguments are what a headers exchange matches, such
                      as {x-match: any, region: eu}.'
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  destination:
                    description: Destination is the name on the broker of the queue
                      or exchange. It needs no resource of its own.
                    maxLength: 255
                    type: string
                    x-kubernetes-validations:
                    - message: must not be empty
                      rule: self != ''
                    - message: this exchange takes no bindings
                      rule: '!(self in [''amq.default'', ''amq.warren.control''])'
                    - message: must be at most 255 bytes long
                      rule: size(bytes(self)) <= 255
                  destinationType:
                    default: queue
                    description: DestinationType says which of the two the destination
                      is.
                    enum:
                    - queue
                    - exchange
                    type: string
                  routingKey:
                    description: RoutingKey is the key, the topic pattern, or the
                      weight at a consistent-hash exchange.
                    maxLength: 255
                    type: string
                    x-kubernetes-validations:
                    - message: must be at most 255 bytes long
                      rule: size(bytes(self)) <= 255
                  source:
                    description: Source is the exchange's name on the broker. It needs
                      no resource of its own.
                    maxLength: 255
                    type: string
                    x-kubernetes-validations:
                    - message: 'must not be empty: the default exchange takes no bindings'
                      rule: self != ''
                    - message: this exchange takes no bindings
                      rule: '!(self in [''amq.default'', ''amq.warren.control''])'
                    - message: must be at most 255 bytes long
                      rule: size(bytes(self)) <= 255
                required:
                - destination
                - source
                type: object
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
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.brokerRef.name
    served: true
    storage: true
    subresources:
      status: {}
