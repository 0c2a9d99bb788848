package amqp

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren-mq/warren/broker/budget"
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

func TestConsumersThatStopReadingLargeMessagesHoldUpNoOther(t *testing.T) {
	const limit, size = 256 << 20, 4 << 20
	const stalled = limit / 2 / size
	synctest.Test(t, func(t *testing.T) {
		s := startServer(t, func(c *core.Config) { c.MemoryLimit = limit })
		s.publishLarge(t, stalled+1, size)
		consume := frames(nil).method(&wire.BasicQos{PrefetchCount: 1}).method(&wire.BasicConsume{Queue: "q"})
		var deaf []net.Conn
		for range stalled {
			deaf = append(deaf, s.connectSlow(consume))
		}
		c := s.connect(t)
		c.send(consume)
		c.expect(t, wire.IDBasicQosOk, wire.IDBasicConsumeOk, wire.IDBasicDeliver)
		connections := len(s.open())
		time.Sleep(2 * sendTimeout)
		if len(s.open()) != connections {
			t.Fatal("a client was dropped while it was in nobody's way")
		}
		for _, conn := range deaf {
			late := &client{conn: conn, methods: make(chan wire.MethodID, 16)}
			go late.receive()
			late.await(t, wire.IDBasicDeliver)
		}
		synctest.Wait()
		if held := s.broker.Budget().Used(budget.Sending); held != 0 {
			t.Fatalf("%d bytes are still counted", held)
		}
		for _, conn := range deaf {
			conn.Close()
		}
	})
}

func TestASpoolThatMayHaveNoFileKeepsNoRoom(t *testing.T) {
	s := spools{held: map[*budget.Account]int64{}, config: SpoolConfig{
		Dir: t.TempDir(), Room: func() int64 { return 1 << 20 }, CheckFile: func(syscall.Conn) error { return syscall.EMFILE },
	}}
	if _, err := s.write(new(budget.Account), net.Buffers{[]byte("body")}); !errors.Is(err, syscall.EMFILE) || len(s.held) != 0 {
		t.Errorf("got %v, and %v is held", err, s.held)
	}
}

// connectSlow sends frames that end in a consume, as a client that reads the answers to them and then stops reading.
func (s *testServer) connectSlow(f frames) net.Conn {
	conn := s.connectDeaf(append(opening(), f...))
	for id := wire.MethodID(0); id != wire.IDBasicConsumeOk; {
		header := make([]byte, wire.FrameOverhead-1)
		must(io.ReadFull(conn, header))
		payload := make([]byte, binary.BigEndian.Uint32(header[3:])+1)
		must(io.ReadFull(conn, payload))
		id, _, _ = wire.ParseMethodID(payload)
	}
	synctest.Wait()
	return conn
}

func TestAPublisherThatStopsHalfwayGivesWayToOthers(t *testing.T) {
	const limit, size = 256 << 20, 16 << 20
	synctest.Test(t, func(t *testing.T) {
		s := startServer(t, func(c *core.Config) { c.MemoryLimit = limit })
		begin := frames(nil).publish("", "q", persistent, nil)
		begin = wire.AppendContentHeader(begin[:len(begin)-2*wire.FrameOverhead-12-len(persistent)], 1, size, persistent)
		s.connect(t).send(begin)
		time.Sleep(2 * receiveTimeout)
		if len(s.open()) != 1 {
			t.Fatal("a client was dropped while it was in nobody's way")
		}
		s.publishLarge(t, 1, size)
		time.Sleep(3 * time.Second)
		synctest.Wait()
		q, _ := s.broker.Queue(core.DefaultVHost, "q")
		if held := s.broker.Budget().Used(budget.Receiving); q.Counts.Ready != 1 || held != 0 {
			t.Fatalf("%d messages have come, and %d bytes are still counted", q.Counts.Ready, held)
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
		if held := s.broker.Budget().Used(budget.Sending); held < limit/8 || held > limit/5 {
			t.Fatalf("outboxes hold %d MiB", held>>20)
		}
		s.log.Hold(false)
		for _, c := range clients {
			c.await(t, wire.IDBasicDeliver)
		}
		synctest.Wait()
		if held := s.broker.Budget().Used(budget.Sending); held != 0 {
			t.Fatalf("%d bytes are still counted", held)
		}
	})
}
