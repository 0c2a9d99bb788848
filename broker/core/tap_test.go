package core

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/test/poll"
)

func TestTapsAndMissesGiveTheirMemoryBack(t *testing.T) {
	f := newFixture(t)
	before := f.Account().Holds(budget.State)
	must(f.DeclareExchange(ExchangeSpec{Name: "x", Type: "fanout"}))
	withExchange := f.Account().Holds(budget.State)
	id := must(f.OpenTap(control.TapRequest{Exchange: "x"}))
	f.publish("x", "k", persistent, "lost")
	if got := f.Account().Holds(budget.State) - withExchange; got != tapBytes+missesSize {
		t.Errorf("a tap and an unroutable message are charged %d bytes", got)
	}

	// Its reader has gone, and its time runs out.
	must(f.findTap(id)).timer.Reset(0)
	poll.Until(t, "the tap has ended", func() bool { return f.Account().Holds(budget.State) == withExchange+missesSize })
	if f.vhost.exchanges["x"].taps.Load() != nil {
		t.Error("the exchange still has its tap")
	}
	if err := f.DeleteExchange("x", false); err != nil {
		t.Fatal(err)
	}
	if got := f.Account().Holds(budget.State); got != before {
		t.Errorf("%d bytes are still charged", got-before)
	}
}

// Removals from anywhere in a backlog must not race with the reads that feed a consumer.
func TestAMessageIsEitherRemovedOrDelivered(t *testing.T) {
	const count = 3000
	f := newFixture(t)
	f.declare("q", "")
	for i := range count {
		f.publish("", "q", persistent, fmt.Sprintf("%500d", i))
	}
	refs := map[string]string{}
	for cursor, more := new(Cursor), true; more; {
		more = must(f.Browse("q", cursor, func(p Peeked) bool {
			refs[p.Ref.String()] = string(p.Message.Body())
			return true
		}))
	}

	removed := make(chan []string)
	remover := must(f.broker.Connect(f.login, DefaultVHost, nil))
	go func() {
		var bodies []string
		for ref, body := range refs {
			if remover.RemoveChosen("q", []string{ref}) == nil {
				bodies = append(bodies, body)
			}
			if len(bodies) == 100 {
				break
			}
		}
		removed <- bodies
	}()
	var seen []string
	for found := true; found; {
		found = must(f.Get("q", true, func(_ *Consumer, e *queue.Entry, _ int64, _ journal.Ticket) {
			seen = append(seen, string(e.Message.Body()))
		}))
	}
	seen = append(seen, <-removed...)
	slices.Sort(seen)
	if want := slices.Sorted(maps.Values(refs)); len(want) != count || !slices.Equal(seen, want) {
		t.Errorf("of %d messages, %d were found, and %d were delivered or removed", count, len(want), len(seen))
	}
	f.holds("q", 0)
}
