apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: warren
spec:
  groups:
    - name: warren
      rules:
        - alert: WarrenNoLeader
          expr: max by (namespace, broker) (warren_raft_leader) == 0
          for: 1m
          labels: {severity: critical}
          annotations:
            summary: "Broker {{ $labels.namespace }}/{{ $labels.broker }} has no leader and serves no clients."
            description: "A majority of its pods must run and reach each other. Its status names the members that are missing."
        - alert: WarrenBrokerUnavailable
          expr: max by (broker_namespace, broker) (warren_broker_available) == 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "Broker {{ $labels.broker_namespace }}/{{ $labels.broker }} serves no clients."
            description: "Its status says why. A pod that is not scheduled, or cannot start, has no metrics of its own."
        - alert: WarrenResourceNotReady
          # What only waits for its Broker is left to that Broker's alerts.
          expr: max by (kind, resource_namespace, name) (warren_resource_ready{kind!="Shovel", reason!="BrokerNotReady"}) == 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.kind }} {{ $labels.resource_namespace }}/{{ $labels.name }} is not ready."
            description: "What its manifest asks for is not in force. `kubectl describe` says why."
        - alert: WarrenShovelStuck
          expr: max by (resource_namespace, name) (warren_resource_ready{kind="Shovel", reason!="BrokerNotReady"}) == 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "Shovel {{ $labels.resource_namespace }}/{{ $labels.name }} is not moving messages."
            description: "They wait at the source, and none is lost. Its status names the queue and the reason."
        - alert: WarrenBackupStale
          expr: time() - max by (broker_namespace, broker) (warren_backup_due_timestamp_seconds) > 3600
          # A Broker that was suspended is overdue until its first backup.
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "The backup of Broker {{ $labels.broker_namespace }}/{{ $labels.broker }} is over an hour overdue."
            description: "Its condition BackedUp says why, and status.backup.lastSuccess says how old the last one is."
        - alert: WarrenPodDown
          expr: up{job="warren"} == 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "Broker pod {{ $labels.namespace }}/{{ $labels.pod }} does not answer."
            description: "Look at its events and log. If it is the only member, clients are not being served."
        - alert: WarrenMemberBehind
          expr: warren_raft_member_caught_up == 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "Member {{ $labels.member }} of {{ $labels.namespace }}/{{ $labels.broker }} is unreachable or behind."
            description: "The broker has less redundancy than it should. Check that member's pod, disk and network."
        - alert: WarrenDataDamaged
          expr: warren_store_damaged_segments > 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "Stored data on {{ $labels.namespace }}/{{ $labels.pod }} is damaged, and no other member has made it good."
            description: "Its log names the file. Bring back any missing members; a lone broker needs a backup or warren check."
        - alert: WarrenLeaderFlapping
          expr: max by (namespace, broker) (changes(warren_raft_term[15m])) > 6
          labels: {severity: warning}
          annotations:
            summary: "Broker {{ $labels.namespace }}/{{ $labels.broker }} keeps changing its leader."
            description: "Each change closes client connections. Look for CPU throttling, a slow disk or packet loss."
        - alert: WarrenPublishersBlocked
          expr: warren_alarm == 1
          for: 1m
          labels: {severity: critical}
          annotations:
            summary: "Broker {{ $labels.namespace }}/{{ $labels.broker }} is low on {{ $labels.resource }} and is blocking publishers."
            description: "Drain the deepest queues, or raise spec.storage.size or the memory limit."
        - alert: WarrenVirtualHostHeldBack
          expr: max by (namespace, broker, vhost) (warren_vhost_blocked) == 1
          for: 1m
          labels: {severity: warning}
          annotations:
            summary: "The publishers of virtual host {{ $labels.vhost }} on {{ $labels.namespace }}/{{ $labels.broker }} are held back."
            description: "It is at a storage limit, or uses the most of what the broker is short of. Drain its queues, or raise the limit."
        - alert: WarrenLimitNear
          expr: max by (namespace, broker, kind, name, resource) (warren_limit_used > 0.9 * warren_limit)
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "The {{ $labels.kind }} {{ $labels.name }} on {{ $labels.namespace }}/{{ $labels.broker }} has used over 90% of its limit on {{ $labels.resource }}."
            description: "At the limit its publishers wait, or what it opens is refused. `kubectl warren status` shows the figures."
        - alert: WarrenDeadLettersWaiting
          expr: max by (namespace, broker) (warren_messages_waiting) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "Dead letters on {{ $labels.namespace }}/{{ $labels.broker }} have nowhere to go."
            description: "Their target is missing or full. `kubectl warren status` names the queues and the reason."
        - alert: WarrenMessagesDamaged
          expr: max by (namespace, broker) (warren_messages_damaged) > 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "Messages on {{ $labels.namespace }}/{{ $labels.broker }} cannot be read, and have been set aside."
            description: "`kubectl warren status` names the queues, whose other messages are still delivered."
        - alert: WarrenDiskFilling
          expr: >-
            predict_linear(warren_disk_free_bytes[1h], 4 * 3600) < 0
            and warren_disk_free_bytes < 0.5 * warren_disk_size_bytes
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "The volume of {{ $labels.namespace }}/{{ $labels.pod }} will be full within four hours."
            description: "Drain the deepest queues, or raise spec.storage.size."
        - alert: WarrenQueueHasNoConsumers
          expr: >-
            max by (namespace, broker, vhost, queue) (
              warren_queue_messages_ready > 0 and warren_queue_consumers == 0
              and increase(warren_queue_messages_delivered_total[1d]) > 0
              unless warren_stream_next_offset)
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "Queue {{ $labels.queue }} in {{ $labels.vhost }} on {{ $labels.namespace }}/{{ $labels.broker }} holds messages and has lost its consumers."
            description: "It was consumed within the last day. Check the application that reads it."
        - alert: WarrenQueueGrowing
          # The broker judges by the last few seconds, so the slope is there for a queue that grows in bursts.
          expr: >-
            max by (namespace, broker, vhost, queue) (
              warren_queue_messages_ready + warren_queue_messages_unacked > 1000
              and ignoring (state, cause) (warren_queue_state{state="growing"} or deriv(warren_queue_messages_ready[10m]) > 0)
              unless warren_stream_next_offset)
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: "Queue {{ $labels.queue }} in {{ $labels.vhost }} on {{ $labels.namespace }}/{{ $labels.broker }} has been growing for half an hour."
            description: "Its consumers are slower than its publishers. Add consumers, or raise their prefetch."
        - alert: WarrenQueueStuck
          expr: max by (namespace, broker, vhost, queue) (warren_queue_state{cause=~"stuck_consumer|stuck_group|retries"})
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "Queue {{ $labels.queue }} in {{ $labels.vhost }} on {{ $labels.namespace }}/{{ $labels.broker }} has a consumer that acknowledges nothing, a stuck message group, or only retries."
            description: "`kubectl warren status` says which, and names a stuck consumer's connection."
        - alert: WarrenQueueMessageOld
          # A queue that nobody consumes, such as one of dead letters, is meant to keep its messages.
          expr: >-
            max by (namespace, broker, vhost, queue) (
              warren_queue_oldest_message_age_seconds > 1800
              and (warren_queue_consumers > 0 or increase(warren_queue_messages_delivered_total[1d]) > 0)
              unless warren_stream_next_offset)
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "Queue {{ $labels.queue }} in {{ $labels.vhost }} on {{ $labels.namespace }}/{{ $labels.broker }} has a message that has waited over half an hour."
            description: "`kubectl warren status` says why it is not draining."
        - alert: WarrenMessagesDeadLettered
          # Expiry in a queue with no consumer is how applications delay a message.
          expr: >-
            sum by (namespace, broker, vhost, queue) (
              increase(warren_queue_messages_dead_lettered_total[15m]) > 0
              unless (warren_queue_messages_dead_lettered_total{reason="expired"} and ignoring (reason) warren_queue_consumers == 0))
          labels: {severity: warning}
          annotations:
            summary: "Queue {{ $labels.queue }} in {{ $labels.vhost }} on {{ $labels.namespace }}/{{ $labels.broker }} is dead-lettering messages."
            description: "`kubectl warren find` with --died-in counts them by reason in the queue that takes them, and can move them back."
        - alert: WarrenQueuesUnmonitored
          expr: >-
            max by (namespace, broker) (warren_queues - warren_queues_unreported) > 0
            unless on (namespace, broker) warren_queue_consumers
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "The queues of {{ $labels.namespace }}/{{ $labels.broker }} have no series, so no alert about them can fire."
            description: "A shared Broker names its queues only to a login. Apply config/prometheus/shared in its namespace."
        - alert: WarrenMessagesUnroutable
          expr: sum by (namespace, broker) (rate(warren_messages_unroutable_total[5m])) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "Broker {{ $labels.namespace }}/{{ $labels.broker }} is getting messages that match no queue."
            description: "`kubectl warren status` names the exchange, and `kubectl warren unroutable` the keys and publishers. An alternate exchange can catch them."
        - alert: WarrenOperatorDown
          expr: absent(up{job="warren-operator"} == 1)
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "The Warren operator is not running."
            description: "Brokers go on serving, but changes to resources are not applied."
        - alert: WarrenOperatorFailing
          expr: sum by (controller) (rate(controller_runtime_reconcile_errors_total{job="warren-operator"}[5m])) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "The {{ $labels.controller }} controller keeps failing."
            description: "`kubectl get warren -A` shows which resources are not ready, and why."
