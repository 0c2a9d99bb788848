package core

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/test/heldlog"
	"github.com/warren-mq/warren/test/poll"
)

func TestAStalledQueueGivesBackTheMemoryOfItsTransientMessages(t *testing.T) {
	f := newFixture(t)
	f.declare("q", "")
	q := must(f.readableQueue("q"))
	q.with(func(*operation) { q.consumers++ }) // It has a consumer's allowance, and delivers nothing.
	var bodies []string
	for i := range 500 {
		bodies = append(bodies, fmt.Sprint(i, strings.Repeat("x", 10_000)))
	}
	f.publish("", "q", wire.NoProperties, bodies[1:]...)
	if held := f.broker.Resident(); held < 4*spillAtOnce {
		t.Fatalf("only %d bytes are in memory", held)
	}
	q.with(func(*operation) { q.cachedAt -= idleAfter })
	f.publish("", "q", wire.NoProperties, bodies[0])
	poll.Until(t, "the memory to be given back", func() bool { return f.broker.Resident() < 256<<10 })
	q.with(func(*operation) { q.consumers-- })
	f.drain("q", append(bodies[1:], bodies[0])...)
}

func TestEachPriorityIsChargedWhileItIsInUse(t *testing.T) {
	f := newFixture(t)
	f.declare("q", "", number("x-max-priority", 255))
	before := f.Account().Holds(budget.State)
	fill := func() {
		for priority := range 256 {
			f.publish("", "q", persistent.With(wire.Priority, []byte{byte(priority)}), "")
		}
		if charged := f.Account().Holds(budget.State) - before; charged < 255*400 {
			t.Errorf("256 lanes are charged %d bytes", charged)
		}
	}
	fill()
	must(f.Purge("q"))
	q := must(f.readableQueue("q"))
	q.with(func(*operation) { q.cachedAt -= idleAfter })
	poll.Until(t, "the empty lanes to go", func() bool { return f.Account().Holds(budget.State) == before })
	fill()
	must(f.DeleteQueue("q", false, false))
	if left := f.Account().Holds(budget.State); left >= before {
		t.Errorf("%d bytes stay charged, of %d", left, before)
	}
}

// fullScratch says that the disk has refused all that it was given.
type fullScratch struct {
	journal.Scratch
	refused atomic.Int64
}

func (s *fullScratch) Apply(batch *journal.Batch) {
	s.refused.Add(int64(len(batch.Data)))
	s.Scratch.Apply(batch)
}

func (s *fullScratch) Buffered() int64 { return s.refused.Load() }

func TestMessagesThatTheDiskRefusesAreChargedAsMemory(t *testing.T) {
	scratch := &fullScratch{Scratch: heldlog.NewScratch(t)}
	b := must(Open(Config{Log: heldlog.New(t), Scratch: scratch}))
	defer b.Close()
	f := fixture{Session: must(b.Connect(must(b.AuthenticateFrom("", auth.Guest, auth.Guest, true)), DefaultVHost, nil)), t: t}
	f.declare("q", "")
	f.publish("", "q", wire.NoProperties, strings.Repeat("x", 1<<20))
	charged := func() int64 {
		<-b.budget.Review()
		return f.Account().Holds(budget.Cache)
	}
	poll.Until(t, "the charge", func() bool { return charged() >= 1<<20 })
	scratch.refused.Store(0)
	poll.Until(t, "its end", func() bool { return charged() < 1<<20 })
}

func TestAPolicyCanBeSetDuringADiskAlarm(t *testing.T) {
	space := func() (free, total int64) { return 90, 1000 }
	b := must(Open(Config{Log: heldlog.New(t), Scratch: heldlog.NewScratch(t), DiskSpace: space, DiskReserve: 100}))
	defer b.Close()
	poll.Until(t, "the alarm", func() bool { return b.Account(DefaultVHost).Alarm().Has(budget.LowOnDisk) })
	must(b.Change(putPolicy("short", "", number("max-length", 1))))
}

func TestTheDefaultMemoryLimitHolds100000QueuesWithABindingEach(t *testing.T) {
	const scale = 20
	b := must(Open(Config{Log: heldlog.New(t), Scratch: heldlog.NewScratch(t), MemoryLimit: 512 << 20}))
	defer b.Close()
	f := fixture{Session: must(b.Connect(must(b.AuthenticateFrom("", auth.Guest, auth.Guest, true)), DefaultVHost, nil)), t: t}
	for i := range 100_000 / scale {
		before := f.Account().Holds(budget.State)
		f.declare(fmt.Sprint("billing.invoices.", 90_000+i), "amq.direct", text("x-queue-type", "quorum"))
		// Each stands for many, to keep the test short.
		f.Account().Charge(budget.State, (scale-1)*(f.Account().Holds(budget.State)-before))
	}
}

func TestLongNamesAndArgumentsAreChargedForTheStoresCopyToo(t *testing.T) {
	long := wire.Table{text("note", strings.Repeat("a", 50_000))}
	for name, declare := range map[string]func(r restored, name string) error{
		"queue": func(r restored, name string) error {
			_, err := r.DeclareQueue(QueueSpec{Name: name, Durable: true, Arguments: long})
			return err
		},
		"binding": func(r restored, name string) error {
			return r.Bind(BindingSpec{Source: "amq.direct", Destination: "q", Key: name, Arguments: long})
		},
		"key": func(r restored, name string) error {
			return r.Bind(BindingSpec{Source: "amq.direct", Destination: "q", Key: name + strings.Repeat("<", 250)})
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRestored(t)
			r.declare("q", "")
			before := r.Account().Holds(budget.State)
			for i := range 20 {
				if err := declare(r, fmt.Sprint(i)); err != nil {
					t.Fatal(err)
				}
			}
			var stored int64
			for _, value := range r.metadata.stored() {
				stored += int64(len(value))
			}
			if charged := r.Account().Holds(budget.State) - before; charged < stored {
				t.Errorf("%d bytes are charged, and the store alone keeps %d", charged, stored)
			}
		})
	}
}

func TestAPublisherDoesNotMoveABurstOfDelayedMessagesThatIsDue(t *testing.T) {
	const burst = 2000
	f := newFixture(t)
	spec := ExchangeSpec{Name: "later", Type: "x-delayed-message", Durable: true, Arguments: wire.Table{text("x-delayed-type", "fanout")}}
	must(f.DeclareExchange(spec))
	f.declare("q", "later")
	after := func(delay int64) wire.Properties {
		return persistent.With(wire.Headers, wire.Table{number("x-delay", delay)}.Raw())
	}
	moved := func() int64 { return must(f.CheckQueue("q")).Ready }

	f.broker.open.Lock() // No worker runs meanwhile.
	f.publish("later", "", after(100), make([]string, burst)...)
	before, due := moved(), now()+100
	poll.Until(t, "the burst to be due", func() bool { return now() > due })
	f.publish("later", "", after(3_600_000), "one more")
	byPublisher := moved() - before
	f.broker.open.Unlock()
	if byPublisher > 1 {
		t.Errorf("the publisher of one message moved %d", byPublisher)
	}
	poll.Until(t, "the workers to move the rest", func() bool { return moved() == burst })
}
