package amqp

import (
	"slices"
	"testing"
	"testing/synctest"

	"github.com/warren-mq/warren/broker/wire"
)

// received returns what has come once nothing more can happen.
func (c *client) received() (ids []wire.MethodID) {
	for synctest.Wait(); len(c.methods) > 0; {
		ids = append(ids, <-c.methods)
	}
	return ids
}

func TestNobodyHearsOfWhatIsNotCommitted(t *testing.T) {
	for name, c := range map[string]struct {
		before, during frames
		want           []wire.MethodID
	}{
		"a confirm": {
			frames(nil).method(&wire.ConfirmSelect{}), frames(nil).publish("", "q", persistent, []byte("m")), []wire.MethodID{wire.IDBasicAck},
		},
		"a delivery": {
			frames(nil).method(&wire.BasicConsume{Queue: "q"}), frames(nil).publish("", "q", persistent, []byte("m")), []wire.MethodID{wire.IDBasicDeliver},
		},
		"a first get, which a crash must mark as redelivered": {
			frames(nil).publish("", "q", persistent, []byte("m")), frames(nil).method(&wire.BasicGet{Queue: "q"}), []wire.MethodID{wire.IDBasicGetOk},
		},
		"a declare, and a second of the same queue": {
			nil, frames(nil).method(&wire.QueueDeclare{Queue: "r", Durable: true, NoWait: true}).method(&wire.QueueDeclare{Queue: "r", Durable: true}),
			[]wire.MethodID{wire.IDQueueDeclareOk},
		},
		"the confirm of a message that missed a deleted queue": {
			frames(nil).method(&wire.ConfirmSelect{}),
			frames(nil).method(&wire.QueueDelete{Queue: "q", NoWait: true}).publish("", "q", persistent, []byte("m")), []wire.MethodID{wire.IDBasicAck},
		},
		"a transaction": {
			frames(nil).method(&wire.TxSelect{}), frames(nil).publish("", "q", persistent, []byte("m")).method(&wire.TxCommit{}), []wire.MethodID{wire.IDTxCommitOk},
		},
		"a purge": {
			frames(nil).publish("", "q", persistent, []byte("m")), frames(nil).method(&wire.QueuePurge{Queue: "q"}), []wire.MethodID{wire.IDQueuePurgeOk},
		},
		"a close after an ack": {
			frames(nil).publish("", "q", persistent, []byte("m")).method(&wire.BasicGet{Queue: "q"}),
			frames(nil).settle(wire.IDBasicAck, 1, false).method(&wire.ChannelClose{}), []wire.MethodID{wire.IDChannelCloseOk},
		},
	} {
		for ending, want := range map[string][]wire.MethodID{"commits": c.want, "closes": {wire.IDConnectionClose}} {
			t.Run(name+" when the log "+ending, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					s := startServer(t)
					client := s.connect(t)
					client.send(append(frames(nil).method(&wire.QueueDeclare{Queue: "q", Durable: true}), c.before...))
					client.received()
					s.log.Hold(true)
					defer s.log.Hold(false)
					client.send(c.during)
					if early := client.received(); len(early) > 0 {
						t.Fatalf("before the commit, the client got %x", early)
					}
					if ending == "commits" {
						s.log.Hold(false)
					} else {
						s.log.Depose()
					}
					if got := client.received(); !slices.Equal(got, want) {
						t.Fatalf("the client got %x, want %x", got, want)
					}
				})
			})
		}
	}
}

func TestTransientMessagesDoNotWaitForTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startServer(t)
		client := s.connect(t)
		client.send(frames(nil).method(&wire.QueueDeclare{Queue: "q", Durable: true}).method(&wire.BasicConsume{Queue: "q"}).method(&wire.ConfirmSelect{}))
		client.received()
		s.log.Hold(true)
		defer s.log.Hold(false)
		client.send(frames(nil).publish("", "q", wire.NoProperties, []byte("m")))
		if got := client.received(); !slices.Equal(got, []wire.MethodID{wire.IDBasicDeliver, wire.IDBasicAck}) {
			t.Fatalf("the client got %x", got)
		}
	})
}
