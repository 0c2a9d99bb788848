package core

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/wire"
)

func TestAQueueThatAMessageWasRoutedToIsNotEmpty(t *testing.T) {
	f := newFixture(t)
	f.declare("busy", "amq.fanout")
	f.declare("q", "amq.fanout")
	busy := must(f.queue("busy"))
	b := f.route("amq.fanout", "", persistent, "m")
	busy.mu.Lock()
	time.AfterFunc(50*time.Millisecond, busy.mu.Unlock) // time enough for the deletion to slip in, if it can
	go func() {
		b.Commit()
		b.Close()
	}()
	if _, err := f.DeleteQueue("q", false, true); err == nil {
		t.Fatal("it was deleted as empty, and the publisher was told that it took the message")
	}
	f.drain("q", "m")
}

func TestATransactionFollowsQueuesThatAreDeletedBeforeItCommits(t *testing.T) {
	f := newFixture(t)
	f.declare("renewed", "")
	f.declare("gone", "")
	commit := func(name string, meanwhile func()) (returned bool) {
		b := f.route("", name, persistent, "m")
		defer b.Close()
		b.Pause()
		must(f.DeleteQueue(name, false, true))
		meanwhile()
		must(b.CommitAll())
		return b.Unrouted(0) != nil
	}
	if commit("renewed", func() { f.declare("renewed", "") }) {
		t.Error("a message with a queue to go to was returned")
	}
	f.drain("renewed", "m")
	if !commit("gone", func() {}) {
		t.Error("a message that reached no queue was not returned")
	}
}

func TestAClosedBrokerVouchesForNothing(t *testing.T) {
	f := newFixture(t)
	f.declare("q", "")
	f.broker.Close()
	f.publish("", "q", persistent, "m")
	if err := f.Wait(); !errors.Is(err, journal.ErrClosed) {
		t.Errorf("a publish gave %v", err)
	}
	if _, err := f.DeleteQueue("q", false, false); !errors.Is(err, journal.ErrClosed) {
		t.Errorf("a deletion gave %v", err)
	}
}

func TestAFanoutSpillsEachMessageOnce(t *testing.T) {
	const queues = 50
	f := newFixture(t)
	for i := range queues {
		f.declare(fmt.Sprint("q", i), "amq.fanout")
	}
	a, b := strings.Repeat("a", 300<<10), strings.Repeat("b", 300<<10)
	f.publish("amq.fanout", "", wire.NoProperties, a, b)
	if written := f.scratch.written; written < 2*len(a) || written > 3*len(a) {
		t.Errorf("two messages of %d bytes took %d", len(a), written)
	}
	for i := range queues {
		f.drain(fmt.Sprint("q", i), a, b)
	}
	if must(f.queue("q0")).operation != nil {
		t.Error("an idle queue keeps the buffers of its last work")
	}
}

func TestAManagedExchangeCannotBeLeftToAutoDeletion(t *testing.T) {
	f := newFixture(t)
	_, err := f.DeclareExchange(ExchangeSpec{Name: "x", Type: "direct", AutoDelete: true, Arguments: wire.Table{text(control.ManagedBy, "owner")}})
	if err == nil || wire.AsError(err).Code != wire.PreconditionFailed {
		t.Fatalf("got %v", err)
	}
}

func TestManyKeysDoNotMultiplyTheMatches(t *testing.T) {
	const queues, keys = 50, 2000
	f := newFixture(t)
	for n := range queues {
		name := strconv.Itoa(n)
		f.declare(name, "")
		for _, exchange := range []string{"amq.direct", "amq.topic"} {
			if err := f.Bind(BindingSpec{Source: exchange, Destination: name, Key: "#"}); err != nil {
				t.Fatal(err)
			}
		}
	}
	var cc []wire.Value
	for n := range keys {
		cc = append(cc, wire.String("#"), wire.String(strconv.Itoa(n)))
	}
	properties := wire.NoProperties.With(wire.Headers, wire.Table{{Name: "CC", Value: wire.Array(cc...)}}.Raw())
	for _, exchange := range []string{"amq.direct", "amq.topic"} {
		b := f.route(exchange, "", properties, "m")
		if len(b.router.matches) != queues || len(b.targets) != queues {
			t.Errorf("%s: %d matches for %d queues", exchange, len(b.router.matches), len(b.targets))
		}
		b.Close()
	}
}
