---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    servicebinding.io/provisioned-service: "true"
  name: brokers.messaging.warren.dev
spec:
  group: messaging.warren.dev
  names:
    categories:
    - warren
    kind: Broker
    listKind: BrokerList
    plural: brokers
    shortNames:
    - wbroker
    singular: broker
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .spec.replicas
      name: Replicas
      type: integer
    - jsonPath: .status.readyReplicas
      name: In-Sync
      type: integer
    - jsonPath: .status.leader
      name: Leader
      type: string
    - jsonPath: .status.version
      name: Version
      priority: 1
      type: string
    - jsonPath: .status.featureLevel.current
      name: Level
      priority: 1
      type: integer
    - jsonPath: .status.backup.lastSuccess.time
      name: Last-Backup
      priority: 1
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Broker is an AMQP 0-9-1 broker of one, three, five or seven members. An empty
          spec gives a durable broker of one.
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
            default: {}
            description: BrokerSpec says how to run a broker.
            properties:
              allowedNamespaces:
                description: |-
                  AllowedNamespaces selects the other namespaces whose resources may use this
                  Broker. Unset admits none, and {} admits all.
                nullable: true
                properties:
                  matchExpressions:
                    description: MatchExpressions must all hold.
                    items:
                      description: LabelRequirement is a condition on one label.
                      properties:
                        key:
                          description: Key is the label's key.
                          maxLength: 317
                          type: string
                          x-kubernetes-validations:
                          - message: must be a label's key, such as team or example.com/team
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
                            - message: 'must be a label''s value: letters and digits,
                                with dashes, dots and underscores between them'
                              rule: self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$')
                          maxItems: 1024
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
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      description: LabelValue is the value of a label.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be a label''s value: letters and digits, with
                          dashes, dots and underscores between them'
                        rule: self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$')
                    description: MatchLabels must all be present, with these values.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: each key must be a label's key, such as team or example.com/team
                      rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                        && key.indexOf('/') <= 253)
                type: object
                x-kubernetes-map-type: atomic
              backup:
                description: Backup takes backups on a schedule, while the broker
                  runs.
                properties:
                  keep:
                    default: 48
                    description: Keep is how many backups of this Broker's data are
                      kept. Those of an earlier Broker at the same URL are never pruned.
                    format: int32
                    maximum: 10000
                    minimum: 1
                    type: integer
                  pod:
                    description: Pod is what the Job's pod does not take from spec.pod.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Annotations are added to the pod.
                        maxProperties: 64
                        type: object
                      labels:
                        additionalProperties:
                          description: LabelValue is the value of a label.
                          maxLength: 63
                          type: string
                          x-kubernetes-validations:
                          - message: 'must be a label''s value: letters and digits,
                              with dashes, dots and underscores between them'
                            rule: self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$')
                        description: Labels are added to the pod. The operator's own
                          labels win.
                        maxProperties: 64
                        type: object
                        x-kubernetes-validations:
                        - message: must not have messaging.warren.dev/broker, which
                            would make the pod a member
                          rule: '!(''messaging.warren.dev/broker'' in self)'
                        - message: each key must be a label's key, such as team or
                            example.com/team
                          rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                            && key.indexOf('/') <= 253)
                      resources:
                        description: Resources are the pod's. The defaults are those
                          of a member.
                        properties:
                          limits:
                            description: Limits are what the member may use at most.
                            properties:
                              cpu:
                                description: CPU is a number of cores, such as 2 or
                                  500m.
                                maxLength: 24
                                x-kubernetes-int-or-string: true
                                x-kubernetes-validations:
                                - message: must be a number of cores, such as 2 or
                                    500m
                                  rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,6}([.][0-9]{1,3})?m?$'')'
                              ephemeral-storage:
                                description: EphemeralStorage is a size. The broker
                                  writes only to its volume, so this covers its logs.
                                maxLength: 24
                                x-kubernetes-int-or-string: true
                                x-kubernetes-validations:
                                - message: must be a size, such as 512Mi or 10Gi
                                  rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,15}([.][0-9]{1,3})?([KMGT]i|[kMGT])?$'')'
                              memory:
                                description: Memory is a size, such as 512Mi.
                                maxLength: 24
                                x-kubernetes-int-or-string: true
                                x-kubernetes-validations:
                                - message: must be a size, such as 512Mi or 10Gi
                                  rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,15}([.][0-9]{1,3})?([KMGT]i|[kMGT])?$'')'
                            type: object
                          requests:
                            description: Requests are what the scheduler reserves.
                            properties:
                              cpu:
                                description: CPU is a number of cores, such as 2 or
                                  500m.
                                maxLength: 24
                                x-kubernetes-int-or-string: true
                                x-kubernetes-validations:
                                - message: must be a number of cores, such as 2 or
                                    500m
                                  rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,6}([.][0-9]{1,3})?m?$'')'
                              ephemeral-storage:
                                description: EphemeralStorage is a size. The broker
                                  writes only to its volume, so this covers its logs.
                                maxLength: 24
                                x-kubernetes-int-or-string: true
                                x-kubernetes-validations:
                                - message: must be a size, such as 512Mi or 10Gi
                                  rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,15}([.][0-9]{1,3})?([KMGT]i|[kMGT])?$'')'
                              memory:
                                description: Memory is a size, such as 512Mi.
                                maxLength: 24
                                x-kubernetes-int-or-string: true
                                x-kubernetes-validations:
                                - message: must be a size, such as 512Mi or 10Gi
                                  rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,15}([.][0-9]{1,3})?([KMGT]i|[kMGT])?$'')'
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .limits.memory
                          message: must be at least 64Mi
                          rule: '!has(self.limits) || !has(self.limits.memory) ||
                            !isQuantity(string(self.limits.memory)) || !quantity(string(self.limits.memory)).isLessThan(quantity(''64Mi''))'
                        - fieldPath: .requests.memory
                          message: must not exceed limits.memory
                          rule: '!has(self.limits) || !has(self.limits.memory) ||
                            !has(self.requests) || !has(self.requests.memory) || !isQuantity(string(self.limits.memory))
                            || !isQuantity(string(self.requests.memory)) || !quantity(string(self.limits.memory)).isLessThan(quantity(string(self.requests.memory)))'
                        - fieldPath: .requests.cpu
                          message: must not exceed limits.cpu
                          rule: '!has(self.limits) || !has(self.limits.cpu) || !has(self.requests)
                            || !has(self.requests.cpu) || !isQuantity(string(self.limits.cpu))
                            || !isQuantity(string(self.requests.cpu)) || !quantity(string(self.limits.cpu)).isLessThan(quantity(string(self.requests.cpu)))'
                      serviceAccountName:
                        description: ServiceAccountName is the pod's, for workload
                          identity. Unset is that of spec.pod. It gets no token for
                          Kubernetes' API.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: 'must be a Kubernetes name: lowercase letters,
                            digits, dashes and dots'
                          rule: self.matches('^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$')
                    type: object
                  schedule:
                    default: 0 * * * *
                    description: Schedule is in cron's five fields, or is @hourly,
                      @daily, @weekly or @monthly. Times are in UTC.
                    maxLength: 256
                    type: string
                    x-kubernetes-validations:
                    - message: must be cron's five fields (minute, hour, day, month
                        and weekday) with one space between them, such as '0 * * *
                        *', or @hourly, @daily, @weekly or @monthly
                      rule: self in ['@hourly', '@daily', '@midnight', '@weekly',
                        '@monthly'] || self.matches('^[^ ]+( [^ ]+){4}$')
                    - message: its minute must be from 0 to 59
                      rule: '!self.matches(''^[^ ]+( [^ ]+){4}$'') || self.matches(''^(?i)([*?]|[0-5]?[0-9](-[0-5]?[0-9])?)(/[1-9][0-9]?)?(,([*?]|[0-5]?[0-9](-[0-5]?[0-9])?)(/[1-9][0-9]?)?)*(
                        |$)'')'
                    - message: its hour must be from 0 to 23
                      rule: '!self.matches(''^[^ ]+( [^ ]+){4}$'') || self.matches(''^(?i)([^
                        ]+ ){1}([*?]|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/[1-9][0-9]?)?(,([*?]|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/[1-9][0-9]?)?)*(
                        |$)'')'
                    - message: its day must be from 1 to 31
                      rule: '!self.matches(''^[^ ]+( [^ ]+){4}$'') || self.matches(''^(?i)([^
                        ]+ ){2}([*?]|(0?[1-9]|[12][0-9]|3[01])(-(0?[1-9]|[12][0-9]|3[01]))?)(/[1-9][0-9]?)?(,([*?]|(0?[1-9]|[12][0-9]|3[01])(-(0?[1-9]|[12][0-9]|3[01]))?)(/[1-9][0-9]?)?)*(
                        |$)'')'
                    - message: its month must be from 1 to 12, or a name such as jan
                      rule: '!self.matches(''^[^ ]+( [^ ]+){4}$'') || self.matches(''^(?i)([^
                        ]+ ){3}([*?]|(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/[1-9][0-9]?)?(,([*?]|(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/[1-9][0-9]?)?)*(
                        |$)'')'
                    - message: its weekday must be from 0 (Sunday) to 6, or a name
                        such as mon
                      rule: '!self.matches(''^[^ ]+( [^ ]+){4}$'') || self.matches(''^(?i)([^
                        ]+ ){4}([*?]|([0-6]|sun|mon|tue|wed|thu|fri|sat)(-([0-6]|sun|mon|tue|wed|thu|fri|sat))?)(/[1-9][0-9]?)?(,([*?]|([0-6]|sun|mon|tue|wed|thu|fri|sat)(-([0-6]|sun|mon|tue|wed|thu|fri|sat))?)(/[1-9][0-9]?)?)*(
                        |$)'')'
                  secretName:
                    description: |-
                      SecretName names a Secret whose keys become the Job's environment, such as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
                      Its credentials.json is a Google service account's key, and its ca.crt is trusted. Workload identity and volumes need none.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a Kubernetes name: lowercase letters, digits,
                        dashes and dots'
                      rule: self.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')
                  timeout:
                    default: 6h
                    description: Timeout is how long a backup may take, with its retries,
                      before it gives way to the next.
                    maxLength: 40
                    type: string
                    x-kubernetes-validations:
                    - message: must be at least 1s
                      rule: self.matches('[1-9][0-9]*(d|h|s|m([^s]|$))')
                    - message: 'must be a duration such as 7d, 1h30m, 90s or 500ms:
                        whole numbers, largest unit first, and at most 3650d in all'
                      rule: 'size(self) > 0 && self.matches(''^([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,7}m)?([0-9]{1,9}s)?([0-9]{1,12}ms)?$'')
                        && (self.contains(''d'') ? int(self.split(''d'')[0]) : 0)
                        * 86400 + duration(''0s'' + self.substring(self.indexOf(''d'')
                        + 1)).getSeconds() <= 315360000'
                  url:
                    description: |-
                      URL is s3://BUCKET/FOLDER, gs://BUCKET/FOLDER, azblob://CONTAINER/FOLDER, or pvc://CLAIM/FOLDER for a volume in this namespace.
                      A query sets options, such as ?region=eu-west-1 or ?endpoint=https://minio.example.com&use_path_style=true.
                    maxLength: 1024
                    type: string
                    x-kubernetes-validations:
                    - message: must be s3://BUCKET/FOLDER, gs://BUCKET/FOLDER, azblob://CONTAINER/FOLDER
                        or pvc://CLAIM/FOLDER, with no spaces; credentials go in secretName
                      rule: self.matches('^(s3|gs|azblob|pvc)://[A-Za-z0-9][-_.A-Za-z0-9]*([/?][^[:space:][:cntrl:]#]*)?$')
                    - message: must be pvc://CLAIM or pvc://CLAIM/FOLDER, with a folder
                        of letters, digits, dashes, dots and underscores
                      rule: '!self.startsWith(''pvc://'') || self.matches(''^pvc://[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?(/[-_A-Za-z0-9][-_.A-Za-z0-9]*)*/?$'')'
                    - message: must not be a member's own volume
                      rule: '!self.startsWith(''pvc://warren-data-'')'
                required:
                - url
                type: object
              external:
                description: External runs nothing, and applies topology to an existing
                  RabbitMQ.
                properties:
                  secretName:
                    description: |-
                      SecretName names a Secret whose uri is an amqp:// or amqps:// address with
                      credentials. Its ca.crt, if it has one, is trusted.
                    maxLength: 253
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a Kubernetes name: lowercase letters, digits,
                        dashes and dots'
                      rule: self.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')
                type: object
              featureLevel:
                description: |-
                  FeatureLevel says when the features of a new image come into use, after which the image cannot
                  be rolled back. Automatic, which unset means, waits until all members have run it in good
                  health for a while. Hold keeps the level where it is, and Raise does not wait.
                enum:
                - Automatic
                - Hold
                - Raise
                type: string
              image:
                description: Image is the broker's container image. Unset is the operator's
                  own.
                maxLength: 512
                type: string
                x-kubernetes-validations:
                - message: must be an image's name, with no spaces
                  rule: self.matches('^[!-~]*$')
              pod:
                description: Pod labels and places the pods. A change restarts them
                  one at a time.
                properties:
                  affinity:
                    description: Affinity is the pod's. Without a podAntiAffinity,
                      members prefer separate nodes.
                    properties:
                      nodeAffinity:
                        description: Describes node affinity scheduling rules for
                          the pod.
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: |-
                              The scheduler will prefer to schedule pods to nodes that satisfy
                              the affinity expressions specified by this field, but it may choose
                              a node that violates one or more of the expressions. The node that is
                              most preferred is the one with the greatest sum of weights, i.e.
                              for each node that meets all of the scheduling requirements (resource
                              request, requiredDuringScheduling affinity expressions, etc.),
                              compute a sum by iterating through the elements of this field and adding
                              "weight" to the sum if the node matches the corresponding matchExpressions; the
                              node(s) with the highest sum are the most preferred.
                            items:
                              description: |-
                                An empty preferred scheduling term matches all objects with implicit weight 0
                                (i.e. it's a no-op). A null preferred scheduling term matches no objects (i.e. is also a no-op).
                              properties:
                                preference:
                                  description: A node selector term, associated with
                                    the corresponding weight.
                                  properties:
                                    matchExpressions:
                                      description: A list of node selector requirements
                                        by node's labels.
                                      items:
                                        description: |-
                                          A node selector requirement is a selector that contains values, a key, and an operator
                                          that relates the key and values.
                                        properties:
                                          key:
                                            description: The label key that the selector
                                              applies to.
                                            type: string
                                          operator:
                                            description: |-
                                              Represents a key's relationship to a set of values.
                                              Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                            type: string
                                          values:
                                            description: |-
                                              An array of string values. If the operator is In or NotIn,
                                              the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                              the values array must be empty. If the operator is Gt or Lt, the values
                                              array must have a single element, which will be interpreted as an integer.
                                              This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    matchFields:
                                      description: A list of node selector requirements
                                        by node's fields.
                                      items:
                                        description: |-
                                          A node selector requirement is a selector that contains values, a key, and an operator
                                          that relates the key and values.
                                        properties:
                                          key:
                                            description: The label key that the selector
                                              applies to.
                                            type: string
                                          operator:
                                            description: |-
                                              Represents a key's relationship to a set of values.
                                              Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                            type: string
                                          values:
                                            description: |-
                                              An array of string values. If the operator is In or NotIn,
                                              the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                              the values array must be empty. If the operator is Gt or Lt, the values
                                              array must have a single element, which will be interpreted as an integer.
                                              This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                  type: object
                                  x-kubernetes-map-type: atomic
                                weight:
                                  description: Weight associated with matching the
                                    corresponding nodeSelectorTerm, in the range 1-100.
                                  format: int32
                                  type: integer
                              required:
                              - preference
                              - weight
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: |-
                              If the affinity requirements specified by this field are not met at
                              scheduling time, the pod will not be scheduled onto the node.
                              If the affinity requirements specified by this field cease to be met
                              at some point during pod execution (e.g. due to an update), the system
                              may or may not try to eventually evict the pod from its node.
                            properties:
                              nodeSelectorTerms:
                                description: Required. A list of node selector terms.
                                  The terms are ORed.
                                items:
                                  description: |-
                                    A null or empty node selector term matches no objects. The requirements of
                                    them are ANDed.
                                    The TopologySelectorTerm type implements a subset of the NodeSelectorTerm.
                                  properties:
                                    matchExpressions:
                                      description: A list of node selector requirements
                                        by node's labels.
                                      items:
                                        description: |-
                                          A node selector requirement is a selector that contains values, a key, and an operator
                                          that relates the key and values.
                                        properties:
                                          key:
                                            description: The label key that the selector
                                              applies to.
                                            type: string
                                          operator:
                                            description: |-
                                              Represents a key's relationship to a set of values.
                                              Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                            type: string
                                          values:
                                            description: |-
                                              An array of string values. If the operator is In or NotIn,
                                              the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                              the values array must be empty. If the operator is Gt or Lt, the values
                                              array must have a single element, which will be interpreted as an integer.
                                              This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    matchFields:
                                      description: A list of node selector requirements
                                        by node's fields.
                                      items:
                                        description: |-
                                          A node selector requirement is a selector that contains values, a key, and an operator
                                          that relates the key and values.
                                        properties:
                                          key:
                                            description: The label key that the selector
                                              applies to.
                                            type: string
                                          operator:
                                            description: |-
                                              Represents a key's relationship to a set of values.
                                              Valid operators are In, NotIn, Exists, DoesNotExist. Gt, and Lt.
                                            type: string
                                          values:
                                            description: |-
                                              An array of string values. If the operator is In or NotIn,
                                              the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                              the values array must be empty. If the operator is Gt or Lt, the values
                                              array must have a single element, which will be interpreted as an integer.
                                              This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                  type: object
                                  x-kubernetes-map-type: atomic
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - nodeSelectorTerms
                            type: object
                            x-kubernetes-map-type: atomic
                        type: object
                      podAffinity:
                        description: Describes pod affinity scheduling rules (e.g.
                          co-locate this pod in the same node, zone, etc. as some
                          other pod(s)).
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: |-
                              The scheduler will prefer to schedule pods to nodes that satisfy
                              the affinity expressions specified by this field, but it may choose
                              a node that violates one or more of the expressions. The node that is
                              most preferred is the one with the greatest sum of weights, i.e.
                              for each node that meets all of the scheduling requirements (resource
                              request, requiredDuringScheduling affinity expressions, etc.),
                              compute a sum by iterating through the elements of this field and adding
                              "weight" to the sum if the node has pods which matches the corresponding podAffinityTerm; the
                              node(s) with the highest sum are the most preferred.
                            items:
                              description: The weights of all of the matched WeightedPodAffinityTerm
                                fields are added per-node to find the most preferred
                                node(s)
                              properties:
                                podAffinityTerm:
                                  description: Required. A pod affinity term, associated
                                    with the corresponding weight.
                                  properties:
                                    labelSelector:
                                      description: |-
                                        A label query over a set of resources, in this case pods.
                                        If it's null, this PodAffinityTerm matches with no Pods.
                                      properties:
                                        matchExpressions:
                                          description: matchExpressions is a list
                                            of label selector requirements. The requirements
                                            are ANDed.
                                          items:
                                            description: |-
                                              A label selector requirement is a selector that contains values, a key, and an operator that
                                              relates the key and values.
                                            properties:
                                              key:
                                                description: key is the label key
                                                  that the selector applies to.
                                                type: string
                                              operator:
                                                description: |-
                                                  operator represents a key's relationship to a set of values.
                                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                                type: string
                                              values:
                                                description: |-
                                                  values is an array of string values. If the operator is In or NotIn,
                                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                                  the values array must be empty. This array is replaced during a strategic
                                                  merge patch.
                                                items:
                                                  type: string
                                                type: array
                                                x-kubernetes-list-type: atomic
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                          x-kubernetes-list-type: atomic
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          description: |-
                                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                                          type: object
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    matchLabelKeys:
                                      description: |-
                                        MatchLabelKeys is a set of pod label keys to select which pods will
                                        be taken into consideration. The keys are used to lookup values from the
                                        incoming pod labels, those key-value labels are merged with `labelSelector` as `key in (value)`
                                        to select the group of existing pods which pods will be taken into consideration
                                        for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming
                                        pod labels will be ignored. The default value is empty.
                                        The same key is forbidden to exist in both matchLabelKeys and labelSelector.
                                        Also, matchLabelKeys cannot be set when labelSelector isn't set.
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    mismatchLabelKeys:
                                      description: |-
                                        MismatchLabelKeys is a set of pod label keys to select which pods will
                                        be taken into consideration. The keys are used to lookup values from the
                                        incoming pod labels, those key-value labels are merged with `labelSelector` as `key notin (value)`
                                        to select the group of existing pods which pods will be taken into consideration
                                        for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming
                                        pod labels will be ignored. The default value is empty.
                                        The same key is forbidden to exist in both mismatchLabelKeys and labelSelector.
                                        Also, mismatchLabelKeys cannot be set when labelSelector isn't set.
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    namespaceSelector:
                                      description: |-
                                        A label query over the set of namespaces that the term applies to.
                                        The term is applied to the union of the namespaces selected by this field
                                        and the ones listed in the namespaces field.
                                        null selector and null or empty namespaces list means "this pod's namespace".
                                        An empty selector ({}) matches all namespaces.
                                      properties:
                                        matchExpressions:
                                          description: matchExpressions is a list
                                            of label selector requirements. The requirements
                                            are ANDed.
                                          items:
                                            description: |-
                                              A label selector requirement is a selector that contains values, a key, and an operator that
                                              relates the key and values.
                                            properties:
                                              key:
                                                description: key is the label key
                                                  that the selector applies to.
                                                type: string
                                              operator:
                                                description: |-
                                                  operator represents a key's relationship to a set of values.
                                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                                type: string
                                              values:
                                                description: |-
                                                  values is an array of string values. If the operator is In or NotIn,
                                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                                  the values array must be empty. This array is replaced during a strategic
                                                  merge patch.
                                                items:
                                                  type: string
                                                type: array
                                                x-kubernetes-list-type: atomic
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                          x-kubernetes-list-type: atomic
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          description: |-
                                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                                          type: object
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    namespaces:
                                      description: |-
                                        namespaces specifies a static list of namespace names that the term applies to.
                                        The term is applied to the union of the namespaces listed in this field
                                        and the ones selected by namespaceSelector.
                                        null or empty namespaces list and null namespaceSelector means "this pod's namespace".
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    topologyKey:
                                      description: |-
                                        This pod should be co-located (affinity) or not co-located (anti-affinity) with the pods matching
                                        the labelSelector in the specified namespaces, where co-located is defined as running on a node
                                        whose value of the label with key topologyKey matches that of any node on which any of the
                                        selected pods is running.
                                        Empty topologyKey is not allowed.
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                weight:
                                  description: |-
                                    weight associated with matching the corresponding podAffinityTerm,
                                    in the range 1-100.
                                  format: int32
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: |-
                              If the affinity requirements specified by this field are not met at
                              scheduling time, the pod will not be scheduled onto the node.
                              If the affinity requirements specified by this field cease to be met
                              at some point during pod execution (e.g. due to a pod label update), the
                              system may or may not try to eventually evict the pod from its node.
                              When there are multiple elements, the lists of nodes corresponding to each
                              podAffinityTerm are intersected, i.e. all terms must be satisfied.
                            items:
                              description: |-
                                Defines a set of pods (namely those matching the labelSelector
                                relative to the given namespace(s)) that this pod should be
                                co-located (affinity) or not co-located (anti-affinity) with,
                                where co-located is defined as running on a node whose value of
                                the label with key <topologyKey> matches that of any node on which
                                a pod of the set of pods is running
                              properties:
                                labelSelector:
                                  description: |-
                                    A label query over a set of resources, in this case pods.
                                    If it's null, this PodAffinityTerm matches with no Pods.
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label
                                        selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: |-
                                          A label selector requirement is a selector that contains values, a key, and an operator that
                                          relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that
                                              the selector applies to.
                                            type: string
                                          operator:
                                            description: |-
                                              operator represents a key's relationship to a set of values.
                                              Valid operators are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: |-
                                              values is an array of string values. If the operator is In or NotIn,
                                              the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                              the values array must be empty. This array is replaced during a strategic
                                              merge patch.
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: |-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                        map is equivalent to an element of matchExpressions, whose key field is "key", the
                                        operator is "In", and the values array contains only "value". The requirements are ANDed.
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                                matchLabelKeys:
                                  description: |-
                                    MatchLabelKeys is a set of pod label keys to select which pods will
                                    be taken into consideration. The keys are used to lookup values from the
                                    incoming pod labels, those key-value labels are merged with `labelSelector` as `key in (value)`
                                    to select the group of existing pods which pods will be taken into consideration
                                    for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming
                                    pod labels will be ignored. The default value is empty.
                                    The same key is forbidden to exist in both matchLabelKeys and labelSelector.
                                    Also, matchLabelKeys cannot be set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                mismatchLabelKeys:
                                  description: |-
                                    MismatchLabelKeys is a set of pod label keys to select which pods will
                                    be taken into consideration. The keys are used to lookup values from the
                                    incoming pod labels, those key-value labels are merged with `labelSelector` as `key notin (value)`
                                    to select the group of existing pods which pods will be taken into consideration
                                    for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming
                                    pod labels will be ignored. The default value is empty.
                                    The same key is forbidden to exist in both mismatchLabelKeys and labelSelector.
                                    Also, mismatchLabelKeys cannot be set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                namespaceSelector:
                                  description: |-
                                    A label query over the set of namespaces that the term applies to.
                                    The term is applied to the union of the namespaces selected by this field
                                    and the ones listed in the namespaces field.
                                    null selector and null or empty namespaces list means "this pod's namespace".
                                    An empty selector ({}) matches all namespaces.
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label
                                        selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: |-
                                          A label selector requirement is a selector that contains values, a key, and an operator that
                                          relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that
                                              the selector applies to.
                                            type: string
                                          operator:
                                            description: |-
                                              operator represents a key's relationship to a set of values.
                                              Valid operators are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: |-
                                              values is an array of string values. If the operator is In or NotIn,
                                              the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                              the values array must be empty. This array is replaced during a strategic
                                              merge patch.
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: |-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                        map is equivalent to an element of matchExpressions, whose key field is "key", the
                                        operator is "In", and the values array contains only "value". The requirements are ANDed.
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                                namespaces:
                                  description: |-
                                    namespaces specifies a static list of namespace names that the term applies to.
                                    The term is applied to the union of the namespaces listed in this field
                                    and the ones selected by namespaceSelector.
                                    null or empty namespaces list and null namespaceSelector means "this pod's namespace".
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                topologyKey:
                                  description: |-
                                    This pod should be co-located (affinity) or not co-located (anti-affinity) with the pods matching
                                    the labelSelector in the specified namespaces, where co-located is defined as running on a node
                                    whose value of the label with key topologyKey matches that of any node on which any of the
                                    selected pods is running.
                                    Empty topologyKey is not allowed.
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                        type: object
                      podAntiAffinity:
                        description: Describes pod anti-affinity scheduling rules
                          (e.g. avoid putting this pod in the same node, zone, etc.
                          as some other pod(s)).
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            description: |-
                              The scheduler will prefer to schedule pods to nodes that satisfy
                              the anti-affinity expressions specified by this field, but it may choose
                              a node that violates one or more of the expressions. The node that is
                              most preferred is the one with the greatest sum of weights, i.e.
                              for each node that meets all of the scheduling requirements (resource
                              request, requiredDuringScheduling anti-affinity expressions, etc.),
                              compute a sum by iterating through the elements of this field and subtracting
                              "weight" from the sum if the node has pods which matches the corresponding podAffinityTerm; the
                              node(s) with the highest sum are the most preferred.
                            items:
                              description: The weights of all of the matched WeightedPodAffinityTerm
                                fields are added per-node to find the most preferred
                                node(s)
                              properties:
                                podAffinityTerm:
                                  description: Required. A pod affinity term, associated
                                    with the corresponding weight.
                                  properties:
                                    labelSelector:
                                      description: |-
                                        A label query over a set of resources, in this case pods.
                                        If it's null, this PodAffinityTerm matches with no Pods.
                                      properties:
                                        matchExpressions:
                                          description: matchExpressions is a list
                                            of label selector requirements. The requirements
                                            are ANDed.
                                          items:
                                            description: |-
                                              A label selector requirement is a selector that contains values, a key, and an operator that
                                              relates the key and values.
                                            properties:
                                              key:
                                                description: key is the label key
                                                  that the selector applies to.
                                                type: string
                                              operator:
                                                description: |-
                                                  operator represents a key's relationship to a set of values.
                                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                                type: string
                                              values:
                                                description: |-
                                                  values is an array of string values. If the operator is In or NotIn,
                                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                                  the values array must be empty. This array is replaced during a strategic
                                                  merge patch.
                                                items:
                                                  type: string
                                                type: array
                                                x-kubernetes-list-type: atomic
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                          x-kubernetes-list-type: atomic
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          description: |-
                                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                                          type: object
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    matchLabelKeys:
                                      description: |-
                                        MatchLabelKeys is a set of pod label keys to select which pods will
                                        be taken into consideration. The keys are used to lookup values from the
                                        incoming pod labels, those key-value labels are merged with `labelSelector` as `key in (value)`
                                        to select the group of existing pods which pods will be taken into consideration
                                        for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming
                                        pod labels will be ignored. The default value is empty.
                                        The same key is forbidden to exist in both matchLabelKeys and labelSelector.
                                        Also, matchLabelKeys cannot be set when labelSelector isn't set.
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    mismatchLabelKeys:
                                      description: |-
                                        MismatchLabelKeys is a set of pod label keys to select which pods will
                                        be taken into consideration. The keys are used to lookup values from the
                                        incoming pod labels, those key-value labels are merged with `labelSelector` as `key notin (value)`
                                        to select the group of existing pods which pods will be taken into consideration
                                        for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming
                                        pod labels will be ignored. The default value is empty.
                                        The same key is forbidden to exist in both mismatchLabelKeys and labelSelector.
                                        Also, mismatchLabelKeys cannot be set when labelSelector isn't set.
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    namespaceSelector:
                                      description: |-
                                        A label query over the set of namespaces that the term applies to.
                                        The term is applied to the union of the namespaces selected by this field
                                        and the ones listed in the namespaces field.
                                        null selector and null or empty namespaces list means "this pod's namespace".
                                        An empty selector ({}) matches all namespaces.
                                      properties:
                                        matchExpressions:
                                          description: matchExpressions is a list
                                            of label selector requirements. The requirements
                                            are ANDed.
                                          items:
                                            description: |-
                                              A label selector requirement is a selector that contains values, a key, and an operator that
                                              relates the key and values.
                                            properties:
                                              key:
                                                description: key is the label key
                                                  that the selector applies to.
                                                type: string
                                              operator:
                                                description: |-
                                                  operator represents a key's relationship to a set of values.
                                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                                type: string
                                              values:
                                                description: |-
                                                  values is an array of string values. If the operator is In or NotIn,
                                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                                  the values array must be empty. This array is replaced during a strategic
                                                  merge patch.
                                                items:
                                                  type: string
                                                type: array
                                                x-kubernetes-list-type: atomic
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                          x-kubernetes-list-type: atomic
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          description: |-
                                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                                          type: object
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    namespaces:
                                      description: |-
                                        namespaces specifies a static list of namespace names that the term applies to.
                                        The term is applied to the union of the namespaces listed in this field
                                        and the ones selected by namespaceSelector.
                                        null or empty namespaces list and null namespaceSelector means "this pod's namespace".
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    topologyKey:
                                      description: |-
                                        This pod should be co-located (affinity) or not co-located (anti-affinity) with the pods matching
                                        the labelSelector in the specified namespaces, where co-located is defined as running on a node
                                        whose value of the label with key topologyKey matches that of any node on which any of the
                                        selected pods is running.
                                        Empty topologyKey is not allowed.
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                weight:
                                  description: |-
                                    weight associated with matching the corresponding podAffinityTerm,
                                    in the range 1-100.
                                  format: int32
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                          requiredDuringSchedulingIgnoredDuringExecution:
                            description: |-
                              If the anti-affinity requirements specified by this field are not met at
                              scheduling time, the pod will not be scheduled onto the node.
                              If the anti-affinity requirements specified by this field cease to be met
                              at some point during pod execution (e.g. due to a pod label update), the
                              system may or may not try to eventually evict the pod from its node.
                              When there are multiple elements, the lists of nodes corresponding to each
                              podAffinityTerm are intersected, i.e. all terms must be satisfied.
                            items:
                              description: |-
                                Defines a set of pods (namely those matching the labelSelector
                                relative to the given namespace(s)) that this pod should be
                                co-located (affinity) or not co-located (anti-affinity) with,
                                where co-located is defined as running on a node whose value of
                                the label with key <topologyKey> matches that of any node on which
                                a pod of the set of pods is running
                              properties:
                                labelSelector:
                                  description: |-
                                    A label query over a set of resources, in this case pods.
                                    If it's null, this PodAffinityTerm matches with no Pods.
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label
                                        selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: |-
                                          A label selector requirement is a selector that contains values, a key, and an operator that
                                          relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that
                                              the selector applies to.
                                            type: string
                                          operator:
                                            description: |-
                                              operator represents a key's relationship to a set of values.
                                              Valid operators are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: |-
                                              values is an array of string values. If the operator is In or NotIn,
                                              the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                              the values array must be empty. This array is replaced during a strategic
                                              merge patch.
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: |-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                        map is equivalent to an element of matchExpressions, whose key field is "key", the
                                        operator is "In", and the values array contains only "value". The requirements are ANDed.
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                                matchLabelKeys:
                                  description: |-
                                    MatchLabelKeys is a set of pod label keys to select which pods will
                                    be taken into consideration. The keys are used to lookup values from the
                                    incoming pod labels, those key-value labels are merged with `labelSelector` as `key in (value)`
                                    to select the group of existing pods which pods will be taken into consideration
                                    for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming
                                    pod labels will be ignored. The default value is empty.
                                    The same key is forbidden to exist in both matchLabelKeys and labelSelector.
                                    Also, matchLabelKeys cannot be set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                mismatchLabelKeys:
                                  description: |-
                                    MismatchLabelKeys is a set of pod label keys to select which pods will
                                    be taken into consideration. The keys are used to lookup values from the
                                    incoming pod labels, those key-value labels are merged with `labelSelector` as `key notin (value)`
                                    to select the group of existing pods which pods will be taken into consideration
                                    for the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming
                                    pod labels will be ignored. The default value is empty.
                                    The same key is forbidden to exist in both mismatchLabelKeys and labelSelector.
                                    Also, mismatchLabelKeys cannot be set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                namespaceSelector:
                                  description: |-
                                    A label query over the set of namespaces that the term applies to.
                                    The term is applied to the union of the namespaces selected by this field
                                    and the ones listed in the namespaces field.
                                    null selector and null or empty namespaces list means "this pod's namespace".
                                    An empty selector ({}) matches all namespaces.
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label
                                        selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: |-
                                          A label selector requirement is a selector that contains values, a key, and an operator that
                                          relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that
                                              the selector applies to.
                                            type: string
                                          operator:
                                            description: |-
                                              operator represents a key's relationship to a set of values.
                                              Valid operators are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: |-
                                              values is an array of string values. If the operator is In or NotIn,
                                              the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                              the values array must be empty. This array is replaced during a strategic
                                              merge patch.
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: |-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                        map is equivalent to an element of matchExpressions, whose key field is "key", the
                                        operator is "In", and the values array contains only "value". The requirements are ANDed.
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                                namespaces:
                                  description: |-
                                    namespaces specifies a static list of namespace names that the term applies to.
                                    The term is applied to the union of the namespaces listed in this field
                                    and the ones selected by namespaceSelector.
                                    null or empty namespaces list and null namespaceSelector means "this pod's namespace".
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                topologyKey:
                                  description: |-
                                    This pod should be co-located (affinity) or not co-located (anti-affinity) with the pods matching
                                    the labelSelector in the specified namespaces, where co-located is defined as running on a node
                                    whose value of the label with key topologyKey matches that of any node on which any of the
                                    selected pods is running.
                                    Empty topologyKey is not allowed.
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .nodeAffinity
                      message: each weight must be from 1 to 100
                      rule: '!has(self.nodeAffinity) || !has(self.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution)
                        || self.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution.all(term,
                        term.weight >= 1 && term.weight <= 100)'
                    - fieldPath: .podAffinity
                      message: each weight must be from 1 to 100
                      rule: '!has(self.podAffinity) || !has(self.podAffinity.preferredDuringSchedulingIgnoredDuringExecution)
                        || self.podAffinity.preferredDuringSchedulingIgnoredDuringExecution.all(term,
                        term.weight >= 1 && term.weight <= 100)'
                    - fieldPath: .podAntiAffinity
                      message: each weight must be from 1 to 100
                      rule: '!has(self.podAntiAffinity) || !has(self.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution)
                        || self.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution.all(term,
                        term.weight >= 1 && term.weight <= 100)'
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations are added to the pods. Change one to
                      restart the broker.
                    maxProperties: 64
                    type: object
                  imagePullSecrets:
                    description: ImagePullSecrets are the pod's.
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
                    maxItems: 16
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  labels:
                    additionalProperties:
                      description: LabelValue is the value of a label.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be a label''s value: letters and digits, with
                          dashes, dots and underscores between them'
                        rule: self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$')
                    description: Labels are added to the pods. The operator's own
                      labels win.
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
                    description: NodeSelector is the pod's.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: each key must be a label's key, such as team or example.com/team
                      rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                        && key.indexOf('/') <= 253)
                  priorityClassName:
                    description: PriorityClassName is the pod's.
                    maxLength: 253
                    type: string
                  securityContext:
                    description: |-
                      SecurityContext is the pod's. Unset, the user, the group and fsGroup are 65532, or the cluster's choice where it
                      refuses those and assigns its own. Once it is set they are only what it says. The settings that the restricted level needs are filled in.
                    properties:
                      appArmorProfile:
                        description: |-
                          appArmorProfile is the AppArmor options to use by the containers in this pod.
                          Note that this field cannot be set when spec.os.name is windows.
                        properties:
                          localhostProfile:
                            description: |-
                              localhostProfile indicates a profile loaded on the node that should be used.
                              The profile must be preconfigured on the node to work.
                              Must match the loaded name of the profile.
                              Must be set if and only if type is "Localhost".
                            type: string
                          type:
                            description: |-
                              type indicates which kind of AppArmor profile will be applied.
                              Valid options are:
                                Localhost - a profile pre-loaded on the node.
                                RuntimeDefault - the container runtime's default profile.
                                Unconfined - no AppArmor enforcement.
                            type: string
                        required:
                        - type
                        type: object
                      fsGroup:
                        description: |-
                          A special supplemental group that applies to all containers in a pod.
                          Some volume types allow the Kubelet to change the ownership of that volume
                          to be owned by the pod:

                          1. The owning GID will be the FSGroup
                          2. The setgid bit is set (new files created in the volume will be owned by FSGroup)
                          3. The permission bits are OR'd with rw-rw----

                          If unset, the Kubelet will not modify the ownership and permissions of any volume.
                          Note that this field cannot be set when spec.os.name is windows.
                        format: int64
                        type: integer
                      fsGroupChangePolicy:
                        description: |-
                          fsGroupChangePolicy defines behavior of changing ownership and permission of the volume
                          before being exposed inside Pod. This field will only apply to
                          volume types which support fsGroup based ownership(and permissions).
                          It will have no effect on ephemeral volume types such as: secret, configmaps
                          and emptydir.
                          Valid values are "OnRootMismatch" and "Always". If not specified, "Always" is used.
                          Note that this field cannot be set when spec.os.name is windows.
                        type: string
                      runAsGroup:
                        description: |-
                          The GID to run the entrypoint of the container process.
                          Uses runtime default if unset.
                          May also be set in SecurityContext.  If set in both SecurityContext and
                          PodSecurityContext, the value specified in SecurityContext takes precedence
                          for that container.
                          Note that this field cannot be set when spec.os.name is windows.
                        format: int64
                        type: integer
                      runAsNonRoot:
                        description: |-
                          Indicates that the container must run as a non-root user.
                          If true, the Kubelet will validate the image at runtime to ensure that it
                          does not run as UID 0 (root) and fail to start the container if it does.
                          If unset or false, no such validation will be performed.
                          May also be set in SecurityContext.  If set in both SecurityContext and
                          PodSecurityContext, the value specified in SecurityContext takes precedence.
                        type: boolean
                      runAsUser:
                        description: |-
                          The UID to run the entrypoint of the container process.
                          Defaults to user specified in image metadata if unspecified.
                          May also be set in SecurityContext.  If set in both SecurityContext and
                          PodSecurityContext, the value specified in SecurityContext takes precedence
                          for that container.
                          Note that this field cannot be set when spec.os.name is windows.
                        format: int64
                        type: integer
                      seLinuxChangePolicy:
                        description: |-
                          seLinuxChangePolicy defines how the container's SELinux label is applied to all volumes used by the Pod.
                          It has no effect on nodes that do not support SELinux or to volumes does not support SELinux.
                          Valid values are "MountOption" and "Recursive".

                          "Recursive" means relabeling of all files on all Pod volumes by the container runtime.
                          This may be slow for large volumes, but allows mixing privileged and unprivileged Pods sharing the same volume on the same node.

                          "MountOption" mounts all eligible Pod volumes with `-o context` mount option.
                          This requires all Pods that share the same volume to use the same SELinux label.
                          It is not possible to share the same volume among privileged and unprivileged Pods.
                          Eligible volumes are in-tree FibreChannel and iSCSI volumes, and all CSI volumes
                          whose CSI driver announces SELinux support by setting spec.seLinuxMount: true in their
                          CSIDriver instance. Other volumes are always re-labelled recursively.

                          If not specified, "MountOption" is used.

                          This field affects only Pods that have SELinux label set, either in PodSecurityContext or in SecurityContext of all containers.

                          All Pods that use the same volume should use the same seLinuxChangePolicy, otherwise some pods can get stuck in ContainerCreating state.
                          Note that this field cannot be set when spec.os.name is windows.
                        type: string
                      seLinuxOptions:
                        description: |-
                          The SELinux context to be applied to all containers.
                          If unspecified, the container runtime will allocate a random SELinux context for each
                          container.  May also be set in SecurityContext.  If set in
                          both SecurityContext and PodSecurityContext, the value specified in SecurityContext
                          takes precedence for that container.
                          Note that this field cannot be set when spec.os.name is windows.
                        properties:
                          level:
                            description: Level is SELinux level label that applies
                              to the container.
                            type: string
                          role:
                            description: Role is a SELinux role label that applies
                              to the container.
                            type: string
                          type:
                            description: Type is a SELinux type label that applies
                              to the container.
                            type: string
                          user:
                            description: User is a SELinux user label that applies
                              to the container.
                            type: string
                        type: object
                      seccompProfile:
                        description: |-
                          The seccomp options to use by the containers in this pod.
                          Note that this field cannot be set when spec.os.name is windows.
                        properties:
                          localhostProfile:
                            description: |-
                              localhostProfile indicates a profile defined in a file on the node should be used.
                              The profile must be preconfigured on the node to work.
                              Must be a descending path, relative to the kubelet's configured seccomp profile location.
                              Must be set if type is "Localhost". Must NOT be set for any other type.
                            type: string
                          type:
                            description: |-
                              type indicates which kind of seccomp profile will be applied.
                              Valid options are:

                              Localhost - a profile defined in a file on the node should be used.
                              RuntimeDefault - the container runtime default profile should be used.
                              Unconfined - no profile should be applied.
                            type: string
                        required:
                        - type
                        type: object
                      supplementalGroups:
                        description: |-
                          A list of groups applied to the first process run in each container, in
                          addition to the container's primary GID and fsGroup (if specified).  If
                          the SupplementalGroupsPolicy feature is enabled, the
                          supplementalGroupsPolicy field determines whether these are in addition
                          to or instead of any group memberships defined in the container image.
                          If unspecified, no additional groups are added, though group memberships
                          defined in the container image may still be used, depending on the
                          supplementalGroupsPolicy field.
                          Note that this field cannot be set when spec.os.name is windows.
                        items:
                          format: int64
                          type: integer
                        type: array
                        x-kubernetes-list-type: atomic
                      supplementalGroupsPolicy:
                        description: |-
                          Defines how supplemental groups of the first container processes are calculated.
                          Valid values are "Merge" and "Strict". If not specified, "Merge" is used.
                          (Alpha) Using the field requires the SupplementalGroupsPolicy feature gate to be enabled
                          and the container runtime must implement support for this feature.
                          Note that this field cannot be set when spec.os.name is windows.
                        type: string
                      sysctls:
                        description: |-
                          Sysctls hold a list of namespaced sysctls used for the pod. Pods with unsupported
                          sysctls (by the container runtime) might fail to launch.
                          Note that this field cannot be set when spec.os.name is windows.
                        items:
                          description: Sysctl defines a kernel parameter to be set
                          properties:
                            name:
                              description: Name of a property to set
                              type: string
                            value:
                              description: Value of a property to set
                              type: string
                          required:
                          - name
                          - value
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      windowsOptions:
                        description: |-
                          The Windows specific settings applied to all containers.
                          If unspecified, the options within a container's SecurityContext will be used.
                          If set in both SecurityContext and PodSecurityContext, the value specified in SecurityContext takes precedence.
                          Note that this field cannot be set when spec.os.name is linux.
                        properties:
                          gmsaCredentialSpec:
                            description: |-
                              GMSACredentialSpec is where the GMSA admission webhook
                              (https://github.com/kubernetes-sigs/windows-gmsa) inlines the contents of the
                              GMSA credential spec named by the GMSACredentialSpecName field.
                            type: string
                          gmsaCredentialSpecName:
                            description: GMSACredentialSpecName is the name of the
                              GMSA credential spec to use.
                            type: string
                          hostProcess:
                            description: |-
                              HostProcess determines if a container should be run as a 'Host Process' container.
                              All of a Pod's containers must have the same effective HostProcess value
                              (it is not allowed to have a mix of HostProcess containers and non-HostProcess containers).
                              In addition, if HostProcess is true then HostNetwork must also be set to true.
                            type: boolean
                          runAsUserName:
                            description: |-
                              The UserName in Windows to run the entrypoint of the container process.
                              Defaults to the user specified in image metadata if unspecified.
                              May also be set in PodSecurityContext. If set in both SecurityContext and
                              PodSecurityContext, the value specified in SecurityContext takes precedence.
                            type: string
                        type: object
                    type: object
                  serviceAccountName:
                    description: ServiceAccountName is the pod's. Its token is never
                      mounted.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a Kubernetes name: lowercase letters, digits,
                        dashes and dots'
                      rule: self.matches('^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$')
                  tolerations:
                    description: Tolerations are the pod's.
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
                    maxItems: 64
                    type: array
                  topologySpreadConstraints:
                    description: TopologySpreadConstraints are the pod's. Unset, members
                      prefer separate zones.
                    items:
                      description: TopologySpreadConstraint specifies how to spread
                        matching pods among the given topology.
                      properties:
                        labelSelector:
                          description: |-
                            LabelSelector is used to find matching pods.
                            Pods that match this label selector are counted to determine the number of pods
                            in their corresponding topology domain.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
                                    type: string
                                  operator:
                                    description: |-
                                      operator represents a key's relationship to a set of values.
                                      Valid operators are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: |-
                                      values is an array of string values. If the operator is In or NotIn,
                                      the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                      the values array must be empty. This array is replaced during a strategic
                                      merge patch.
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: |-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                map is equivalent to an element of matchExpressions, whose key field is "key", the
                                operator is "In", and the values array contains only "value". The requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        matchLabelKeys:
                          description: |-
                            MatchLabelKeys is a set of pod label keys to select the pods over which
                            spreading will be calculated. The keys are used to lookup values from the
                            incoming pod labels, those key-value labels are ANDed with labelSelector
                            to select the group of existing pods over which spreading will be calculated
                            for the incoming pod. The same key is forbidden to exist in both MatchLabelKeys and LabelSelector.
                            MatchLabelKeys cannot be set when LabelSelector isn't set.
                            Keys that don't exist in the incoming pod labels will
                            be ignored. A null or empty list means only match against labelSelector.

                            This is a beta field and requires the MatchLabelKeysInPodTopologySpread feature gate to be enabled (enabled by default).
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        maxSkew:
                          description: |-
                            MaxSkew describes the degree to which pods may be unevenly distributed.
                            When `whenUnsatisfiable=DoNotSchedule`, it is the maximum permitted difference
                            between the number of matching pods in the target topology and the global minimum.
                            The global minimum is the minimum number of matching pods in an eligible domain
                            or zero if the number of eligible domains is less than MinDomains.
                            For example, in a 3-zone cluster, MaxSkew is set to 1, and pods with the same
                            labelSelector spread as 2/2/1:
                            In this case, the global minimum is 1.
                            | zone1 | zone2 | zone3 |
                            |  P P  |  P P  |   P   |
                            - if MaxSkew is 1, incoming pod can only be scheduled to zone3 to become 2/2/2;
                            scheduling it onto zone1(zone2) would make the ActualSkew(3-1) on zone1(zone2)
                            violate MaxSkew(1).
                            - if MaxSkew is 2, incoming pod can be scheduled onto any zone.
                            When `whenUnsatisfiable=ScheduleAnyway`, it is used to give higher precedence
                            to topologies that satisfy it.
                            It's a required field. Default value is 1 and 0 is not allowed.
                          format: int32
                          type: integer
                        minDomains:
                          description: |-
                            MinDomains indicates a minimum number of eligible domains.
                            When the number of eligible domains with matching topology keys is less than minDomains,
                            Pod Topology Spread treats "global minimum" as 0, and then the calculation of Skew is performed.
                            And when the number of eligible domains with matching topology keys equals or greater than minDomains,
                            this value has no effect on scheduling.
                            As a result, when the number of eligible domains is less than minDomains,
                            scheduler won't schedule more than maxSkew Pods to those domains.
                            If value is nil, the constraint behaves as if MinDomains is equal to 1.
                            Valid values are integers greater than 0.
                            When value is not nil, WhenUnsatisfiable must be DoNotSchedule.

                            For example, in a 3-zone cluster, MaxSkew is set to 2, MinDomains is set to 5 and pods with the same
                            labelSelector spread as 2/2/2:
                            | zone1 | zone2 | zone3 |
                            |  P P  |  P P  |  P P  |
                            The number of domains is less than 5(MinDomains), so "global minimum" is treated as 0.
                            In this situation, new pod with the same labelSelector cannot be scheduled,
                            because computed skew will be 3(3 - 0) if new Pod is scheduled to any of the three zones,
                            it will violate MaxSkew.
                          format: int32
                          type: integer
                        nodeAffinityPolicy:
                          description: |-
                            NodeAffinityPolicy indicates how we will treat Pod's nodeAffinity/nodeSelector
                            when calculating pod topology spread skew. Options are:
                            - Honor: only nodes matching nodeAffinity/nodeSelector are included in the calculations.
                            - Ignore: nodeAffinity/nodeSelector are ignored. All nodes are included in the calculations.

                            If this value is nil, the behavior is equivalent to the Honor policy.
                          type: string
                        nodeTaintsPolicy:
                          description: |-
                            NodeTaintsPolicy indicates how we will treat node taints when calculating
                            pod topology spread skew. Options are:
                            - Honor: nodes without taints, along with tainted nodes for which the incoming pod
                            has a toleration, are included.
                            - Ignore: node taints are ignored. All nodes are included.

                            If this value is nil, the behavior is equivalent to the Ignore policy.
                          type: string
                        topologyKey:
                          description: |-
                            TopologyKey is the key of node labels. Nodes that have a label with this key
                            and identical values are considered to be in the same topology.
                            We consider each <key, value> as a "bucket", and try to put balanced number
                            of pods into each bucket.
                            We define a domain as a particular instance of a topology.
                            Also, we define an eligible domain as a domain whose nodes meet the requirements of
                            nodeAffinityPolicy and nodeTaintsPolicy.
                            e.g. If TopologyKey is "kubernetes.io/hostname", each Node is a domain of that topology.
                            And, if TopologyKey is "topology.kubernetes.io/zone", each zone is a domain of that topology.
                            It's a required field.
                          type: string
                        whenUnsatisfiable:
                          description: |-
                            WhenUnsatisfiable indicates how to deal with a pod if it doesn't satisfy
                            the spread constraint.
                            - DoNotSchedule (default) tells the scheduler not to schedule it.
                            - ScheduleAnyway tells the scheduler to schedule the pod in any location,
                              but giving higher precedence to topologies that would help reduce the
                              skew.
                            A constraint is considered "Unsatisfiable" for an incoming pod
                            if and only if every possible node assignment for that pod would violate
                            "MaxSkew" on some topology.
                            For example, in a 3-zone cluster, MaxSkew is set to 1, and pods with the same
                            labelSelector spread as 3/1/1:
                            | zone1 | zone2 | zone3 |
                            | P P P |   P   |   P   |
                            If WhenUnsatisfiable is set to DoNotSchedule, incoming pod can only be scheduled
                            to zone2(zone3) to become 3/2/1(3/1/2) as ActualSkew(2-1) on zone2(zone3) satisfies
                            MaxSkew(1). In other words, the cluster can still be imbalanced, but scheduler
                            won't make it *more* imbalanced.
                            It's a required field.
                          type: string
                      required:
                      - maxSkew
                      - topologyKey
                      - whenUnsatisfiable
                      type: object
                      x-kubernetes-validations:
                      - message: maxSkew and minDomains must be from 1 to 1000000
                        rule: '[self.maxSkew, self.?minDomains.orValue(1)].all(n,
                          n >= 1 && n <= 1000000)'
                    maxItems: 16
                    type: array
                type: object
              replicas:
                default: 1
                description: |-
                  Replicas is the number of members. Three survive the loss of one, five of
                  two and seven of three. It can be changed while the broker runs.
                enum:
                - 1
                - 3
                - 5
                - 7
                format: int32
                type: integer
              resources:
                description: |-
                  Resources are those of each member. Unset, it requests 100m of CPU and
                  256Mi of memory and is limited to 512Mi. The memory limit sizes the broker's budget.
                properties:
                  limits:
                    description: Limits are what the member may use at most.
                    properties:
                      cpu:
                        description: CPU is a number of cores, such as 2 or 500m.
                        maxLength: 24
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be a number of cores, such as 2 or 500m
                          rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,6}([.][0-9]{1,3})?m?$'')'
                      ephemeral-storage:
                        description: EphemeralStorage is a size. The broker writes
                          only to its volume, so this covers its logs.
                        maxLength: 24
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be a size, such as 512Mi or 10Gi
                          rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,15}([.][0-9]{1,3})?([KMGT]i|[kMGT])?$'')'
                      memory:
                        description: Memory is a size, such as 512Mi.
                        maxLength: 24
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be a size, such as 512Mi or 10Gi
                          rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,15}([.][0-9]{1,3})?([KMGT]i|[kMGT])?$'')'
                    type: object
                  requests:
                    description: Requests are what the scheduler reserves.
                    properties:
                      cpu:
                        description: CPU is a number of cores, such as 2 or 500m.
                        maxLength: 24
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be a number of cores, such as 2 or 500m
                          rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,6}([.][0-9]{1,3})?m?$'')'
                      ephemeral-storage:
                        description: EphemeralStorage is a size. The broker writes
                          only to its volume, so this covers its logs.
                        maxLength: 24
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be a size, such as 512Mi or 10Gi
                          rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,15}([.][0-9]{1,3})?([KMGT]i|[kMGT])?$'')'
                      memory:
                        description: Memory is a size, such as 512Mi.
                        maxLength: 24
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be a size, such as 512Mi or 10Gi
                          rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,15}([.][0-9]{1,3})?([KMGT]i|[kMGT])?$'')'
                    type: object
                type: object
                x-kubernetes-validations:
                - fieldPath: .limits.memory
                  message: must be at least 64Mi
                  rule: '!has(self.limits) || !has(self.limits.memory) || !isQuantity(string(self.limits.memory))
                    || !quantity(string(self.limits.memory)).isLessThan(quantity(''64Mi''))'
                - fieldPath: .requests.memory
                  message: must not exceed limits.memory
                  rule: '!has(self.limits) || !has(self.limits.memory) || !has(self.requests)
                    || !has(self.requests.memory) || !isQuantity(string(self.limits.memory))
                    || !isQuantity(string(self.requests.memory)) || !quantity(string(self.limits.memory)).isLessThan(quantity(string(self.requests.memory)))'
                - fieldPath: .requests.cpu
                  message: must not exceed limits.cpu
                  rule: '!has(self.limits) || !has(self.limits.cpu) || !has(self.requests)
                    || !has(self.requests.cpu) || !isQuantity(string(self.limits.cpu))
                    || !isQuantity(string(self.requests.cpu)) || !quantity(string(self.limits.cpu)).isLessThan(quantity(string(self.requests.cpu)))'
              restoreFrom:
                description: RestoreFrom is the backup to start from whenever all
                  of the Broker's volumes are empty. It never touches one that holds
                  data.
                properties:
                  name:
                    default: latest
                    description: Name is the backup's, or latest for the newest complete
                      one.
                    maxLength: 128
                    type: string
                    x-kubernetes-validations:
                    - message: must be a backup's name, or latest
                      rule: self.matches('^[A-Za-z0-9][-_.:A-Za-z0-9]*$')
                  pod:
                    description: Pod is what the Job's pod does not take from spec.pod.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Annotations are added to the pod.
                        maxProperties: 64
                        type: object
                      labels:
                        additionalProperties:
                          description: LabelValue is the value of a label.
                          maxLength: 63
                          type: string
                          x-kubernetes-validations:
                          - message: 'must be a label''s value: letters and digits,
                              with dashes, dots and underscores between them'
                            rule: self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$')
                        description: Labels are added to the pod. The operator's own
                          labels win.
                        maxProperties: 64
                        type: object
                        x-kubernetes-validations:
                        - message: must not have messaging.warren.dev/broker, which
                            would make the pod a member
                          rule: '!(''messaging.warren.dev/broker'' in self)'
                        - message: each key must be a label's key, such as team or
                            example.com/team
                          rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                            && key.indexOf('/') <= 253)
                      resources:
                        description: Resources are the pod's. The defaults are those
                          of a member.
                        properties:
                          limits:
                            description: Limits are what the member may use at most.
                            properties:
                              cpu:
                                description: CPU is a number of cores, such as 2 or
                                  500m.
                                maxLength: 24
                                x-kubernetes-int-or-string: true
                                x-kubernetes-validations:
                                - message: must be a number of cores, such as 2 or
                                    500m
                                  rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,6}([.][0-9]{1,3})?m?$'')'
                              ephemeral-storage:
                                description: EphemeralStorage is a size. The broker
                                  writes only to its volume, so this covers its logs.
                                maxLength: 24
                                x-kubernetes-int-or-string: true
                                x-kubernetes-validations:
                                - message: must be a size, such as 512Mi or 10Gi
                                  rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,15}([.][0-9]{1,3})?([KMGT]i|[kMGT])?$'')'
                              memory:
                                description: Memory is a size, such as 512Mi.
                                maxLength: 24
                                x-kubernetes-int-or-string: true
                                x-kubernetes-validations:
                                - message: must be a size, such as 512Mi or 10Gi
                                  rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,15}([.][0-9]{1,3})?([KMGT]i|[kMGT])?$'')'
                            type: object
                          requests:
                            description: Requests are what the scheduler reserves.
                            properties:
                              cpu:
                                description: CPU is a number of cores, such as 2 or
                                  500m.
                                maxLength: 24
                                x-kubernetes-int-or-string: true
                                x-kubernetes-validations:
                                - message: must be a number of cores, such as 2 or
                                    500m
                                  rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,6}([.][0-9]{1,3})?m?$'')'
                              ephemeral-storage:
                                description: EphemeralStorage is a size. The broker
                                  writes only to its volume, so this covers its logs.
                                maxLength: 24
                                x-kubernetes-int-or-string: true
                                x-kubernetes-validations:
                                - message: must be a size, such as 512Mi or 10Gi
                                  rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,15}([.][0-9]{1,3})?([KMGT]i|[kMGT])?$'')'
                              memory:
                                description: Memory is a size, such as 512Mi.
                                maxLength: 24
                                x-kubernetes-int-or-string: true
                                x-kubernetes-validations:
                                - message: must be a size, such as 512Mi or 10Gi
                                  rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,15}([.][0-9]{1,3})?([KMGT]i|[kMGT])?$'')'
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .limits.memory
                          message: must be at least 64Mi
                          rule: '!has(self.limits) || !has(self.limits.memory) ||
                            !isQuantity(string(self.limits.memory)) || !quantity(string(self.limits.memory)).isLessThan(quantity(''64Mi''))'
                        - fieldPath: .requests.memory
                          message: must not exceed limits.memory
                          rule: '!has(self.limits) || !has(self.limits.memory) ||
                            !has(self.requests) || !has(self.requests.memory) || !isQuantity(string(self.limits.memory))
                            || !isQuantity(string(self.requests.memory)) || !quantity(string(self.limits.memory)).isLessThan(quantity(string(self.requests.memory)))'
                        - fieldPath: .requests.cpu
                          message: must not exceed limits.cpu
                          rule: '!has(self.limits) || !has(self.limits.cpu) || !has(self.requests)
                            || !has(self.requests.cpu) || !isQuantity(string(self.limits.cpu))
                            || !isQuantity(string(self.requests.cpu)) || !quantity(string(self.limits.cpu)).isLessThan(quantity(string(self.requests.cpu)))'
                      serviceAccountName:
                        description: ServiceAccountName is the pod's, for workload
                          identity. Unset is that of spec.pod. It gets no token for
                          Kubernetes' API.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: 'must be a Kubernetes name: lowercase letters,
                            digits, dashes and dots'
                          rule: self.matches('^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$')
                    type: object
                  secretName:
                    description: |-
                      SecretName names a Secret whose keys become the Job's environment, such as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
                      Its credentials.json is a Google service account's key, and its ca.crt is trusted. Workload identity and volumes need none.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a Kubernetes name: lowercase letters, digits,
                        dashes and dots'
                      rule: self.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')
                  url:
                    description: |-
                      URL is s3://BUCKET/FOLDER, gs://BUCKET/FOLDER, azblob://CONTAINER/FOLDER, or pvc://CLAIM/FOLDER for a volume in this namespace.
                      A query sets options, such as ?region=eu-west-1 or ?endpoint=https://minio.example.com&use_path_style=true.
                    maxLength: 1024
                    type: string
                    x-kubernetes-validations:
                    - message: must be s3://BUCKET/FOLDER, gs://BUCKET/FOLDER, azblob://CONTAINER/FOLDER
                        or pvc://CLAIM/FOLDER, with no spaces; credentials go in secretName
                      rule: self.matches('^(s3|gs|azblob|pvc)://[A-Za-z0-9][-_.A-Za-z0-9]*([/?][^[:space:][:cntrl:]#]*)?$')
                    - message: must be pvc://CLAIM or pvc://CLAIM/FOLDER, with a folder
                        of letters, digits, dashes, dots and underscores
                      rule: '!self.startsWith(''pvc://'') || self.matches(''^pvc://[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?(/[-_A-Za-z0-9][-_.A-Za-z0-9]*)*/?$'')'
                    - message: must not be a member's own volume
                      rule: '!self.startsWith(''pvc://warren-data-'')'
                required:
                - url
                type: object
              service:
                default: {}
                description: Service is the Service that clients connect to.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations are set on the Service.
                    maxProperties: 64
                    type: object
                  externalTrafficPolicy:
                    description: ExternalTrafficPolicy is the Service's, unless its
                      type is ClusterIP. Local keeps the clients' own addresses.
                    enum:
                    - Cluster
                    - Local
                    type: string
                  labels:
                    additionalProperties:
                      description: LabelValue is the value of a label.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be a label''s value: letters and digits, with
                          dashes, dots and underscores between them'
                        rule: self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$')
                    description: Labels are set on the Service. The operator's own
                      labels win.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: each key must be a label's key, such as team or example.com/team
                      rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                        && key.indexOf('/') <= 253)
                  loadBalancerSourceRanges:
                    description: LoadBalancerSourceRanges are the networks that a
                      load balancer admits, such as 10.0.0.0/8. Unset admits all.
                    items:
                      format: cidr
                      maxLength: 49
                      type: string
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: atomic
                  proxyProtocolFrom:
                    description: |-
                      ProxyProtocolFrom are the networks of the load balancers that may name a client's address in a PROXY header,
                      such as 10.0.4.0/24. Connections with no header are served too. A change restarts the pods one at a time.
                    items:
                      format: cidr
                      maxLength: 49
                      type: string
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: atomic
                  type:
                    default: ClusterIP
                    description: Type is the Service's type.
                    enum:
                    - ClusterIP
                    - NodePort
                    - LoadBalancer
                    type: string
                type: object
                x-kubernetes-validations:
                - fieldPath: .loadBalancerSourceRanges
                  message: needs type LoadBalancer
                  rule: '!has(self.loadBalancerSourceRanges) || size(self.loadBalancerSourceRanges)
                    == 0 || self.type == ''LoadBalancer'''
              settings:
                description: Settings tune the broker. A change restarts the pods
                  one at a time.
                properties:
                  consumerTimeout:
                    description: ConsumerTimeout is how long a consumer may hold a
                      message unacknowledged, on queues that do not say. Unset is
                      30m.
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
                  defaultQueueType:
                    description: DefaultQueueType is the type of a queue that a client
                      declares with none, unless its virtual host has a default. Unset
                      is classic.
                    enum:
                    - quorum
                    - classic
                    type: string
                  logLevel:
                    description: LogLevel is the least level that is logged. Unset
                      is info.
                    enum:
                    - debug
                    - info
                    - warn
                    - error
                    type: string
                  maxMessageSize:
                    description: 'MaxMessageSize is the largest message body: up to
                      512Mi, and at most half of the memory limit. Unset is 16Mi,
                      or a sixteenth of the memory limit if that is less.'
                    maxLength: 20
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be from 1 byte to 512Mi
                      rule: '!isQuantity(string(self)) || (!quantity(string(self)).isLessThan(quantity(''1''))
                        && !quantity(string(self)).isGreaterThan(quantity(''512Mi'')))'
                    - message: must be a number of bytes, such as 1048576, 512Mi or
                        1.5G
                      rule: 'type(self) == int ? self >= 0 : self.matches(''^([0-9]{1,18}|[0-9]{1,6}([.][0-9]{1,3})?(k|M|G|T|Ki|Mi|Gi|Ti))$'')'
                  queueMetrics:
                    description: QueueMetrics is how many queues have metrics of their
                      own, the deepest first. Unset is 500.
                    format: int32
                    maximum: 10000
                    minimum: 1
                    type: integer
                type: object
              storage:
                default: {}
                description: Storage is the volume of each member.
                properties:
                  deletionPolicy:
                    default: Retain
                    description: |-
                      DeletionPolicy says what becomes of the volumes when the Broker is deleted.
                      Retain keeps them for a new Broker of the same name.
                    enum:
                    - Retain
                    - Delete
                    type: string
                  size:
                    default: 10Gi
                    description: Size may grow, with no restart, if the storage class
                      allows expansion.
                    maxLength: 24
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a size, such as 512Mi or 10Gi
                      rule: 'type(self) == int ? self >= 0 : self.matches(''^[0-9]{1,15}([.][0-9]{1,3})?([KMGT]i|[kMGT])?$'')'
                    - message: must be at least 1G
                      rule: '!isQuantity(string(self)) || !quantity(string(self)).isLessThan(quantity(''1G''))'
                  storageClassName:
                    description: StorageClassName is immutable. Unset is the cluster's
                      default class.
                    maxLength: 253
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a Kubernetes name: lowercase letters, digits,
                        dashes and dots'
                      rule: self.matches('^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$')
                type: object
                x-kubernetes-validations:
                - fieldPath: .storageClassName
                  message: is immutable, since a volume cannot change its class
                  rule: has(self.storageClassName) == has(oldSelf.storageClassName)
                    && (!has(self.storageClassName) || self.storageClassName == oldSelf.storageClassName)
              suspended:
                description: Suspended stops the pods, and keeps the volumes and all
                  else.
                type: boolean
              tenantLimits:
                description: TenantLimits bound each other namespace, which cannot
                  raise them. The first entry that selects a namespace counts.
                items:
                  description: TenantLimit bounds what a namespace may use, over all
                    its virtual hosts. An unset limit is none.
                  properties:
                    connections:
                      description: Connections is the number of connections to its
                        virtual hosts.
                      format: int32
                      maximum: 1000000000
                      minimum: 0
                      type: integer
                    namespaceSelector:
                      description: NamespaceSelector selects the namespaces, each
                        of which gets these limits. Unset or {} selects all.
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
                    queues:
                      description: Queues is the number of its queues.
                      format: int32
                      maximum: 1000000000
                      minimum: 0
                      type: integer
                    storage:
                      description: Storage is the size of all the messages that are
                        held for it.
                      maxLength: 20
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                      - message: must be a number of bytes, such as 1048576, 512Mi
                          or 1.5G
                        rule: 'type(self) == int ? self >= 0 : self.matches(''^([0-9]{1,18}|[0-9]{1,6}([.][0-9]{1,3})?(k|M|G|T|Ki|Mi|Gi|Ti))$'')'
                    virtualHosts:
                      description: VirtualHosts is the number of its virtual hosts.
                      format: int32
                      maximum: 1000000000
                      minimum: 0
                      type: integer
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              tls:
                description: TLS serves AMQP on 5671 and HTTP on 15671.
                properties:
                  clientCASecretName:
                    description: ClientCASecretName names a Secret whose ca.crt signs
                      the certificates that clients may log in with.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a Kubernetes name: lowercase letters, digits,
                        dashes and dots'
                      rule: self.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')
                  defaultTransport:
                    description: |-
                      DefaultTransport is what the Secrets of the default user, and of Users with no transport, connect by.
                      Unset is TLS. With Plain, turning TLS on changes no application's address until its User asks.
                    enum:
                    - TLS
                    - Plain
                    type: string
                  required:
                    description: Required closes the plain ports, 5672 and 15672.
                    type: boolean
                  secretName:
                    description: SecretName names a kubernetes.io/tls Secret. Renewals
                      apply with no restart.
                    maxLength: 253
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a Kubernetes name: lowercase letters, digits,
                        dashes and dots'
                      rule: self.matches('^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')
                type: object
                x-kubernetes-validations:
                - fieldPath: .secretName
                  message: is needed by the other TLS settings
                  rule: has(self.secretName) || !(has(self.clientCASecretName) ||
                    (has(self.required) && self.required))
            type: object
            x-kubernetes-validations:
            - fieldPath: .external
              message: cannot be added or removed, since the messages would stay behind;
                create another Broker
              rule: (has(self.external) && has(self.external.secretName)) == (has(oldSelf.external)
                && has(oldSelf.external.secretName))
            - fieldPath: .settings.maxMessageSize
              message: must be at most half of resources.limits.memory, which is 512Mi
                unless it is set
              rule: '!has(self.settings) || !has(self.settings.maxMessageSize) ||
                !isQuantity(string(self.settings.maxMessageSize)) || (has(self.resources)
                && has(self.resources.limits) && has(self.resources.limits.memory)
                ? !isQuantity(string(self.resources.limits.memory)) || !quantity(string(self.resources.limits.memory)).sub(quantity(string(self.settings.maxMessageSize))).isLessThan(quantity(string(self.settings.maxMessageSize)))
                : !quantity(string(self.settings.maxMessageSize)).isGreaterThan(quantity(''256Mi'')))'
            - fieldPath: .backup
              message: cannot be set on an external Broker
              rule: '!has(self.backup) || !has(self.external) || !has(self.external.secretName)'
            - fieldPath: .restoreFrom
              message: cannot be set on an external Broker
              rule: '!has(self.restoreFrom) || !has(self.external) || !has(self.external.secretName)'
          status:
            default:
              observedGeneration: -1
            description: BrokerStatus is a broker as the operator last saw it.
            properties:
              alarms:
                description: Alarms say why publishers are blocked.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              assignedIDs:
                description: AssignedIDs says that the pods leave their user and group
                  to the cluster, because it refused the image's and assigns its own.
                type: boolean
              backup:
                description: Backup is how the scheduled backups have gone.
                properties:
                  due:
                    description: Due is the schedule's first time after the last success.
                      It is in the past while a backup runs, or fails.
                    format: date-time
                    type: string
                  lastFailure:
                    description: LastFailure is the newest attempt that failed. It
                      stays after a success.
                    properties:
                      job:
                        description: Job is the Job that made it.
                        type: string
                      message:
                        description: Message says why.
                        type: string
                      time:
                        description: Time is when it ended.
                        format: date-time
                        type: string
                    required:
                    - job
                    - message
                    - time
                    type: object
                  lastSuccess:
                    description: LastSuccess is the newest backup that a Job completed.
                    properties:
                      messages:
                        description: Messages is how many it holds.
                        format: int64
                        type: integer
                      name:
                        description: Name is the backup's, as spec.restoreFrom takes
                          it.
                        type: string
                      time:
                        description: Time is when the Job finished.
                        format: date-time
                        type: string
                      url:
                        description: URL is where it is kept.
                        type: string
                      warning:
                        description: Warning is what went wrong without spoiling it,
                          such as the pruning of older ones.
                        type: string
                    required:
                    - time
                    - url
                    type: object
                  since:
                    description: Since is when the operator first saw spec.backup.
                    format: date-time
                    type: string
                required:
                - since
                type: object
              binding:
                description: Binding names the Secret with the default user's credentials.
                properties:
                  name:
                    description: Name is the Secret's name.
                    type: string
                required:
                - name
                type: object
              caCertificates:
                description: CACertificates is the PEM of the authorities by which
                  clients can check the members' certificate, if its Secret has them.
                type: string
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
              featureLevel:
                description: FeatureLevel is the level in force, what it waits for,
                  and what needs a newer image.
                properties:
                  current:
                    description: Current is the level in force. An image that supports
                      only a lower one cannot run.
                    format: int32
                    type: integer
                  images:
                    description: Images are those that the pods have lately run, the
                      latest last.
                    items:
                      description: ImageLevel is the highest feature level that an
                        image supports.
                      properties:
                        image:
                          description: Image is the image's name.
                          type: string
                        level:
                          description: Level is the highest that it supports.
                          format: int32
                          type: integer
                      required:
                      - image
                      - level
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  needsNewerImage:
                    description: NeedsNewerImage names the fields of the spec that
                      the image cannot put into effect.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  reason:
                    description: Reason says why the level has not risen to the highest
                      that the image supports.
                    type: string
                type: object
              group:
                description: Group identifies the data that the members share. It
                  changes only if every volume is lost.
                type: string
              leader:
                description: Leader is the pod that leads.
                type: string
              members:
                description: Members has an entry for each pod that should exist.
                items:
                  description: BrokerMember is one pod of a Broker.
                  properties:
                    lag:
                      description: Lag is the number of committed log entries that
                        it lacks, while it is not in sync.
                      format: int64
                      type: integer
                    name:
                      description: Name is the pod's.
                      type: string
                    problem:
                      description: Problem says why it is not ready.
                      type: string
                    ready:
                      description: Ready says that it votes and is in sync.
                      type: boolean
                    role:
                      description: Role is Leader, Follower or Learner. It is unset
                        before the pod joins, and while there is no leader.
                      type: string
                  required:
                  - name
                  - ready
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                description: ObservedGeneration is the generation that the conditions
                  describe. It is -1 until the operator has seen the resource.
                format: int64
                type: integer
              readyReplicas:
                description: ReadyReplicas is the number of members that vote and
                  are in sync.
                format: int32
                type: integer
              replicas:
                description: Replicas is the number of pods.
                format: int32
                type: integer
              restored:
                description: Restored is the backup that spec.restoreFrom last put
                  into the volumes.
                properties:
                  messages:
                    description: Messages is how many it holds.
                    format: int64
                    type: integer
                  name:
                    description: Name is the backup's, as spec.restoreFrom takes it.
                    type: string
                  time:
                    description: Time is when the Job finished.
                    format: date-time
                    type: string
                  url:
                    description: URL is where it is kept.
                    type: string
                  warning:
                    description: Warning is what went wrong without spoiling it, such
                      as the pruning of older ones.
                    type: string
                required:
                - time
                - url
                type: object
              revision:
                description: Revision identifies the pod template that all members
                  last ran in good health.
                type: string
              rollout:
                description: Rollout is set while members are being moved to another
                  pod template.
                properties:
                  operatorUpgrade:
                    description: |-
                      OperatorUpgrade says that the operator changed, not the spec, and that it is
                      this Broker's turn. One Broker at a time has it.
                    type: boolean
                  revision:
                    description: Revision identifies the new pod template.
                    type: string
                  updated:
                    description: Updated is the number of pods that have it.
                    format: int32
                    type: integer
                required:
                - revision
                - updated
                type: object
              selector:
                description: Selector is the label selector of the pods.
                type: string
              storageSize:
                anyOf:
                - type: integer
                - type: string
                description: StorageSize is the largest size that a member's volume
                  has, or is on its way to.
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
              tlsSecretName:
                description: TLSSecretName is the Secret that the members serve TLS
                  with, once they all do.
                type: string
              version:
                description: Version is the leader's version of Warren.
                type: string
            type: object
        type: object
        x-kubernetes-validations:
        - message: 'metadata.name also names a Service and a StatefulSet: use at most
            52 lowercase letters, digits and dashes, starting with a letter'
          rule: self.metadata.name.matches('^[a-z]([-a-z0-9]{0,50}[a-z0-9])?$')
        - fieldPath: .spec.storage.size
          message: volumes cannot shrink
          rule: '!isQuantity(string(self.spec.storage.size)) || !quantity(string(self.spec.storage.size)).isLessThan(quantity(string(oldSelf.spec.storage.size)))
            || (has(oldSelf.status) && has(oldSelf.status.storageSize) && !quantity(string(self.spec.storage.size)).isLessThan(quantity(string(oldSelf.status.storageSize))))'
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
