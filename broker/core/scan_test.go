package core

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/routing"
	"github.com/warren-mq/warren/broker/wire"
)

func numbered(count int) (bodies []string) {
	for i := range count {
		bodies = append(bodies, strconv.Itoa(i))
	}
	return bodies
}

func TestDelayedMessagesWaitOnDiskAndComeOutInOrder(t *testing.T) {
	for _, durable := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t)
			must(f.DeclareExchange(ExchangeSpec{Name: "later", Type: routing.Delayed, Durable: durable, Arguments: wire.Table{text("x-delayed-type", "fanout")}}))
			f.declare("q", "later")
			bodies := numbered(20_000)
			// The second half is due first.
			for i, half := range [][]string{bodies[10_000:], bodies[:10_000]} {
				f.publish("later", "", persistent.With(wire.Headers, wire.Table{number("x-delay", int64(3_600_000-i))}.Raw()), half...)
			}
			pass(time.Minute)
			if state := f.broker.budget.Used(budget.State); state > 16<<10 {
				t.Errorf("delayed messages take %d bytes of memory", state)
			}
			f.holds("q", 0)
			pass(time.Hour)
			f.drain("q", bodies...)
		})
	}
}

func TestAPurgeTakesStoredRetries(t *testing.T) {
	f := newFixture(t)
	f.declare("q", "", text("x-delayed-retry-type", "all"), number("x-delayed-retry-min", time.Hour.Milliseconds()))
	const count = 10_000
	f.publish("", "q", persistent, numbered(count)...)
	var deliveries []Delivery
	for range count {
		must(f.Get("q", false, func(c *Consumer, e *queue.Entry, _ int64, _ journal.Ticket) {
			deliveries = append(deliveries, Delivery{Consumer: c, Entry: e.Out()})
		}))
	}
	b := f.broker.NewBatch()
	defer b.Close()
	for i := range deliveries[1:] {
		b.Settle(&deliveries[i], queue.Failed)
	}
	b.Commit()
	if purged := must(f.Purge("q")); purged != count-1 {
		t.Errorf("%d were purged", purged)
	}
	f.holds("q", 1)
	stored := 0
	err := f.log.Read(queue.Lane(f.vhost.queues["q"].id, 0), 0, count, func(uint64, []byte) bool {
		stored++
		return true
	})
	if stored != 1 || err != nil {
		t.Errorf("the log has %d messages (%v)", stored, err)
	}
}
