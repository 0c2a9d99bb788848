package metrics

import (
	"cmp"
	"slices"
	"strings"

	"github.com/warren-mq/warren/broker/admin/manage"
	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/topology"
)

// MaxQueues is how many queues have series of their own, unless the node says otherwise.
const MaxQueues = 500

// broker adds what only the leader knows. Counters start again with each leadership.
func (s scrape) broker(f manage.Figures) {
	s.counter("messages_published", "Messages that clients published.")(f.Totals.Received)
	s.counter("messages_routed", "Copies of messages that entered queues.")(f.Totals.Published)
	s.counter("messages_unroutable", "Messages that matched no queue.")(f.Totals.Unroutable)
	s.counter("messages_refused", "Copies of messages that a full queue refused.")(f.Totals.Refused)
	s.counter("messages_delivered", "Deliveries, to consumers and by basic.get.")(f.Totals.Delivered)
	s.counter("messages_redelivered", "Deliveries that were marked as redelivered.")(f.Totals.Redelivered)
	s.counter("messages_acked", "Deliveries that were acknowledged.")(f.Totals.Acknowledged)
	s.counter("messages_dead", "Messages that were rejected, expired or over a limit.")(f.Totals.Died)
	s.counter("messages_deduplicated", "Messages that were dropped as duplicates.")(f.Totals.Duplicates)
	s.counter("traces_dropped", "Events that were not published to amq.rabbitmq.trace, for lack of room.")(f.Totals.Untraced)
	s.counter("queues_created", "Queues that were created.")(f.Totals.QueuesCreated)
	s.counter("queues_deleted", "Queues that were deleted.")(f.Totals.QueuesDeleted)
	s.counter("connections_opened", "AMQP connections that were opened.")(f.Churn.ConnectionsOpened)
	s.counter("channels_opened", "AMQP channels that were opened.")(f.Churn.ChannelsOpened)
	s.gauge("connections", "Open AMQP connections.")(f.Churn.ConnectionsOpened - f.Churn.ConnectionsClosed)
	s.gauge("channels", "Open AMQP channels.")(f.Churn.ChannelsOpened - f.Churn.ChannelsClosed)
	s.gauge("vhosts", "Virtual hosts.")(int64(len(f.VHosts)))
	s.gauge("memory_limit_bytes", "The memory that the process may use.")(f.MemoryLimit)

	alarm := s.gauge("alarm", "1 while publishers are blocked for lack of this resource.", "resource")
	alarm(oneIf(slices.Contains(f.Alarms, budget.LowOnMemory)), "memory")
	alarm(oneIf(slices.Contains(f.Alarms, budget.LowOnDisk)), "disk")

	caughtUp := s.gauge("raft_member_caught_up", "1 if the member is reachable and could take over.", "member")
	lag := s.gauge("raft_member_lag_entries", "Committed log entries that the member lacks.", "member")
	seen := map[string]bool{}
	// A member that is being replaced shares its address with its successor. A lone broker may have none.
	for _, member := range f.Members {
		if name := cmp.Or(member.Address, member.ID); !seen[name] {
			seen[name] = true
			caughtUp(oneIf(member.CaughtUp), name)
			lag(int64(member.Lag), name)
		}
	}
}

// reported is a queue that may get series of its own.
type reported struct {
	vhost, name string
	counts      queue.Counts
	totals      queue.Totals
	stream      *control.Stream
	outlook
}

// deepestFirst puts the deepest queues first, and then those that have carried the most.
func deepestFirst(a, b *reported) int {
	if c := cmp.Or(cmp.Compare(b.counts.Held(), a.counts.Held()), cmp.Compare(b.totals.Published, a.totals.Published)); c != 0 {
		return c
	}
	return cmp.Or(cmp.Compare(a.vhost, b.vhost), cmp.Compare(a.name, b.name))
}

// shortLived queues are left out, since each new name would be a new series for Prometheus to keep.
func shortLived(q *core.QueueInfo) bool {
	_, expires := q.Effective().Get(topology.Expires)
	return q.Exclusive || q.AutoDelete || expires || strings.HasPrefix(q.Name, "amq.")
}

