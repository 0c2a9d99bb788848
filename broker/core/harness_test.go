package core

import (
	"slices"
	"testing"

	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/internal/chans"
	"github.com/warren-mq/warren/test/heldlog"
)

// Resident is the memory that is counted against the budget for messages.
func (b *Broker) Resident() int64 { return b.budget.Used(budget.Cache) }

// fixture is guest's session on a broker of its own.
type fixture struct {
	*Session
	t       *testing.T
	log     *heldlog.Log
	scratch *meteredScratch
}

type meteredScratch struct {
	journal.Scratch
	written int
}

func (s *meteredScratch) Apply(batch *journal.Batch) {
	s.written += len(batch.Data)
	s.Scratch.Apply(batch)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newFixture(t *testing.T) fixture {
	log, scratch := heldlog.New(t), &meteredScratch{Scratch: heldlog.NewScratch(t)}
	b := must(Open(Config{Log: log, Scratch: scratch}))
	t.Cleanup(func() {
		if !chans.Closed(b.closed) {
			b.Close()
		}
	})
	return fixture{must(b.Connect(must(b.AuthenticateFrom("", auth.Guest, auth.Guest, true)), DefaultVHost, nil)), t, log, scratch}
}

func text(name, value string) wire.Field { return wire.Field{Name: name, Value: wire.String(value)} }
func number(name string, n int64) wire.Field {
	return wire.Field{Name: name, Value: wire.Int(n)}
}

// declare makes a durable queue and, if an exchange is named, binds it by its name.
func (f fixture) declare(name, exchange string, arguments ...wire.Field) {
	f.t.Helper()
	must(f.DeclareQueue(QueueSpec{Name: name, Durable: true, Arguments: arguments}))
	if exchange == "" {
		return
	}
	if err := f.Bind(BindingSpec{Source: exchange, Destination: name, Key: name}); err != nil {
		f.t.Fatal(err)
	}
}

var persistent = wire.NoProperties.With(wire.DeliveryMode, []byte{wire.Persistent})

func (f fixture) route(exchange, key string, properties wire.Properties, bodies ...string) *Batch {
	b := f.broker.NewBatch()
	for _, body := range bodies {
		must(b.Publish(f.Session, message.Of(message.Envelope{Address: wire.NewAddress(exchange, key), Properties: properties}, []byte(body))))
	}
	return b
}

func (f fixture) publish(exchange, key string, properties wire.Properties, bodies ...string) {
	b := f.route(exchange, key, properties, bodies...)
	defer b.Close()
	f.Wrote(b.Commit())
}

// drain takes a queue's ready messages, which must be these.
func (f fixture) drain(name string, want ...string) {
	f.t.Helper()
	var got []string
	for found := true; found; {
		found = must(f.Get(name, true, func(_ *Consumer, e *queue.Entry, _ int64, _ journal.Ticket) {
			got = append(got, string(e.Message.Body()))
		}))
	}
	if !slices.Equal(got, want) {
		f.t.Fatalf("%s had %.20q, want %.20q", name, got, want)
	}
}

func (f fixture) holds(name string, want int64) {
	f.t.Helper()
	if got := must(f.CheckQueue(name)).Counts; got.Held() != want {
		f.t.Fatalf("%s has %+v, want %d in all", name, got, want)
	}
}
