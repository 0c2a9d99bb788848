package amqp

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/wire"
)

func TestFloodsOfAWideFanoutTakeTurnsAndLetOthersBy(t *testing.T) {
	const queues, messages = 1100, 60 // more queues than one Change deletes, and more copies than one batch takes
	turns := runtime.GOMAXPROCS(0)
	synctest.Test(t, func(t *testing.T) {
		s := startServer(t)
		owner, bystander := s.connect(t), s.connect(t)
		for n := range queues {
			owner.send(frames(nil).method(&wire.QueueDeclare{Queue: fmt.Sprint(n), Durable: true, AutoDelete: true}))
			owner.call(t, &wire.QueueBind{Exchange: "amq.fanout"}, wire.IDQueueBindOk)
		}
		flooders := make([]*client, turns+4)
		for i := range flooders {
			flooders[i] = s.connect(t)
		}
		var flood frames
		for range messages {
			flood = flood.publish("amq.fanout", "", persistent, []byte("m"))
		}
		s.log.Hold(true)
		for _, c := range flooders {
			c.send(flood)
			synctest.Wait()
		}
		taken := int(s.broker.Totals().Received)
		if taken <= turns*messages/2 || taken > turns*messages+4*2 {
			t.Fatalf("%d messages were taken with %d turns", taken, turns)
		}

		bystander.send(frames(nil).method(&wire.QueueDeclare{Queue: "own"}).publish("", "own", wire.NoProperties, []byte("m")).
			method(&wire.BasicGet{Queue: "own", NoAck: true}))
		bystander.expect(t, wire.IDQueueDeclareOk, wire.IDBasicGetOk)

		s.log.Hold(false)
		synctest.Wait()
		if got, want := s.broker.Totals().Published, int64(len(flooders)*messages*queues+1); got != want {
			t.Fatalf("the queues took %d messages, want %d", got, want)
		}

		owner.call(t, &wire.BasicQos{PrefetchCount: 1}, wire.IDBasicQosOk)
		for n := range queues {
			owner.call(t, &wire.BasicConsume{Queue: fmt.Sprint(n)}, wire.IDBasicConsumeOk)
		}
		owner.call(t, &wire.ChannelClose{}, wire.IDChannelCloseOk)
		if deleted := s.broker.Totals().QueuesDeleted; deleted != queues {
			t.Fatalf("%d queues went with their consumers", deleted)
		}
	})
}

func TestAPublisherThatAwaitsItsTurnIsClosedInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startServer(t)
		publisher := s.connect(t)
		for range 300 {
			publisher.send(frames(nil).method(&wire.QueueDeclare{}))
			publisher.call(t, &wire.QueueBind{Exchange: "amq.fanout"}, wire.IDQueueBindOk)
		}
		// A long frame gives the connection a buffer that takes all the messages in one read.
		padding := wire.Table{{Name: "padding", Value: wire.String(strings.Repeat("x", tinyBuffer))}}
		publisher.call(t, &wire.QueueBind{Exchange: "amq.direct", Arguments: padding}, wire.IDQueueBindOk)
		var others []*core.Batch
		for range runtime.GOMAXPROCS(0) {
			others = append(others, s.broker.AwaitSlot())
		}
		publisher.send(slices.Repeat(frames(nil).publish("amq.fanout", "", wire.NoProperties, []byte("m")), 50))
		publisher.expect(t)
		taken := s.broker.Totals().Received

		go s.Shutdown("shutdown")
		time.Sleep(closeTimeout)
		publisher.expect(t, wire.IDConnectionClose)
		for _, batch := range others {
			batch.Close()
		}
		<-publisher.ended
		if taken == 50 || s.broker.Totals().Received != 50 {
			t.Fatalf("%d of 50 messages were taken before the close, and %d in all", taken, s.broker.Totals().Received)
		}
	})
}
