package amqp

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/wire"
)

func TestPackedDeliveriesActAsAMap(t *testing.T) {
	s, random := startServer(t), rand.New(rand.NewPCG(1, 0))
	c := s.connect(t)
	c.call(t, &wire.QueueDeclare{Queue: "q"}, wire.IDQueueDeclareOk)
	c.call(t, &wire.BasicConsume{Queue: "q"}, wire.IDBasicConsumeOk)
	c.call(t, &wire.BasicConsume{Queue: "q"}, wire.IDBasicConsumeOk)
	consumers := s.Connections()[0].Channels()[0].consumers
	var ds deliveries
	want := map[uint64]delivery{}
	for range 12 {
		for range 2 * maxUnpacked {
			ds.lastTag += 1 + uint64(random.IntN(50)/49)
			d := delivery{tag: ds.lastTag, sent: 999, prefetched: true}
			d.Consumer, d.Entry = consumers[random.IntN(20)/19].core, queue.Entry{Seq: random.Uint64N(1 << 40), Size: random.Uint32(), Priority: uint8(random.IntN(2))}
			want[d.tag] = d
			ds.add(&d)
		}
		batch := s.broker.NewBatch() // never committed, since the entries are made up
		for range 500 {
			tag := 1 + random.Uint64N(ds.lastTag)
			if _, known := want[tag]; (ds.resolve(batch, wire.Settlement{Method: wire.IDBasicAck, Tag: tag}, 0) == resolved) != known {
				t.Fatalf("the tag %d is known: %v", tag, known)
			}
			delete(want, tag)
		}
		ds.tidy()
	}
	d := ds.next(0)
	for _, tag := range slices.Sorted(maps.Keys(want)) {
		if d == nil || *d != want[tag] {
			t.Fatalf("found %+v, want %+v", d, want[tag])
		}
		d = ds.next(tag + 1)
	}
	if d != nil || ds.count != len(want) {
		t.Fatalf("it counts %d of %d, and ends in %+v", ds.count, len(want), d)
	}
}

func (s *testServer) counts() queue.Counts {
	synctest.Wait()
	q, _ := s.broker.Queue(core.DefaultVHost, "q")
	return q.Counts
}

// fill declares q with that many messages, and returns a client that has consumed as many as it was sent.
func (s *testServer) fill(t *testing.T, messages int) *client {
	c := s.connect(t)
	c.send(frames(nil).method(&wire.QueueDeclare{Queue: "q", Durable: true}))
	c.send(slices.Repeat(frames(nil).publish("", "q", persistent, []byte("m")), messages))
	c.send(frames(nil).method(&wire.BasicConsume{Queue: "q"}))
	go func() {
		for range c.methods { //nolint:revive // only the broker's counts matter
		}
	}()
	return c
}

func TestAConsumerWithNoPrefetchCostsAFewBytesAMessage(t *testing.T) {
	const messages = 20 * maxUnpacked
	synctest.Test(t, func(t *testing.T) {
		s := startServer(t)
		before := s.broker.Budget().Used(budget.State)
		expect := func(when string, ready, unacked int64) {
			t.Helper()
			if counts := s.counts(); counts.Ready != ready || counts.Unacked != unacked {
				t.Fatalf("%s: %+v", when, counts)
			}
			if each := (s.broker.Budget().Used(budget.State) - before) / messages; each > 12 {
				t.Fatalf("%s, each takes %d bytes", when, each)
			}
		}
		c := s.fill(t, messages)
		expect("delivered", 0, messages)
		c.send(frames(nil).settle(wire.IDBasicAck, messages/2, true))
		expect("half acknowledged", 0, messages/2)
		c.conn.Close()
		expect("returned", messages/2, 0)
	})
}

func TestDeliveriesWaitWhileMemoryIsShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startServer(t)
		c := s.fill(t, 0)
		publisher := s.connect(t)
		publisher.send(slices.Repeat(frames(nil).publish("", "q", persistent, []byte("m")), 1000))
		c.send(frames(nil).method(&wire.ChannelClose{}))
		synctest.Wait()
		account := s.broker.Account(core.DefaultVHost)
		hoard := account.Room(budget.State) + 1<<20
		account.Charge(budget.State, hoard)
		synctest.Wait()

		late := s.connect(t)
		late.send(frames(nil).method(&wire.BasicConsume{Queue: "q"}))
		if counts := s.counts(); counts.Unacked != scarcePrefetch {
			t.Fatalf("with no memory: %+v", counts)
		}
		account.Charge(budget.State, -hoard)
		if counts := s.counts(); counts.Unacked != 1000 {
			t.Fatalf("with memory again: %+v", counts)
		}
	})
}

func TestDeletingAConsumedQueueIsAnsweredBeforeItsCancel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startServer(t)
		c := s.connect(t)
		s.Connections()[0].c.hello.properties = wire.Table{{Name: "capabilities", Value: wire.Nested(wire.Table{{Name: "consumer_cancel_notify", Value: wire.Bool(true)}})}}
		c.send(frames(nil).method(&wire.QueueDeclare{Queue: "q"}).method(&wire.BasicConsume{Queue: "q"}).method(&wire.QueueDelete{Queue: "q"}))
		c.expect(t, wire.IDQueueDeclareOk, wire.IDBasicConsumeOk, wire.IDQueueDeleteOk, wire.IDBasicCancel)
	})
}

func TestABlockedClientThatDiesGivesItsMessagesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startServer(t)
		c := s.fill(t, 3)
		synctest.Wait()
		s.broker.Account(core.DefaultVHost).SetQuota(0)
		synctest.Wait()
		c.send(frames(nil).publish("", "q", persistent, []byte("m")))
		synctest.Wait()
		c.conn.Close()
		time.Sleep(2 * probeInterval)
		if counts := s.counts(); counts.Ready != 3 {
			t.Fatalf("the queue has %+v", counts)
		}
	})
}
