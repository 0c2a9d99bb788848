package amqp

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/session"
	"github.com/warren-mq/warren/broker/wire"
)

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
		for range c.methods {
		}
	}()
	return c
}

func TestAConsumerWithNoPrefetchCostsAFewBytesAMessage(t *testing.T) {
	const messages = 20 * 8192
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
		synctest.Wait() // for the queue to exist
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
		if counts := s.counts(); counts.Unacked != session.ScarcePrefetch {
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
		s.open()[0].client.properties = wire.Table{{Name: "capabilities", Value: wire.Nested(wire.Table{{Name: "consumer_cancel_notify", Value: wire.Bool(true)}})}}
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
