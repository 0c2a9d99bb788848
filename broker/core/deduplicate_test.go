package core

import (
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/routing"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/test/heldlog"
	"github.com/warren-mq/warren/test/poll"
)

func withID(id string) wire.Properties {
	return persistent.With(wire.Headers, wire.Table{text(queue.DeduplicationHeader, id)}.Raw())
}

func (f fixture) declareCache(name string, size int64) {
	must(f.DeclareExchange(ExchangeSpec{Name: name, Type: routing.Deduplicating, Durable: true, Arguments: wire.Table{number("x-cache-size", size)}}))
}

// The first release passed messages through the exchange's holding queue, and may have left some there.
func TestMessagesLeftInADeduplicatingExchangeComeOut(t *testing.T) {
	f := newFixture(t)
	f.declareCache("once", 10)
	f.declare("q", "once")
	hold := f.vhost.exchanges["once"].hold
	b := f.broker.NewBatch()
	defer b.Close()
	b.targets = append(b.targets, hold)
	b.involve(hold)
	b.add(publication{message: message.Of(message.Envelope{Address: wire.NewAddress("once", ""), Properties: withID("a")}, []byte("left")), to: 1, fresh: true})
	b.Commit()
	poll.Until(t, "the message is in its queue", func() bool { return must(f.CheckQueue("q")).Ready == 1 })
	f.publish("once", "", withID("a"), "repeat")
	f.drain("q", "left")
}

// watchedLog lets a test see the records about ids, and stop the reads of them.
type watchedLog struct {
	*heldlog.Log
	batch *journal.Batch
	start int
	// beforeFind is called before each lookup, if it is set.
	beforeFind atomic.Pointer[func()]
	// These count the records that remove one id, and a whole set.
	unsets, drops atomic.Int64
}

func (l *watchedLog) Begin() *journal.Batch {
	batch := l.Log.Begin()
	l.batch, l.start = batch, len(batch.Data)
	return batch
}

func (l *watchedLog) End() journal.Ticket {
	var d journal.Decoder
	for d.Reset(l.batch.Data[l.start:]); d.Next(); {
		if d.Kind != journal.KindUnset {
			continue
		}
		if record, ok := d.ID(); record.Whole {
			l.drops.Add(1)
		} else if ok {
			l.unsets.Add(1)
		}
	}
	return l.Log.End()
}

func (l *watchedLog) FindIDs(set journal.IDSet, digests []journal.Digest, visit func(int, journal.ID)) error {
	hook := l.beforeFind.Swap(nil)
	if hook != nil {
		(*hook)()
	}
	return l.Log.FindIDs(set, digests, visit)
}

func newWatchedFixture(t *testing.T, level journal.Level) (fixture, *watchedLog) {
	log := &watchedLog{Log: heldlog.NewAtLevel(t, level)}
	b := must(Open(Config{Log: log, Scratch: heldlog.NewScratch(t)}))
	t.Cleanup(b.Close)
	return fixture{Session: must(b.Connect(must(b.AuthenticateFrom("", auth.Guest, auth.Guest, true)), DefaultVHost, nil)), t: t, log: log.Log}, log
}

// another is a second client of the same broker.
func (f fixture) another() fixture {
	f.Session = must(f.broker.Connect(f.login, DefaultVHost, nil))
	return f
}

// publishIDs publishes a message for each id from one up to another, in batches.
func (f fixture) publishIDs(exchange, key string, from, to int) {
	for ; from < to; from += 100 {
		b := f.broker.NewBatch()
		for id := from; id < min(from+100, to); id++ {
			envelope := message.Envelope{Address: wire.NewAddress(exchange, key), Properties: withID(strconv.Itoa(id))}
			must(b.Publish(f.Session, message.Of(envelope, nil)))
		}
		b.Commit()
		b.Close()
	}
}

var anHour = number("x-deduplication-window", time.Hour.Milliseconds())

func TestPublishersThatRaceWithTheSameIDsGetEachInOnce(t *testing.T) {
	const count = 5000
	f := newFixture(t)
	f.declareCache("once", count)
	f.declare("cached", "once")
	f.declare("window", "amq.fanout", anHour)
	must(f.DeclareQueue(QueueSpec{Name: "transient", AutoDelete: true, Arguments: wire.Table{anHour}}))
	if err := f.Bind(BindingSpec{Source: "amq.fanout", Destination: "transient"}); err != nil {
		t.Fatal(err)
	}
	f.declare("unique", "amq.fanout", wire.Field{Name: "x-message-deduplication", Value: wire.Bool(true)})
	var publishers sync.WaitGroup
	for range 4 {
		client := f.another()
		publishers.Go(func() {
			client.publishIDs("amq.fanout", "", 0, count)
			client.publishIDs("once", "", 0, count)
		})
	}
	publishers.Wait()
	for _, name := range []string{"cached", "window", "transient", "unique"} {
		f.holds(name, count)
	}
}

// The hook runs in the middle of a publisher's read. If that held a lock, the test would hang.
func TestALookupHoldsNoLockAndFollowsAQueueThatIsReplaced(t *testing.T) {
	f, log := newWatchedFixture(t, journal.MaxLevel)
	f.declare("q", "", anHour)
	f.publish("", "q", withID("old"), "old")
	other := f.another()
	log.beforeFind.Store(new(func() {
		other.drain("q", "old")
		must(other.DeleteQueue("q", false, true))
		other.declare("q", "", anHour)
		other.publish("", "q", withID("raced"), "first")
	}))
	b := f.route("", "q", withID("raced"), "second")
	defer b.Close()
	must(b.Publish(f.Session, message.Of(message.Envelope{Address: wire.NewAddress("", "q"), Properties: withID("old")}, []byte("new here"))))
	b.Commit()
	f.drain("q", "first", "new here")
}

func TestDeletingAQueueRemovesItsIDsWithRecordsThatItsLevelAllows(t *testing.T) {
	const count = 10_000
	for level, want := range map[journal.Level][2]int64{journal.Level1: {count, 0}, journal.Level2: {0, 1}} {
		f, log := newWatchedFixture(t, level)
		f.declare("q", "", anHour)
		f.publishIDs("", "q", 0, count)
		// While nothing commits no id can be removed, so a deletion that removed them itself would show.
		log.Hold(true)
		must(f.DeleteQueue("q", false, false))
		if unsets := log.unsets.Load(); unsets > 0 {
			t.Errorf("at level %d the deletion itself removed %d ids", level, unsets)
		}
		log.Hold(false)
		poll.Until(t, "the ids are gone", func() bool { return len(log.IDSets()) == 0 })
		if got := [2]int64{log.unsets.Load(), log.drops.Load()}; got != want {
			t.Errorf("at level %d, the records for one id and for all were %v, want %v", level, got, want)
		}
	}
}

func TestExpiredIDsLeaveStorageByThemselves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.declare("q", "", anHour)
		f.publishIDs("", "q", 0, 5000)
		pass(time.Minute)
		if state := f.broker.budget.Used(budget.State); len(f.log.IDSets()) != 1 || state > 16<<10 {
			t.Fatalf("%v take %d bytes of memory", f.log.IDSets(), state)
		}
		pass(time.Hour)
		if sets := f.log.IDSets(); len(sets) > 0 {
			t.Fatalf("%v are left", sets)
		}
	})
}
