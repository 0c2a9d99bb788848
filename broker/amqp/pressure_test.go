package amqp

import (
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/session"
	"github.com/warren-mq/warren/broker/wire"
)

func (c *client) expect(t *testing.T, want ...wire.MethodID) {
	t.Helper()
	if got := c.received(); !slices.Equal(got, want) {
		t.Fatalf("the client got %x, want %x", got, want)
	}
}

func TestAnAlarmBlocksOnlyPublishersAndEndsByItself(t *testing.T) {
	const limit, volume = 256 << 20, 1 << 30
	for _, reason := range []string{budget.LowOnMemory, budget.LowOnDisk} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var used atomic.Int64
				var ballast atomic.Pointer[[limit * 8 / 10]byte]
				runtime.GC()
				s := startServer(t, func(c *core.Config) {
					c.MemoryLimit, c.DiskSpace = limit, func() (int64, int64) { return volume - used.Load(), volume }
				})
				one := frames(nil).publish("", "q", persistent, []byte("m"))
				publisher, consumer := s.connect(t), s.connect(t)
				publisher.send(append(frames(nil).method(&wire.QueueDeclare{Queue: "q", Durable: true}).method(&wire.ConfirmSelect{}), one...))
				publisher.received()

				if reason == budget.LowOnDisk {
					used.Store(volume - 1)
				} else {
					ballast.Store(new([limit * 8 / 10]byte))
					runtime.GC()
				}
				time.Sleep(2 * time.Second)
				if alarm := s.broker.Alarm(); alarm == nil || !slices.Equal(alarm.Reasons, []string{reason}) {
					t.Fatalf("the alarm is %v", alarm)
				}
				publisher.send(one)
				publisher.expect(t)
				consumer.send(frames(nil).method(&wire.BasicConsume{Queue: "q"}))
				consumer.expect(t, wire.IDBasicConsumeOk, wire.IDBasicDeliver)
				consumer.send(frames(nil).settle(wire.IDBasicAck, 1, false).method(&wire.QueuePurge{Queue: "q"}))
				consumer.expect(t, wire.IDQueuePurgeOk)

				used.Store(0)
				ballast.Store(nil)
				time.Sleep(2 * time.Second)
				publisher.expect(t, wire.IDBasicAck)
				consumer.expect(t, wire.IDBasicDeliver)
			})
		})
	}
}

func TestOpenTransactionsShareOneLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startServer(t, func(c *core.Config) { c.MemoryLimit = 256 << 20 })
		one := frames(nil).publish("", "q", wire.NoProperties, make([]byte, 100<<10))
		begin := func() *client {
			c := s.connect(t)
			c.call(t, &wire.TxSelect{}, wire.IDTxSelectOk)
			for range 250 { // a little over a tenth of the memory
				c.send(one)
			}
			return c
		}
		first, second := begin(), begin()
		first.expect(t)
		second.expect(t)
		begin().expect(t, wire.IDChannelClose)
		first.call(t, &wire.TxCommit{}, wire.IDTxCommitOk)
		second.call(t, &wire.TxRollback{}, wire.IDTxRollbackOk)
		synctest.Wait()
		if used := s.broker.Budget().Used(budget.Transactions); used != 0 {
			t.Fatalf("%d bytes are still counted", used)
		}
	})
}

func TestAConnectionKeepsNothingOfWhatIsOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startServer(t)
		client := s.connect(t)
		one := frames(nil).publish("", "q", wire.NoProperties, []byte("m"))
		client.send(frames(nil).method(&wire.QueueDeclare{Queue: "q"}).method(&wire.BasicQos{PrefetchCount: 1, Global: true}))
		client.send(slices.Concat(one, one).method(&wire.BasicConsume{Queue: "q"}).method(&wire.TxSelect{}))
		client.received()
		before := s.member.Budget().Used(budget.State)
		for range 500 {
			client.send(frames(nil).method(&wire.BasicConsume{Queue: "q", ConsumerTag: "brief"}).method(&wire.BasicCancel{ConsumerTag: "brief"}))
			client.send(frames(nil).settle(wire.IDBasicAck, 1, false).method(&wire.TxRollback{}))
		}
		client.received()
		if state := s.member.Budget().Used(budget.State) - before; state > 0 {
			t.Errorf("it takes %d bytes more than it did", state)
		}

		client.call(t, &wire.BasicConsume{Queue: control.ReplyQueue, NoAck: true, Arguments: wire.Table{{Name: "x-priority", Value: wire.String("high")}}}, wire.IDChannelClose)
		if queues := s.broker.VHosts()[0].Queues; queues != 1 {
			t.Errorf("a refused consumer of replies left %d queues", queues)
		}
	})
}

func TestACallerWhoDoesNotReadCannotFillTheDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startServer(t)
		near := s.connectDeaf(opening().method(&wire.BasicConsume{Queue: control.ReplyQueue, NoAck: true}))
		defer near.Close()
		call := frames(nil).publish(control.Exchange, "echo", wire.NoProperties, make([]byte, 100<<10))
		for range session.MaxUnreadReplies/(100<<10) + 20 {
			synctest.Wait()
			must(near.Write(call))
		}
		if synctest.Wait(); s.broker.VHosts()[0].Queues != 0 {
			t.Error("the answers still gather")
		}
	})
}
