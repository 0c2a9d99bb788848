package session

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/wire"
)

// layout is one kind of content.
type layout struct {
	sample any
	// code reads or writes a value of the sample's type.
	code func(c *codec, value any)
}

func layoutOf[T any](sample *T, code func(*codec, *T)) layout {
	return layout{sample, func(c *codec, value any) { code(c, value.(*T)) }}
}

func (l layout) encode(value any) []byte {
	var c codec
	l.code(&c, value)
	return c.data
}

func (l layout) decode(data []byte) (value any, ok bool) {
	c, value := reader(data), reflect.New(reflect.TypeOf(l.sample).Elem()).Interface()
	l.code(c, value)
	return value, !c.malformed
}

func layouts() []layout {
	arguments := wire.Table{{Name: "x-priority", Value: wire.Value{Kind: 'b', Data: []byte{5}}}}
	consumer := &Consumer{Tag: "tag", id: 3, Spec: core.ConsumerSpec{Queue: "q", Prefetch: 10, Arguments: arguments}}
	entry, refusal := queue.Entry{Seq: 9, Size: 100, Priority: 2}, wire.Errorf(wire.NotFound, "no queue")
	delivered := entry
	delivered.Message = numberedMessage(1)
	return []layout{
		layoutOf(&request{
			verb: publish, channel: 1, number: 7, confirmed: true, consumer: consumer,
			publications: []publication{{numberedMessage(1), true}}, settlements: []settlement{{tag: 5, outcome: queue.Failed}, {tag: 2}},
			call: &Call{Verb: Bind, Binding: core.BindingSpec{Source: "x", Key: "k", Arguments: arguments}},
		}, (*codec).request),
		layoutOf(&answer{applied: 4, safe: 2, results: []Result{{first: 1, last: 2, refused: true}, {first: 4, last: 4, Err: refusal, returned: []uint32{1}}}}, (*codec).answer),
		layoutOf(&Deliveries{channel: 1, consumerID: 3, FirstTag: 8, Cost: Cost{Bytes: 164}, Items: []Item{{delivered, wire.NoProperties.With(wire.Priority, []byte{1})}}}, (*codec).deliveries),
		layoutOf(&notice{kind: evicted, reason: refusal}, (*codec).notice),
		layoutOf(&welcome{lease: 1, lineage: 2, watermarks: watermarks{3: 4}}, (*codec).welcome),
		layoutOf(&ending{clean: true, reason: "shutdown"}, (*codec).ending),
		layoutOf(&state{user: "guest", vhost: "/", channels: []channelState{{
			id: 1, number: 1, lastTag: 2, consumers: []*Consumer{consumer},
			claims: []claim{{consumer: consumer, tag: 1, Claim: queue.Claim{Entry: entry}}, {consumer: &Consumer{}, tag: 2, settledBy: 6}},
		}}}, (*codec).state),
	}
}

func TestEachLayoutReadsBackAndNoticesACut(t *testing.T) {
	for _, l := range layouts() {
		data := l.encode(l.sample)
		if value, ok := l.decode(data); !ok || !bytes.Equal(l.encode(value), data) {
			t.Errorf("%+v reads back as %+v", l.sample, value)
		}
		for size := range data {
			if _, ok := l.decode(data[:size]); ok {
				t.Errorf("a %T is read from %d of its %d bytes", l.sample, size, len(data))
			}
		}
	}
}

// FuzzLayouts demands that any bytes are refused, or give a value that is written and read back the same.
func FuzzLayouts(f *testing.F) {
	all := layouts()
	for i, l := range all {
		f.Add(uint8(i), l.encode(l.sample))
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		l := all[int(which)%len(all)]
		value, ok := l.decode(data)
		if !ok {
			return
		}
		written := l.encode(value)
		again, ok := l.decode(written)
		// A map is written in no set order.
		if !ok || !bytes.Equal(l.encode(again), written) && !reflect.DeepEqual(again, value) {
			t.Errorf("%+v reads back as %+v", value, again)
		}
	})
}
