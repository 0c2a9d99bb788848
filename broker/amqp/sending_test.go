package amqp

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/wire"
)

// publishLarge declares q, and puts messages of many frames in it.
func (s *testServer) publishLarge(t *testing.T, count, size int) {
	publisher := s.connect(t)
	publisher.call(t, &wire.QueueDeclare{Queue: "q", Durable: true}, wire.IDQueueDeclareOk)
	large := frames(nil).publish("", "q", persistent, nil)
	large = wire.AppendContentHeader(large[:len(large)-2*wire.FrameOverhead-12-len(persistent)], 1, size, persistent)
	for range size / (64 << 10) {
		large = wire.AppendFrame(large, wire.FrameBody, 1, make([]byte, 64<<10))
	}
	for range count {
		publisher.send(large)
	}
	publisher.received()
}

func TestConsumersThatStopReadingLargeMessagesGiveWayToOthers(t *testing.T) {
	const limit, size = 256 << 20, 4 << 20
	const stalled = limit / 4 / size
	synctest.Test(t, func(t *testing.T) {
		s := startServer(t, func(c *core.Config) { c.MemoryLimit = limit })
		s.publishLarge(t, stalled+1, size)
		consume := frames(nil).method(&wire.BasicQos{PrefetchCount: 1}).method(&wire.BasicConsume{Queue: "q"})
		for range stalled {
			defer s.connectDeaf(append(opening(), consume...)).Close()
		}
		connections := len(s.Connections())
		if time.Sleep(2 * sendTimeout); len(s.Connections()) != connections {
			t.Fatal("a client was dropped while it was in nobody's way")
		}
		c := s.connect(t)
		c.send(consume)
		c.expect(t, wire.IDBasicQosOk, wire.IDBasicConsumeOk)
		time.Sleep(2 * time.Second)
		c.expect(t, wire.IDBasicDeliver)
		c.send(frames(nil).method(&wire.BasicQos{}).method(&wire.BasicConsume{Queue: "q"}))
		for range stalled { // what the dropped ones held
			c.await(t, wire.IDBasicDeliver)
		}
	})
}

func TestManySlowConsumersOfLargeMessagesShareABudget(t *testing.T) {
	const limit, size, consumers = 256 << 20, 4 << 20, 24
	synctest.Test(t, func(t *testing.T) {
		s := startServer(t, func(c *core.Config) { c.MemoryLimit = limit })
		s.publishLarge(t, consumers, size)
		clients := make([]*client, consumers)
		for i := range clients {
			clients[i] = s.connect(t)
		}
		// No delivery can leave while the log is held, as if nobody were reading.
		s.log.Hold(true)
		for _, c := range clients {
			c.send(frames(nil).method(&wire.BasicQos{PrefetchCount: 1}).method(&wire.BasicConsume{Queue: "q"}))
		}
		synctest.Wait()
		if held := s.sending.bytes.Load(); held < limit/4 || held > limit/4+2*size {
			t.Fatalf("outboxes hold %d MiB", held>>20)
		}
		s.log.Hold(false)
		for _, c := range clients {
			c.await(t, wire.IDBasicDeliver)
		}
		if synctest.Wait(); s.sending.bytes.Load() != 0 {
			t.Fatalf("%d bytes are still counted", s.sending.bytes.Load())
		}
	})
}
