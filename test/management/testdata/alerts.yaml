# For promtool test rules: nothing fires for a healthy broker, and everything for a sick one.
rule_files: [rules.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="warren"}', values: 1x60}
      - {series: 'up{job="warren-operator"}', values: 1x60}
      - {series: 'warren_raft_leader{pod="a"}', values: 1x30 0x29}
      - {series: 'warren_raft_leader{pod="b"}', values: 0x30 1x29}
      - {series: warren_raft_term, values: 2x30 3x29}
      - {series: warren_raft_member_caught_up, values: 1x55 0x4}
      - {series: warren_store_damaged_segments, values: 0x57 1x2}
      - {series: warren_broker_available, values: 1x57 0x2}
      - {series: warren_vhost_blocked, values: 0x60}
      - {series: 'warren_limit{resource="queues"}', values: 100x60}
      - {series: 'warren_limit_used{resource="queues"}', values: 90x60}
      - {series: 'warren_limit{resource="connections"}', values: 0x60}
      - {series: 'warren_limit_used{resource="connections"}', values: 0x60}
      - {series: warren_messages_waiting, values: 0x55 7x4}
      - {series: warren_messages_damaged, values: 0x60}
      - {series: warren_alarm, values: 0x60}
      - {series: warren_disk_size_bytes, values: 1000x60}
      - {series: warren_disk_free_bytes, values: 900-1x60}
      - {series: warren_messages_unroutable_total, values: 5x60}
      - {series: controller_runtime_reconcile_errors_total, values: 5x60}
      - {series: warren_queues, values: 3x60}
      - {series: warren_queues_unreported, values: 2x60}
      # A dead-letter queue, which nobody ever consumes.
      - {series: warren_queue_messages_ready, values: 5000x60}
      - {series: warren_queue_consumers, values: 0x60}
      - {series: warren_queue_messages_delivered_total, values: 0x60}
      - {series: warren_queue_messages_unacked, values: 0x60}
      - {series: 'warren_queue_state{state="stuck", cause="no_consumer"}', values: 1x60}
      - {series: warren_queue_oldest_message_age_seconds, values: 9000+60x60}
      # What a stream retains is no backlog.
      - {series: 'warren_stream_next_offset{queue="stream"}', values: 2000+100x60}
      - {series: 'warren_queue_messages_ready{queue="stream"}', values: 2000+100x60}
      - {series: 'warren_queue_messages_unacked{queue="stream"}', values: 0x60}
      - {series: 'warren_queue_messages_delivered_total{queue="stream"}', values: 0+1x60}
      - {series: 'warren_queue_consumers{queue="stream"}', values: 0x60}
      - {series: 'warren_queue_oldest_message_age_seconds{queue="stream"}', values: 9000+60x60}
      # The first series also serve for a queue that delays messages by letting them expire.
      - {series: 'warren_queue_messages_dead_lettered_total{reason="expired"}', values: 0+5x60}
      - {series: 'warren_queue_messages_dead_lettered_total{reason="rejected"}', values: 0x60}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 60m, exp_samples: []}

  - interval: 1m
    input_series:
      - {series: 'up{job="warren"}', values: 0x60}
      - {series: warren_raft_leader, values: 0x60}
      - {series: warren_raft_term, values: 2+1x60}
      - {series: warren_raft_member_caught_up, values: 0x60}
      - {series: warren_store_damaged_segments, values: 1x60}
      - {series: warren_broker_available, values: 0x60}
      - {series: 'warren_resource_ready{name="a", reason="Conflict"}', values: 0x60}
      - {series: 'warren_resource_ready{name="b", reason="BrokerNotReady"}', values: 0x60}
      - {series: warren_vhost_blocked, values: 1x60}
      - {series: warren_limit, values: 100x60}
      - {series: warren_limit_used, values: 91x60}
      - {series: warren_messages_waiting, values: 1x60}
      - {series: warren_messages_damaged, values: 1x60}
      - {series: warren_alarm, values: 1x60}
      - {series: warren_disk_size_bytes, values: 1000x60}
      - {series: warren_disk_free_bytes, values: 600-5x60}
      - {series: warren_messages_unroutable_total, values: 0+1x60}
      - {series: 'controller_runtime_reconcile_errors_total{job="warren-operator"}', values: 0+1x60}
      - {series: 'warren_queues{broker="shared"}', values: 3x60}
      - {series: 'warren_queues_unreported{broker="shared"}', values: 2x60}
      - {series: warren_queue_messages_ready, values: 1000+100x60}
      - {series: warren_queue_consumers, values: 1x10 0x49}
      - {series: warren_queue_messages_delivered_total, values: 0+10x10 100x49}
      - {series: warren_queue_messages_unacked, values: 0x60}
      - {series: 'warren_queue_state{state="retrying", cause="retries"}', values: 1x60}
      - {series: warren_queue_oldest_message_age_seconds, values: 0+60x60}
      - {series: 'warren_queue_messages_dead_lettered_total{reason="rejected"}', values: 0x55 1x4}
      # Its consumer has no prefetch, so nothing is ever ready.
      - {series: 'warren_queue_messages_ready{queue="unbounded"}', values: 0x60}
      - {series: 'warren_queue_messages_unacked{queue="unbounded"}', values: 1000+100x60}
      - {series: 'warren_queue_state{queue="unbounded", state="growing", cause="slow_consumers"}', values: 1x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="WarrenNoLeader"}', value: 1}
          - {labels: '{alertname="WarrenBrokerUnavailable"}', value: 1}
          - {labels: '{alertname="WarrenResourceNotReady"}', value: 1}
          - {labels: '{alertname="WarrenPodDown"}', value: 1}
          - {labels: '{alertname="WarrenMemberBehind"}', value: 1}
          - {labels: '{alertname="WarrenDataDamaged"}', value: 1}
          - {labels: '{alertname="WarrenLeaderFlapping"}', value: 1}
          - {labels: '{alertname="WarrenPublishersBlocked"}', value: 1}
          - {labels: '{alertname="WarrenVirtualHostHeldBack"}', value: 1}
          - {labels: '{alertname="WarrenLimitNear"}', value: 1}
          - {labels: '{alertname="WarrenDeadLettersWaiting"}', value: 1}
          - {labels: '{alertname="WarrenMessagesDamaged"}', value: 1}
          - {labels: '{alertname="WarrenDiskFilling"}', value: 1}
          - {labels: '{alertname="WarrenQueueHasNoConsumers"}', value: 1}
          - {labels: '{alertname="WarrenQueueGrowing"}', value: 2}
          - {labels: '{alertname="WarrenQueueStuck"}', value: 1}
          - {labels: '{alertname="WarrenQueueMessageOld"}', value: 1}
          - {labels: '{alertname="WarrenMessagesDeadLettered"}', value: 1}
          - {labels: '{alertname="WarrenQueuesUnmonitored"}', value: 1}
          - {labels: '{alertname="WarrenMessagesUnroutable"}', value: 1}
          - {labels: '{alertname="WarrenOperatorDown"}', value: 1}
          - {labels: '{alertname="WarrenOperatorFailing"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'up{job="warren-operator"}', values: 1x180}
      # Each is first due after an hour. The hourly one succeeds five minutes later each time.
      - {series: 'warren_backup_due_timestamp_seconds{broker_namespace="shop", broker="hourly"}', values: 3600x64 7200x59 10800x56}
      - {series: 'warren_backup_due_timestamp_seconds{broker_namespace="shop", broker="daily"}', values: 86400x180}
      - {series: 'warren_backup_due_timestamp_seconds{broker_namespace="shop", broker="failing"}', values: 3600x180}
      # One Shovel is stuck for changing reasons, and the other waits for a moment.
      - {series: 'warren_resource_ready{kind="Shovel", resource_namespace="shop", name="stuck", reason="Waiting"}', values: _x160 0x14 stale}
      - {series: 'warren_resource_ready{kind="Shovel", resource_namespace="shop", name="stuck", reason="Reconnecting"}', values: _x175 0x5}
      - {series: 'warren_resource_ready{kind="Shovel", resource_namespace="shop", name="busy", reason="Running"}', values: 1x174 stale}
      - {series: 'warren_resource_ready{kind="Shovel", resource_namespace="shop", name="busy", reason="Waiting"}', values: _x175 0x5}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 130m, exp_samples: []}
      - expr: count by (alertname, broker, name) (ALERTS{alertstate="firing"})
        eval_time: 180m
        exp_samples:
          - {labels: '{alertname="WarrenBackupStale", broker="failing"}', value: 1}
          - {labels: '{alertname="WarrenShovelStuck", name="stuck"}', value: 1}