// objects adds the sums of all queues and exchanges, and returns the queues that get series of their own.
func (s scrape) objects(f manage.Figures, most int) []*reported {
	var queues, exchanges int64
	var sum queue.Counts
	chosen := newFairPicker(most, f)
	var candidate reported
	for q := range f.Queues {
		queues++
		sum.Ready += q.Counts.Ready
		sum.ReadyBytes += q.Counts.ReadyBytes
		sum.Unacked += q.Counts.Unacked
		sum.Delayed += q.Counts.Delayed
		sum.Waiting += q.Counts.Waiting
		sum.Damaged += q.Counts.Damaged
		sum.Consumers += q.Counts.Consumers
		if !shortLived(q) {
			candidate = reported{q.VHost, q.Name, q.Counts, q.Totals, q.Stream, outlookOf(q, f.Rates)}
			chosen.Offer(&candidate, q.Subscriber)
		}
	}
	for x := range f.Exchanges {
		exchanges++
		sum.Delayed += x.Delayed
		sum.Waiting += x.Waiting
		sum.Damaged += x.Damaged
	}
	shown := chosen.Sorted()
	s.gauge("exchanges", "Exchanges.")(exchanges)
	s.gauge("queues", "Queues.")(queues)
	s.gauge("queues_unreported", "Queues that have no series of their own.")(queues - int64(len(shown)))
	s.gauge("consumers", "Consumers.")(sum.Consumers)
	s.gauge("messages_ready", "Messages that wait for a consumer.")(sum.Ready)
	s.gauge("messages_ready_bytes", "The bodies of the messages that wait for a consumer.")(sum.ReadyBytes)
	s.gauge("messages_unacked", "Messages that consumers hold.")(sum.Unacked)
	s.gauge("messages_delayed", "Messages that wait for their time, or for a dead-letter target.")(sum.Delayed)
	s.gauge("messages_waiting", "Dead letters and due messages that have nowhere to go. They are among the delayed.")(sum.Waiting)
	s.gauge("messages_damaged", "Messages that cannot be read, and have been set aside.")(sum.Damaged)
	return shown
}

func (s scrape) queues(queues []*reported) {
	labels := []string{"vhost", "queue"}
	ready := s.gauge("queue_messages_ready", "Messages in the queue that wait for a consumer.", labels...)
	unacked := s.gauge("queue_messages_unacked", "Messages that the queue's consumers hold.", labels...)
	delayed := s.gauge("queue_messages_delayed", "Messages in the queue that wait for their time, or for a dead-letter target.", labels...)
	waiting := s.gauge("queue_messages_waiting", "Dead letters in the queue that have nowhere to go.", labels...)
	damaged := s.gauge("queue_messages_damaged", "Messages in the queue that cannot be read.", labels...)
	consumers := s.gauge("queue_consumers", "The queue's consumers.", labels...)
	published := s.counter("queue_messages_published", "Messages that entered the queue.", labels...)
	delivered := s.counter("queue_messages_delivered", "Deliveries from the queue.", labels...)
	dead := s.counter("queue_messages_dead", "Messages in the queue that were rejected, expired or over a limit.", labels...)
	dropped := s.counter("queue_messages_dropped", "Those of the queue's dead messages that a length limit pushed out.", labels...)
	for _, q := range queues {
		ready(q.counts.Ready, q.vhost, q.name)
		unacked(q.counts.Unacked, q.vhost, q.name)
		delayed(q.counts.Delayed, q.vhost, q.name)
		waiting(q.counts.Waiting, q.vhost, q.name)
		damaged(q.counts.Damaged, q.vhost, q.name)
		consumers(q.counts.Consumers, q.vhost, q.name)
		published(q.totals.Published, q.vhost, q.name)
		delivered(q.totals.Delivered, q.vhost, q.name)
		dead(q.totals.Died, q.vhost, q.name)
		dropped(q.totals.Dropped, q.vhost, q.name)
	}
}
