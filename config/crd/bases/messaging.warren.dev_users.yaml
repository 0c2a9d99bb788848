---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: users.messaging.warren.dev
spec:
  group: messaging.warren.dev
  names:
    categories:
    - warren
    kind: User
    listKind: UserList
    plural: users
    shortNames:
    - wuser
    singular: user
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
    - jsonPath: .status.binding.name
      name: Secret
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
        description: User is a login, with its permissions and a Secret for the applications
          that use it.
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
            description: UserSpec describes a user.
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
              limits:
                description: Limits bound what the user may have open, over all virtual
                  hosts.
                properties:
                  channels:
                    description: Channels is the most channels that it may have, over
                      all its connections.
                    format: int32
                    maximum: 1000000000
                    minimum: 0
                    type: integer
                  connections:
                    description: Connections is the most connections that it may have.
                    format: int32
                    maximum: 1000000000
                    minimum: 0
                    type: integer
                type: object
              name:
                description: Name is the user's name on the broker, in any script.
                  Unset is metadata.name.
                maxLength: 255
                type: string
                x-kubernetes-validations:
                - message: must be at most 255 bytes long
                  rule: size(bytes(self)) <= 255
              passwordSecretRef:
                description: PasswordSecretRef names the password, in a Secret of
                  this namespace. Unset generates one.
                properties:
                  key:
                    default: password
                    description: Key is the key that holds the password.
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
                    - message: 'must be a Kubernetes name: lowercase letters, digits,
                        dashes and dots'
                      rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                required:
                - name
                type: object
              permissions:
                description: Permissions say what the user may do, a virtual host
                  each.
                items:
                  description: Permission is three unanchored regular expressions
                    over the names of exchanges and queues.
                  properties:
                    configure:
                      description: Configure matches the names that the user may declare
                        and delete. Empty allows nothing.
                      maxLength: 1024
                      type: string
                    read:
                      description: Read matches the names that the user may consume
                        from, or bind as a source. Empty allows nothing.
                      maxLength: 1024
                      type: string
                    topics:
                      description: Topics narrow write and read to some routing keys.
                        A topic exchange with no entry takes every key.
                      items:
                        description: |-
                          TopicPermission is two unanchored regular expressions over the routing keys of a topic exchange.
                          In them, {username} and {vhost} stand for those names.
                        properties:
                          exchange:
                            description: Exchange is the exchange's name on the broker.
                            maxLength: 255
                            minLength: 1
                            type: string
                            x-kubernetes-validations:
                            - message: must be at most 255 bytes long
                              rule: size(bytes(self)) <= 255
                          read:
                            description: Read matches the keys that the user may bind
                              with. Empty allows only the empty key.
                            maxLength: 1024
                            type: string
                          write:
                            description: Write matches the keys that the user may
                              publish with. Empty allows only the empty key.
                            maxLength: 1024
                            type: string
                        required:
                        - exchange
                        type: object
                      maxItems: 32
                      type: array
                      x-kubernetes-list-map-keys:
                      - exchange
                      x-kubernetes-list-type: map
                    vhost:
                      default: /
                      description: VHost is the name of the virtual host.
                      maxLength: 255
                      type: string
                      x-kubernetes-validations:
                      - message: must not be empty
                        rule: self != ''
                      - message: must be at most 255 bytes long
                        rule: size(bytes(self)) <= 255
                    write:
                      description: Write matches the names that the user may publish
                        to, or bind as a destination. Empty allows nothing.
                      maxLength: 1024
                      type: string
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-map-keys:
                - vhost
                x-kubernetes-list-type: map
              tags:
                description: Tags give access to the console and the HTTP API.
                items:
                  description: UserTag is a role in the console and the HTTP API.
                  enum:
                  - management
                  - policymaker
                  - monitoring
                  - administrator
                  type: string
                maxItems: 4
                type: array
                x-kubernetes-list-type: set
              transport:
                description: Transport is what the addresses in its Secret connect
                  by, while the Broker serves both. Unset is the Broker's tls.defaultTransport.
                enum:
                - TLS
                - Plain
                type: string
            required:
            - brokerRef
            type: object
          status:
            default:
              observedGeneration: -1
            description: UserStatus is the state of a user.
            properties:
              binding:
                description: Binding names the Secret with the user's credentials,
                  under the keys of the Service Binding specification.
                properties:
                  name:
                    description: Name is the Secret's name.
                    type: string
                required:
                - name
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
              tunnelImage:
                description: TunnelImage is what the kubectl plugin runs in this namespace,
                  for someone who may not reach the Broker's pods. It is the operator's
                  image.
                type: string
              usage:
                description: Usage is what the user has open against each of its limits.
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
        - fieldPath: .spec.name
          message: warren-operator is the operator's own login
          rule: '(has(self.spec.name) && size(self.spec.name) > 0 ? self.spec.name
            : self.metadata.name) != ''warren-operator'''
        - message: metadata.name must be at most 248 characters long, to leave room
            for its Secret's suffix
          rule: size(self.metadata.name) <= 248
        - fieldPath: .spec.passwordSecretRef.name
          message: is the Secret that the operator writes for this User; keep the
            password in one of another name
          rule: '!has(self.spec.passwordSecretRef) || self.spec.passwordSecretRef.name
            != self.metadata.name + ''-user'''
    selectableFields:
    - jsonPath: .spec.brokerRef.name
    served: true
    storage: true
    subresources:
      status: {}
