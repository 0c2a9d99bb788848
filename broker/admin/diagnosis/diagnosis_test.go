package diagnosis

import (
	"strings"
	"testing"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/queue"
)

func TestVerdicts(t *testing.T) {
	type info = core.QueueStatus
	type counts = queue.Counts
	dlx := &queue.DeadLetter{Exchange: "failed"}
	quota := &budget.Alarm{Reasons: []string{"at the storage limit of vhost 'shop' (5 bytes)"}}
	hung := queue.Stuck{Consumers: 1, Unacked: 25, Longest: 95_000}
	poisoned := queue.Stuck{Groups: queue.StuckGroups{Count: 1, Behind: 900, Longest: 60_000}}
	for _, c := range []struct {
		queue info
		trend Trend
		want  control.Verdict
		says  string
	}{
		{info{}, Trend{}, verdict(control.Empty, "", control.Fine), "no message"},
		{info{Counts: counts{Consumers: 1}}, Trend{Arrived: 50, Finished: 50}, verdict(control.KeepingUp, "", control.Fine), "50/s"},
		// The depth of a busy queue wavers.
		{info{Counts: counts{Unacked: 900, Consumers: 9}}, Trend{Arrived: 9000, Finished: 8850, Growth: 150}, verdict(control.KeepingUp, "", control.Fine), "keep up"},
		// With no prefetch, everything is delivered at once and nothing is ready.
		{info{Counts: counts{Unacked: 1850, Consumers: 1}}, Trend{Arrived: 50, Finished: 20, Growth: 30}, verdict(control.Growing, control.SlowConsumers, control.Warning), "grows by 30/s"},
		{info{Counts: counts{Ready: 700, Consumers: 1}}, Trend{Finished: 100, Growth: -100}, verdict(control.Draining, "", control.Fine), "about 7s"},
		{info{Counts: counts{Ready: 7, Unacked: 1, Consumers: 1}}, Trend{}, verdict(control.Draining, "", control.Fine), "at work"},
		{info{Counts: counts{Ready: 7}}, Trend{Finished: 1, Growth: -1}, verdict(control.Draining, "", control.Fine), "shrinks"},
		{info{Counts: counts{Ready: 1}}, Trend{}, verdict(control.Stuck, control.NoConsumer, control.Warning), "its 1 message."},
		{info{Counts: counts{Ready: 9}, Blocked: quota}, Trend{}, verdict(control.Stuck, control.NoConsumer, control.Warning), "storage limit"},
		{info{Counts: counts{Ready: 90}}, Trend{Arrived: 2.5, Growth: 2.5}, verdict(control.Growing, control.NoConsumer, control.Bad), "2.5/s"},
		{info{Counts: counts{Ready: 90}, HasTTL: true, DeadLetter: dlx}, Trend{Arrived: 5, Growth: 5}, verdict(control.Draining, control.Expiry, control.Fine), "'failed'"},
		{info{Counts: counts{Ready: 90}, HasTTL: true, DeadLetter: dlx, Totals: queue.Totals{Delivered: 7}}, Trend{Arrived: 5, Growth: 5}, verdict(control.Growing, control.NoConsumer, control.Bad), "no consumer"},
		{info{Counts: counts{Ready: 90}, HasTTL: true}, Trend{Arrived: 5, Expired: 5}, verdict(control.Dropping, control.Expiry, control.Warning), "discarded"},
		{info{Counts: counts{Ready: 700, Consumers: 1}}, Trend{Requeued: 100}, verdict(control.Retrying, control.Retries, control.Bad), "back at 100/s"},
		{info{Counts: counts{Delayed: 5, Consumers: 1}, DelaysRetries: true}, Trend{}, verdict(control.Retrying, control.Retries, control.Warning), "5 messages"},
		{info{Counts: counts{Consumers: 1}}, Trend{Arrived: 100, Finished: 100, Requeued: 1}, verdict(control.KeepingUp, "", control.Fine), "keep up"},
		{info{Counts: counts{Consumers: 1}, DeadLetter: dlx}, Trend{Arrived: 9, Rejected: 9}, verdict(control.Dropping, control.Rejections, control.Warning), "'failed'"},
		{info{Counts: counts{Ready: 10}, Overflow: queue.DropHead}, Trend{Arrived: 50, Overflowed: 50}, verdict(control.Dropping, control.LengthLimit, control.Bad), "pushes out"},
		{info{Counts: counts{Ready: 10}, Overflow: queue.RejectPublish}, Trend{Overflowed: 50}, verdict(control.Dropping, control.LengthLimit, control.Bad), "refuses"},
		{info{Counts: counts{Ready: 9, Unacked: 25, Consumers: 1}, Stuck: hung}, Trend{}, verdict(control.Stuck, control.StuckConsumer, control.Bad), "nothing for 1m35s"},
		{info{Counts: counts{Unacked: 25, Consumers: 6}, Stuck: hung}, Trend{Arrived: 9, Finished: 9}, verdict(control.Stuck, control.StuckConsumer, control.Warning), "One of its 6 consumers holds 25"},
		{info{Counts: counts{Unacked: 2}, Stuck: queue.Stuck{Unacked: 2, Unclaimed: 2, Longest: 20_000}}, Trend{}, verdict(control.Stuck, control.StuckConsumer, control.Warning), "basic.get"},
		{info{Counts: counts{Unacked: 25, Consumers: 1}, Stuck: hung, Blocked: quota}, Trend{}, verdict(control.Stuck, control.OverQuota, control.Bad), "storage limit"},
		{info{Counts: counts{Delayed: 3, Waiting: 3}, WaitingReason: "queue 'dead' is full"}, Trend{}, verdict(control.Stuck, control.DeadLetterTarget, control.Bad), "3 dead letters cannot leave: queue 'dead' is full"},
		{info{Counts: counts{Delayed: 3, Waiting: 3}, WaitsForStorage: true}, Trend{}, verdict(control.Stuck, control.OverQuota, control.Bad), "cannot leave"},
		{info{Counts: counts{Ready: 900, Consumers: 4}, Stuck: poisoned}, Trend{Arrived: 50, Finished: 50}, verdict(control.Stuck, control.StuckGroup, control.Warning), "900 messages held back in 1 group"},
		{info{Counts: counts{Ready: 900, Consumers: 4}, Stuck: poisoned}, Trend{Arrived: 50, Finished: 40, Growth: 10}, verdict(control.Stuck, control.StuckGroup, control.Warning), "grows by 10/s"},
		{info{Counts: counts{Ready: 900}, Stuck: poisoned}, Trend{}, verdict(control.Stuck, control.NoConsumer, control.Warning), "no consumer"},
		{info{Counts: counts{Damaged: 1}}, Trend{}, verdict(control.Stuck, control.Damage, control.Warning), "set aside"},
	} {
		got := Facts{&c.queue, c.trend}.Explain()
		if got.Verdict != c.want || !strings.Contains(got.Summary, c.says) {
			t.Errorf("%+v with %+v: got %+v, want %+v saying %q", c.queue.Counts, c.trend, got, c.want, c.says)
		}
	}
}

func TestAGrowingQueueComesBeforeADeeperOneThatIsIdle(t *testing.T) {
	idle := Facts{&core.QueueStatus{Counts: queue.Counts{Ready: 1e9}}, Trend{}}
	growing := Facts{&core.QueueStatus{Counts: queue.Counts{Ready: 50, Consumers: 1}}, Trend{Arrived: 2, Finished: 1, Growth: 1}}
	if growing.Urgency() <= idle.Urgency() {
		t.Errorf("the growing queue has urgency %v, and the idle one %v", growing.Urgency(), idle.Urgency())
	}
}
