package core

import (
	"testing"

	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/routing"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/test/poll"
)

func withID(id string) wire.Properties {
	return persistent.With(wire.Headers, wire.Table{text(queue.DeduplicationHeader, id)}.Raw())
}

func (f fixture) declareCache(name string, size int64) {
	must(f.DeclareExchange(ExchangeSpec{Name: name, Type: routing.Deduplicating, Durable: true, Arguments: wire.Table{number("x-cache-size", size)}}))
}

// The first release passed messages through the exchange's holding queue, and may have left some there.
func TestMessagesLeftInADeduplicatingExchangeComeOut(t *testing.T) {
	f := newFixture(t)
	f.declareCache("once", 10)
	f.declare("q", "once")
	hold := f.vhost.exchanges["once"].hold
	b := f.broker.NewBatch()
	defer b.Close()
	b.targets = append(b.targets, hold)
	b.involve(hold)
	b.add(publication{message: message.Of(message.Envelope{Address: wire.NewAddress("once", ""), Properties: withID("a")}, []byte("left")), to: 1, fresh: true})
	b.Commit()
	poll.Until(t, "the message is in its queue", func() bool { return must(f.CheckQueue("q")).Ready == 1 })
	f.publish("once", "", withID("a"), "repeat")
	f.drain("q", "left")
}
