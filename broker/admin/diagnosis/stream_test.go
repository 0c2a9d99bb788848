package diagnosis

import (
	"strings"
	"testing"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/queue"
)

func TestAStreamIsJudgedByItsConsumers(t *testing.T) {
	hung := queue.Stuck{Consumers: 1, Unacked: 5, Longest: 20_000}
	fine := verdict(control.KeepingUp, "", control.Fine)
	for _, c := range []struct {
		lag   int64
		stuck queue.Stuck
		trend Trend
		want  control.Verdict
		says  string
	}{
		{900, hung, Trend{Arrived: 10, Growth: 10}, verdict(control.Stuck, control.StuckConsumer, control.Bad), "nothing for 20s"},
		{900, hung, Trend{Arrived: 10, Finished: 10, Growth: 10}, verdict(control.Stuck, control.StuckConsumer, control.Warning), "holds 5"},
		// Other consumers of the stream can finish more than arrives.
		{900, queue.Stuck{}, Trend{Arrived: 50, Finished: 105, Growth: 45}, verdict(control.Growing, control.SlowConsumers, control.Warning), `"audit" has 900 messages to read. It falls behind by 45/s`},
		// It has just started from the first message.
		{900, queue.Stuck{}, Trend{Arrived: 5, Finished: 20, Growth: 150}, fine, "900 messages to read"},
		{30, queue.Stuck{}, Trend{Arrived: 50, Finished: 45, Growth: 5}, fine, "It retains 1000"},
	} {
		positions := []control.Position{{Name: "ahead", Consumers: 1}, {Name: "audit", Lag: c.lag, Consumers: 1}}
		info := core.QueueStatus{Counts: queue.Counts{Ready: 1000, Consumers: 2}, Stuck: c.stuck, Stream: &control.Stream{Positions: positions}}
		got := Facts{&info, c.trend}.Explain()
		if got.Verdict != c.want || !strings.Contains(got.Summary, c.says) {
			t.Errorf("a lag of %d with %+v: got %+v, want %+v saying %q", c.lag, c.trend, got, c.want, c.says)
		}
	}
}
