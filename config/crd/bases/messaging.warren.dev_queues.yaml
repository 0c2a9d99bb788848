---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: queues.messaging.warren.dev
spec:
  group: messaging.warren.dev
  names:
    categories:
    - warren
    kind: Queue
    listKind: QueueList
    plural: queues
    shortNames:
    - wq
    singular: queue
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
    - jsonPath: .status.messages
      name: Messages
      type: integer
    - jsonPath: .status.unacked
      name: Unacked
      type: integer
    - jsonPath: .status.consumers
      name: Consumers
      type: integer
    - jsonPath: .status.oldestMessageTime
      name: Oldest
      type: date
    - jsonPath: .status.delayed
      name: Delayed
      priority: 1
      type: integer
    - jsonPath: .status.dropped
      name: Dropped
      priority: 1
      type: integer
    - jsonPath: .status.stream.lag
      name: Lag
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
        description: Queue holds messages until consumers acknowledge them.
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
            description: QueueSpec describes a queue.
            properties:
              arguments:
                description: Arguments are raw x-arguments, for what has no field.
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
              consumerTimeout:
                description: ConsumerTimeout is how long a consumer may hold a message
                  unacknowledged. Unset is the Broker's.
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
              deletionPolicy:
                default: IfEmpty
                description: DeletionPolicy says what deleting the resource does.
                  IfEmpty leaves a queue that holds messages on the broker.
                enum:
                - IfEmpty
                - Delete
                - Retain
                type: string
              deliveryLimit:
                description: DeliveryLimit is how many times a message may return
                  before it is dead-lettered, or dropped if deadLetter is unset. Unset
                  is no limit.
                format: int32
                maximum: 1000000000
                minimum: 0
                type: integer
              durable:
                default: true
                description: Durable says that it outlives a restart of the broker.
                  One that does not is declared again, empty.
                type: boolean
                x-kubernetes-validations:
                - message: 'cannot be changed: it would have to be deleted and made
                    again'
                  rule: self == oldSelf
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
                description: MaxPriority is the highest message priority that the
                  queue tells apart.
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
                description: Name is the queue's name on the broker, in any script.
                  Unset is metadata.name.
                maxLength: 255
                type: string
                x-kubernetes-validations:
                - message: must be at most 255 bytes long
                  rule: size(bytes(self)) <= 255
              overflow:
                default: reject-publish
                description: 'Overflow is what a full queue does: refuse the new message,
                  drop the oldest, or refuse and dead-letter the new one.'
                enum:
                - reject-publish
                - drop-head
                - reject-publish-dlx
                type: string
              retention:
                description: Retention is what a stream keeps. Unset is everything.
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
                default: false
                description: SingleActiveConsumer delivers to one consumer at a time,
                  and keeps the others in reserve.
                type: boolean
              type:
                description: Type is quorum, which keeps every message on disk; classic,
                  which follows each message's delivery mode; or stream, which keeps
                  messages after they are read. Unset is quorum, or classic if the
                  queue is not durable.
                enum:
                - quorum
                - classic
                - stream
                type: string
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
            - fieldPath: .durable
              message: a quorum queue or a stream is always durable
              rule: self.durable || !has(self.type) || self.type == 'classic'
            - fieldPath: .type
              message: 'cannot be changed: it decides how the messages are stored'
              rule: '(has(self.type) ? self.type : self.durable ? ''quorum'' : ''classic'')
                == (has(oldSelf.type) ? oldSelf.type : oldSelf.durable ? ''quorum''
                : ''classic'')'
            - fieldPath: .overflow
              message: reject-publish-dlx needs deadLetter
              rule: self.overflow != 'reject-publish-dlx' || has(self.deadLetter)
            - fieldPath: .retention
              message: 'is for streams: set type to stream'
              rule: '!has(self.retention) || has(self.type) && self.type == ''stream'''
            - fieldPath: .messageTTL
              message: 'is not for streams: set retention.maxAge'
              rule: '!has(self.type) || self.type != ''stream'' || !has(self.messageTTL)'
            - fieldPath: .maxLength
              message: 'is not for streams: set retention.maxBytes'
              rule: '!has(self.type) || self.type != ''stream'' || !has(self.maxLength)'
            - fieldPath: .maxBytes
              message: 'is not for streams: set retention.maxBytes'
              rule: '!has(self.type) || self.type != ''stream'' || !has(self.maxBytes)'
            - fieldPath: .overflow
              message: is not for streams, which never refuse a message
              rule: '!has(self.type) || self.type != ''stream'' || self.overflow ==
                ''reject-publish'''
            - fieldPath: .deadLetter
              message: is not for streams
              rule: '!has(self.type) || self.type != ''stream'' || !has(self.deadLetter)'
            - fieldPath: .deliveryLimit
              message: is not for streams
              rule: '!has(self.type) || self.type != ''stream'' || !has(self.deliveryLimit)'
            - fieldPath: .retry
              message: is not for streams
              rule: '!has(self.type) || self.type != ''stream'' || !has(self.retry)'
            - fieldPath: .maxPriority
              message: is not for streams
              rule: '!has(self.type) || self.type != ''stream'' || !has(self.maxPriority)'
            - fieldPath: .singleActiveConsumer
              message: is not for streams, whose consumers take turns by sharing a
                name
              rule: '!has(self.type) || self.type != ''stream'' || !self.singleActiveConsumer'
            - fieldPath: .groupBy
              message: is not for streams, which give every consumer every message
                in order
              rule: '!has(self.type) || self.type != ''stream'' || !has(self.groupBy)'
          status:
            default:
              observedGeneration: -1
            description: QueueStatus is the state of a queue.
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
              consumers:
                description: Consumers is how many consumers it has.
                format: int64
                type: integer
              damaged:
                description: Damaged is how many were set aside because they cannot
                  be read from the disk.
                format: int64
                type: integer
              deadLettered:
                additionalProperties:
                  format: int64
                  type: integer
                description: 'DeadLettered counts its dead letters by reason: rejected,
                  expired, maxlen or delivery_limit.'
                type: object
              deadLettersWaiting:
                description: DeadLettersWaiting is how many of the delayed messages
                  wait for a dead-letter target. The condition of that name says why.
                format: int64
                type: integer
              declared:
                description: Declared says that an external broker has accepted this
                  resource. Such a broker keeps no record of owners itself.
                type: boolean
              delayed:
                description: Delayed is how many wait for a retry, or for a dead-letter
                  target.
                format: int64
                type: integer
              dropped:
                description: Dropped is how many it has dropped for lack of room,
                  since the broker last started or changed its leader.
                format: int64
                type: integer
              messages:
                description: Messages is how many are ready for delivery.
                format: int64
                type: integer
              observedGeneration:
                description: ObservedGeneration is the generation that the conditions
                  describe. It is -1 until the operator has seen the resource.
                format: int64
                type: integer
              oldestMessageTime:
                description: OldestMessageTime is when the oldest ready message entered
                  the queue.
                format: date-time
                type: string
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
              stream:
                description: Stream is set for a stream on a Broker that Warren runs.
                properties:
                  firstOffset:
                    description: FirstOffset is that of the oldest message.
                    format: int64
                    type: integer
                  lag:
                    description: Lag is the greatest of any named consumer.
                    format: int64
                    type: integer
                  nextOffset:
                    description: NextOffset is the one that the next message will
                      get.
                    format: int64
                    type: integer
                  positions:
                    description: Positions are those of the 20 names with the most
                      lag.
                    items:
                      description: StreamPosition is how far the consumers with one
                        name have acknowledged a stream.
                      properties:
                        consumers:
                          description: Consumers is how many are running. One of them
                            is sent messages.
                          format: int64
                          type: integer
                        lag:
                          description: Lag is how many retained messages there are
                            from that offset on.
                          format: int64
                          type: integer
                        name:
                          description: Name is their x-stream-consumer-name.
                          type: string
                        offset:
                          description: Offset is where the next one starts.
                          format: int64
                          type: integer
                      required:
                      - consumers
                      - lag
                      - name
                      - offset
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                required:
                - firstOffset
                - nextOffset
                type: object
              tenantUsage:
                description: TenantUsage is, on a subscriber's Queue, what the whole
                  namespace uses of each of the Broker's tenantLimits.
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
              unacked:
                description: Unacked is how many are delivered and not yet acknowledged.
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
