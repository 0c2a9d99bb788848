package amqp

import (
	"bytes"
	"io"
	"net"
	"runtime"
	"testing"
	"time"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/wire"
)

// script is a client that says its piece, ignores the answers and leaves.
type script struct {
	net.Conn
	said io.Reader
}

func (s script) Read(p []byte) (int, error)     { return s.said.Read(p) }
func (script) Write(p []byte) (int, error)      { return len(p), nil }
func (script) Close() error                     { return nil }
func (script) SetDeadline(time.Time) error      { return nil }
func (script) SetWriteDeadline(time.Time) error { return nil }

func FuzzConnection(f *testing.F) {
	text := func(name, value string) wire.Field { return wire.Field{Name: name, Value: wire.String(value)} }
	number := func(name string, value int64) wire.Field { return wire.Field{Name: name, Value: wire.Int(value)} }
	queue := opening().method(&wire.QueueDeclare{Queue: "q", Durable: true, Arguments: wire.Table{
		text("x-dead-letter-exchange", "amq.fanout"), number("x-max-length", 2), number("x-max-priority", 3),
		number("x-delivery-limit", 1), number("x-deduplication-window", 5),
	}}).method(&wire.QueueDeclare{Queue: "dead", AutoDelete: true}).method(&wire.QueueBind{Queue: "dead", Exchange: "amq.fanout"})
	rich := persistent.With(wire.Expiration, []byte("1")).With(wire.MessageID, []byte("id")).With(wire.Priority, []byte{2}).
		With(wire.Headers, wire.Table{{Name: "BCC", Value: wire.Array(wire.String("dead"))}, number("x-delay", 1)}.Raw())
	seed := func(more func(frames) frames) { f.Add([]byte(more(bytes.Clone(queue)))) }
	seed(func(s frames) frames {
		return s.method(&wire.ConfirmSelect{}).method(&wire.BasicQos{PrefetchCount: 1, Global: true}).method(&wire.BasicConsume{Queue: "q", ConsumerTag: "c"}).
			publish("", "q", persistent, []byte("one")).publish("", "q", rich, []byte("two")).
			settle(wire.IDBasicReject, 1, true).method(&wire.BasicRecover{Requeue: true}).settle(wire.IDBasicNack, 0, true).
			method(&wire.BasicCancel{ConsumerTag: "c"}).method(&wire.QueuePurge{Queue: "q"}).method(&wire.QueueDelete{Queue: "q"})
	})
	seed(func(s frames) frames {
		return s.method(&wire.TxSelect{}).publish("", "q", persistent, []byte("one")).method(&wire.TxCommit{}).method(&wire.BasicGet{Queue: "q"}).
			settle(wire.IDBasicAck, 1, false).method(&wire.TxRollback{}).method(&wire.ChannelClose{})
	})
	seed(func(s frames) frames {
		return s.method(&wire.ExchangeDeclare{Exchange: "x", Type: "x-delayed-message", AutoDelete: true, Arguments: wire.Table{text("x-delayed-type", "topic"), text("alternate-exchange", "amq.match")}}).
			method(&wire.ExchangeBind{Source: "x", Destination: "amq.fanout", RoutingKey: "#.a.*"}).publish("x", "a.b", rich, []byte("later")).
			method(&wire.ExchangeUnbind{Source: "x", Destination: "amq.fanout", RoutingKey: "#.a.*"})
	})
	seed(func(s frames) frames {
		return s.method(&wire.BasicConsume{Queue: control.ReplyQueue, NoAck: true}).
			publish(control.Exchange, "report", wire.NoProperties.With(wire.ReplyTo, []byte(control.ReplyQueue)), []byte("{}"))
	})
	seed(func(s frames) frames {
		s = s.publish("", "q", persistent, nil)
		return wire.AppendFrame(wire.AppendContentHeader(s[:len(s)-8-23], 1, 16<<20, persistent), wire.FrameBody, 1, []byte("a mere claim"))
	})
	f.Fuzz(func(t *testing.T, said []byte) {
		s := startServer(t)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		s.Serve(script{said: bytes.NewReader(said)}, Peer{Loopback: true})
		runtime.ReadMemStats(&after)
		if spent := after.TotalAlloc - before.TotalAlloc; spent > 8<<20+1000*uint64(len(said)) {
			t.Fatalf("%d bytes from the client cost %d", len(said), spent)
		}
		for _, kind := range []budget.Kind{budget.Connections, budget.Buffers, budget.Receiving, budget.Transactions} {
			if held := s.broker.Budget().Used(kind); held != 0 {
				t.Fatalf("the connection has ended, but holds %d bytes of kind %d", held, kind)
			}
		}
	})
}
