package core

import (
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/wire"
)

// rationed is a sink with room for a set number of messages.
type rationed struct{ room atomic.Int64 }

func (r *rationed) Reserve(int) bool {
	left := r.room.Load()
	return left > 0 && r.room.CompareAndSwap(left, left-1)
}

func (*rationed) Started(*Consumer)                      {}
func (*rationed) Deliver(*queue.Entries, journal.Ticket) {}
func (*rationed) Send(bool)                              {}
func (*rationed) Cancelled()                             {}

func TestAFloodWaitsOnlyForConsumersThatAreWorkingAndBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, sink := newFixture(t), new(rationed)
		f.declare("q", "")
		consumer := must(f.Consume(ConsumerSpec{Queue: "q", NoAck: true}, sink))
		allow := func(messages int64) {
			sink.room.Store(messages)
			consumer.Resume()
		}
		flood := func() time.Duration {
			b := f.route("", "q", wire.NoProperties, strings.Repeat("m", 5<<20))
			defer b.Close()
			b.Commit()
			began := time.Now()
			b.Backoff().Wait()
			return time.Since(began)
		}
		if allow(1); flood() != 0 {
			t.Error("it waited for a consumer that kept up")
		}
		time.AfterFunc(time.Millisecond, func() { allow(1) })
		if waited := flood(); waited != time.Millisecond {
			t.Errorf("the consumer caught up after 1 ms, and the publisher waited %v", waited)
		}
		if waited := flood(); waited == 0 || waited > atWork*time.Millisecond {
			t.Errorf("it waited %v for a consumer that fell behind", waited)
		}
		if time.Sleep(time.Second); flood() != 0 {
			t.Error("it waited for a consumer that had stopped")
		}
	})
}
