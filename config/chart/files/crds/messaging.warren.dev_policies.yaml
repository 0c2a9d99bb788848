---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: policies.messaging.warren.dev
spec:
  group: messaging.warren.dev
  names:
    categories:
    - warren
    kind: Policy
    listKind: PolicyList
    plural: policies
    shortNames:
    - wpol
    singular: policy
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
    - jsonPath: .spec.pattern
      name: Pattern
      type: string
    - jsonPath: .spec.enforce
      name: Enforce
      type: boolean
    - jsonPath: .status.queues
      name: Queues
      type: integer
    - jsonPath: .status.exchanges
      name: Exchanges
      type: integer
    - jsonPath: .spec.priority
      name: Priority
      priority: 1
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
        description: Policy gives settings to the queues and exchanges whose names
          match, whoever declares them.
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
            description: PolicySpec describes a policy.
            properties:
              allVirtualHosts:
                default: false
                description: AllVirtualHosts applies it in every virtual host, present
                  and future. Only the Broker's own namespace may set it.
                type: boolean
                x-kubernetes-validations:
                - message: 'cannot be changed: nothing moves between virtual hosts,
                    so add a new resource'
                  rule: self == oldSelf
              alternateExchange:
                description: AlternateExchange takes the messages that no binding
                  of an exchange matches.
                maxLength: 255
                type: string
                x-kubernetes-validations:
                - message: must be at most 255 bytes long
                  rule: size(bytes(self)) <= 255
              applyTo:
                default: queues
                description: ApplyTo says which kinds of object it matches.
                enum:
                - queues
                - exchanges
                - all
                - classic_queues
                - quorum_queues
                - streams
                type: string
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
              consumerTimeout:
                description: ConsumerTimeout is how long a consumer may hold a message
                  unacknowledged.
                maxLength: 40
                type: string
                x-kubernetes-validations:
                - message: must be longer than zero
                  rule: self.matches('[1-9]')
                - message: 'must be a duration such as 7d, 1h30m, 90s or 500ms: whole
                    numbers, largest unit first, and at most 3650d in all'
                  rule: 'size(self) > 0 && self.matches(''^([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,7}m)?([0-9]{1,9}s)?([0-9]{1,12}ms)?$'')
                    && (self.contains(''d'') ? int(self.split(''d'')[0]) : 0) * 86400
                    + duration(''0s'' + self.substring(self.indexOf(''d'') + 1)).getSeconds()
                    <= 315360000'
              deadLetter:
                description: DeadLetter is where rejected, expired and dropped messages
                  go.
                properties:
                  exchange:
                    description: Exchange is the exchange's name on the broker. ""
                      is the default exchange, which routes to the queue that routingKey
                      names.
                    maxLength: 255
                    type: string
                    x-kubernetes-validations:
                    - message: must be at most 255 bytes long
                      rule: size(bytes(self)) <= 255
                  routingKey:
                    description: RoutingKey replaces the message's own. Unset keeps
                      it.
                    maxLength: 255
                    type: string
                    x-kubernetes-validations:
                    - message: must be at most 255 bytes long
                      rule: size(bytes(self)) <= 255
                required:
                - exchange
                type: object
              deduplicationWindow:
                description: DeduplicationWindow is how long a message id is remembered.
                  A message that repeats one is confirmed and not queued.
                maxLength: 40
                type: string
                x-kubernetes-validations:
                - message: must be longer than zero
                  rule: self.matches('[1-9]')
                - message: 'must be a duration such as 7d, 1h30m, 90s or 500ms: whole
                    numbers, largest unit first, and at most 3650d in all'
                  rule: 'size(self) > 0 && self.matches(''^([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,7}m)?([0-9]{1,9}s)?([0-9]{1,12}ms)?$'')
                    && (self.contains(''d'') ? int(self.split(''d'')[0]) : 0) * 86400
                    + duration(''0s'' + self.substring(self.indexOf(''d'') + 1)).getSeconds()
                    <= 315360000'
              definition:
                description: Definition holds raw policy keys, for what has no field.
                  Integers stay integers.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              deliveryLimit:
                description: DeliveryLimit is how many times a message may return
                  before it is dead-lettered, or dropped if its queue has no dead-letter
                  exchange.
                format: int32
                maximum: 1000000000
                minimum: 0
                type: integer
              enforce:
                default: false
                description: Enforce makes it an operator policy, which caps manifests,
                  arguments and ordinary policies. Only the Broker's own namespace
                  may set it.
                type: boolean
              expires:
                description: Expires deletes a queue, with its messages, once it has
                  been unused for that long. It never deletes one that a Queue manages.
                maxLength: 40
                type: string
                x-kubernetes-validations:
                - message: must be longer than zero
                  rule: self.matches('[1-9]')
                - message: 'must be a duration such as 7d, 1h30m, 90s or 500ms: whole
                    numbers, largest unit first, and at most 3650d in all'
                  rule: 'size(self) > 0 && self.matches(''^([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,7}m)?([0-9]{1,9}s)?([0-9]{1,12}ms)?$'')
                    && (self.contains(''d'') ? int(self.split(''d'')[0]) : 0) * 86400
                    + duration(''0s'' + self.substring(self.indexOf(''d'') + 1)).getSeconds()
                    <= 315360000'
              groupBy:
                description: GroupBy delivers the messages of each key one at a time
                  and in order, to any number of consumers. It is routingKey or header:NAME.
                maxLength: 255
                type: string
                x-kubernetes-validations:
                - message: must be at most 255 bytes long
                  rule: size(bytes(self)) <= 255
                - message: must be routingKey or header:NAME
                  rule: self == 'routingKey' || self.startsWith('header:') && size(self)
                    > 7 && self.substring(7) == self.substring(7).trim()
              maxBytes:
                description: MaxBytes is the most that the bodies of the ready messages
                  may total, such as 1Gi.
                maxLength: 20
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a number of bytes, such as 1048576, 512Mi or 1.5G
                  rule: 'type(self) == int ? self >= 0 : self.matches(''^([0-9]{1,18}|[0-9]{1,6}([.][0-9]{1,3})?(k|M|G|T|Ki|Mi|Gi|Ti))$'')'
              maxLength:
                description: MaxLength is the most messages that may be ready.
                format: int64
                maximum: 1000000000000
                minimum: 0
                type: integer
              maxPriority:
                description: MaxPriority is the highest message priority that a queue
                  tells apart.
                format: int32
                maximum: 255
                minimum: 1
                type: integer
              messageTTL:
                description: MessageTTL is how long a message may wait, such as 7d,
                  1h30m, 90s or 500ms.
                maxLength: 40
                type: string
                x-kubernetes-validations:
                - message: 'must be a duration such as 7d, 1h30m, 90s or 500ms: whole
                    numbers, largest unit first, and at most 3650d in all'
                  rule: 'size(self) > 0 && self.matches(''^([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,7}m)?([0-9]{1,9}s)?([0-9]{1,12}ms)?$'')
                    && (self.contains(''d'') ? int(self.split(''d'')[0]) : 0) * 86400
                    + duration(''0s'' + self.substring(self.indexOf(''d'') + 1)).getSeconds()
                    <= 315360000'
              name:
                description: Name is the policy's name on the broker, in any script.
                  Unset is metadata.name.
                maxLength: 255
                type: string
                x-kubernetes-validations:
                - message: must be at most 255 bytes long
                  rule: size(bytes(self)) <= 255
              overflow:
                description: Overflow is what a full queue does. Unset is reject-publish
                  if the Policy sets a length limit.
                enum:
                - reject-publish
                - drop-head
                - reject-publish-dlx
                type: string
              pattern:
                description: Pattern is an unanchored regular expression over names.
                  Unset matches every name.
                maxLength: 1024
                type: string
              priority:
                default: 0
                description: 'Priority decides between policies that match the same
                  object: only the highest applies.'
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
              retention:
                description: 'Retention is what a stream keeps. It needs applyTo:
                  streams.'
                minProperties: 1
                properties:
                  maxAge:
                    description: MaxAge is how long a message is kept, in whole seconds,
                      such as 7d or 1h30m.
                    maxLength: 40
                    type: string
                    x-kubernetes-validations:
                    - message: must be whole seconds, and longer than zero
                      rule: self.matches('[1-9]') && !self.contains('ms')
                    - message: 'must be a duration such as 7d, 1h30m, 90s or 500ms:
                        whole numbers, largest unit first, and at most 3650d in all'
                      rule: 'size(self) > 0 && self.matches(''^([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,7}m)?([0-9]{1,9}s)?([0-9]{1,12}ms)?$'')
                        && (self.contains(''d'') ? int(self.split(''d'')[0]) : 0)
                        * 86400 + duration(''0s'' + self.substring(self.indexOf(''d'')
                        + 1)).getSeconds() <= 315360000'
                  maxBytes:
                    description: MaxBytes is the most that the messages may total,
                      with their properties, such as 50Gi.
                    maxLength: 20
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number of bytes, such as 1048576, 512Mi or
                        1.5G
                      rule: 'type(self) == int ? self >= 0 : self.matches(''^([0-9]{1,18}|[0-9]{1,6}([.][0-9]{1,3})?(k|M|G|T|Ki|Mi|Gi|Ti))$'')'
                type: object
              retry:
                description: Retry holds a requeued message back for a while before
                  it is delivered again.
                properties:
                  jitter:
                    description: Jitter varies each delay at random by up to this
                      share of it, such as 20%, so that messages that failed together
                      do not return together.
                    maxLength: 4
                    type: string
                    x-kubernetes-validations:
                    - message: must be a whole percentage from 0% to 100%, such as
                        20%
                      rule: self.matches('^(100|[1-9]?[0-9])%$')
                  maxDelay:
                    description: MaxDelay is the longest delay. Unset is minDelay.
                    maxLength: 40
                    type: string
                    x-kubernetes-validations:
                    - message: must be longer than zero
                      rule: self.matches('[1-9]')
                    - message: 'must be a duration such as 7d, 1h30m, 90s or 500ms:
                        whole numbers, largest unit first, and at most 3650d in all'
                      rule: 'size(self) > 0 && self.matches(''^([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,7}m)?([0-9]{1,9}s)?([0-9]{1,12}ms)?$'')
                        && (self.contains(''d'') ? int(self.split(''d'')[0]) : 0)
                        * 86400 + duration(''0s'' + self.substring(self.indexOf(''d'')
                        + 1)).getSeconds() <= 315360000'
                  minDelay:
                    description: MinDelay is the first delay.
                    maxLength: 40
                    type: string
                    x-kubernetes-validations:
                    - message: must be longer than zero
                      rule: self.matches('[1-9]')
                    - message: 'must be a duration such as 7d, 1h30m, 90s or 500ms:
                        whole numbers, largest unit first, and at most 3650d in all'
                      rule: 'size(self) > 0 && self.matches(''^([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,7}m)?([0-9]{1,9}s)?([0-9]{1,12}ms)?$'')
                        && (self.contains(''d'') ? int(self.split(''d'')[0]) : 0)
                        * 86400 + duration(''0s'' + self.substring(self.indexOf(''d'')
                        + 1)).getSeconds() <= 315360000'
                  multiplier:
                    description: Multiplier makes each delay that many times the last.
                      Unset adds minDelay each time.
                    maximum: 100
                    minimum: 1
                    type: number
                required:
                - minDelay
                type: object
                x-kubernetes-validations:
                - fieldPath: .maxDelay
                  message: 'is needed with a multiplier: without it the delay cannot
                    grow'
                  rule: '!has(self.multiplier) || has(self.maxDelay)'
                - fieldPath: .maxDelay
                  message: must not be shorter than minDelay
                  rule: '!has(self.maxDelay) || !self.minDelay.matches(''^([0-9]{1,4}d)?([0-9]{1,12}(h|m|s|ms))*$'')
                    || !self.maxDelay.matches(''^([0-9]{1,4}d)?([0-9]{1,12}(h|m|s|ms))*$'')
                    || timestamp((self.minDelay.contains(''d'') ? int(self.minDelay.split(''d'')[0])
                    : 0) * 86400) + duration(''0s'' + self.minDelay.substring(self.minDelay.indexOf(''d'')
                    + 1)) <= timestamp((self.maxDelay.contains(''d'') ? int(self.maxDelay.split(''d'')[0])
                    : 0) * 86400) + duration(''0s'' + self.maxDelay.substring(self.maxDelay.indexOf(''d'')
                    + 1))'
              singleActiveConsumer:
                description: SingleActiveConsumer delivers to one consumer at a time,
                  and keeps the others in reserve.
                type: boolean
              vhost:
                description: VHost is the name of the virtual host. Unset is /.
                maxLength: 255
                type: string
                x-kubernetes-validations:
                - message: must not be empty
                  rule: self != ''
                - message: must be at most 255 bytes long
                  rule: size(bytes(self)) <= 255
            required:
            - brokerRef
            type: object
            x-kubernetes-validations:
            - fieldPath: .vhost
              message: must be unset with allVirtualHosts
              rule: '!self.allVirtualHosts || !has(self.vhost)'
            - fieldPath: .vhost
              message: 'cannot be changed: nothing moves between virtual hosts, so
                add a new resource'
              rule: '(has(self.vhost) ? self.vhost : ''/'') == (has(oldSelf.vhost)
                ? oldSelf.vhost : ''/'')'
            - fieldPath: .alternateExchange
              message: 'is for exchanges: set applyTo to exchanges or all'
              rule: '!has(self.alternateExchange) || self.applyTo in [''exchanges'',
                ''all'']'
            - fieldPath: .definition
              message: a Policy must set something, in a field or here
              rule: has(self.messageTTL) || has(self.maxLength) || has(self.maxBytes)
                || has(self.overflow) || has(self.deadLetter) || has(self.deliveryLimit)
                || has(self.retry) || has(self.deduplicationWindow) || has(self.maxPriority)
                || has(self.singleActiveConsumer) || has(self.groupBy) || has(self.consumerTimeout)
                || has(self.retention) || has(self.expires) || has(self.alternateExchange)
                || has(self.definition)
            - fieldPath: .retention
              message: 'is for streams: set applyTo to streams'
              rule: '!has(self.retention) || self.applyTo == ''streams'''
            - fieldPath: .maxBytes
              message: 'is not for streams: set retention.maxBytes'
              rule: '!has(self.maxBytes) || self.applyTo != ''streams'''
          status:
            default:
              observedGeneration: -1
            description: PolicyStatus is the state of a policy.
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
              exchanges:
                description: Exchanges is how many exchanges it governs.
                format: int64
                type: integer
              observedGeneration:
                description: ObservedGeneration is the generation that the conditions
                  describe. It is -1 until the operator has seen the resource.
                format: int64
                type: integer
              queues:
                description: Queues is how many queues it governs.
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
