package amqp

import (
	"fmt"
	"testing"

	"github.com/warren-mq/warren/broker/wire"
)

const burst = 200

// flows are ways through the broker, each of which should cost no allocation for a message.
var flows = []struct {
	name, exchange string
	properties     wire.Properties
	queues         int
	noAck          bool
}{
	{"transient", "amq.direct", wire.NoProperties, 1, true},
	{"acknowledged", "amq.direct", wire.NoProperties, 1, false},
	{"persistent", "amq.direct", persistent, 1, false},
	{"topic with headers", "amq.topic", persistent.With(wire.Headers, wire.Table{{Name: "a", Value: wire.Int(1)}}.Raw()), 1, false},
	{"fanout", "amq.fanout", persistent, 10, true},
}

// prepareFlow returns a function that passes one burst of messages from a publisher to a consumer.
func prepareFlow(tb testing.TB, i int) func() {
	flow, s := flows[i], startServer(tb)
	publisher, consumer := s.connect(tb), s.connect(tb)
	for n := range flow.queues {
		name := fmt.Sprint("q", n)
		consumer.send(frames(nil).method(&wire.QueueDeclare{Queue: name, Durable: true}).method(&wire.QueueBind{Exchange: flow.exchange, RoutingKey: "a.b"}))
		consumer.call(tb, &wire.BasicConsume{Queue: name, NoAck: flow.noAck}, wire.IDBasicConsumeOk)
	}
	var messages, acks frames
	for range burst {
		messages = messages.publish(flow.exchange, "a.b", flow.properties, make([]byte, 256))
	}
	var tag uint64
	return func() {
		publisher.send(messages)
		acks = acks[:0]
		for range burst * flow.queues {
			consumer.await(tb, wire.IDBasicDeliver)
			tag++
			acks = acks.settle(wire.IDBasicAck, tag, false)
		}
		if !flow.noAck {
			_, _ = consumer.conn.Write(acks)
		}
	}
}

func BenchmarkFlow(b *testing.B) {
	for i, flow := range flows {
		b.Run(flow.name, func(b *testing.B) {
			pass := prepareFlow(b, i)
			b.ReportAllocs()
			for b.Loop() {
				pass()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*burst*flow.queues), "ns/delivery")
		})
	}
}
