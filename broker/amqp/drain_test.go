package amqp

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/wire"
)

func TestClientsAreLetGoOneByOne(t *testing.T) {
	for gradually, interval := range map[bool]time.Duration{true: drainInterval, false: 0} {
		synctest.Test(t, func(t *testing.T) {
			s, start := startServer(t), time.Now()
			closedAt := make([]time.Duration, 20)
			var clients sync.WaitGroup
			for i := range closedAt {
				c := s.connect(t)
				clients.Go(func() {
					c.await(t, wire.IDConnectionClose)
					closedAt[i] = time.Since(start)
					c.send(wire.AppendMethod(nil, 0, &wire.ConnectionCloseOk{}))
				})
			}
			s.Drain("shutdown", gradually)
			clients.Wait()
			slices.Sort(closedAt)
			for i, at := range closedAt {
				if at != time.Duration(i)*interval {
					t.Fatalf("they were closed after %v, want one each %v", closedAt, interval)
				}
			}
		})
	}
}

func TestAClientThatNeitherAcknowledgesNorAnswersHasItsTimeAndNoMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startServer(t)
		c, message := s.connect(t), frames(nil).publish("", "q", persistent, []byte("m"))
		c.call(t, &wire.QueueDeclare{Queue: "q", Durable: true}, wire.IDQueueDeclareOk)
		c.send(message.method(&wire.BasicConsume{Queue: "q"}))
		c.await(t, wire.IDBasicDeliver)
		start := time.Now()
		go s.Drain("shutdown", true)
		c.await(t, wire.IDConnectionClose)
		if waited := time.Since(start); waited != time.Second {
			t.Errorf("it had %v to acknowledge", waited)
		}
		time.Sleep(2*time.Second - time.Millisecond)
		c.send(message)
		<-c.ended
		if waited := time.Since(start); waited != 3*time.Second {
			t.Errorf("it was dropped after %v", waited)
		}
		if q, _ := s.broker.Queue(core.DefaultVHost, "q"); q.Counts.Ready != 2 {
			t.Errorf("the queue has %+v, want the delivery and the last publish", q.Counts)
		}
	})
}
