package message

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/warren-mq/warren/broker/wire"
)

func sample() *Message {
	m := Of(Envelope{
		Address:    wire.NewAddress("orders", "订单.new"),
		Properties: wire.NoProperties.With(wire.DeliveryMode, []byte{wire.Persistent}),
		BCC:        wire.Array(wire.String("audit")).Data,
		Died:       true,
	}, []byte("body"))
	m.SetTime(1234)
	return m
}

func TestAStoredMessageReadsBack(t *testing.T) {
	m := sample()
	read, err := Decode(m.Payload())
	if err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(read.Envelope(), m.Envelope()) || string(read.Body()) != "body" || read.Time() != 1234 || !read.Persistent() {
		t.Fatalf("read %+v with the body %q at %d", read.Envelope(), read.Body(), read.Time())
	}
}

func TestBuffersFitAndWasteLittle(t *testing.T) {
	for size := 1; size < 64<<20; size += 1 + size/97 {
		class, capacity := sizeClass(size)
		if again, _ := sizeClass(capacity); again != class || capacity < size || size > smallestBuffer && capacity > size+size/4 {
			t.Fatalf("size %d gets class %d of capacity %d, which is given back to class %d", size, class, capacity, again)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(sample().Payload())
	f.Add(sample().Payload()[:12])
	f.Fuzz(func(t *testing.T, payload []byte) {
		if m, err := Decode(payload); err == nil {
			address := m.Envelope().Address
			if !bytes.Equal(m.Payload(), payload) || len(address.Exchange())+len(address.RoutingKey())+2 != len(address) {
				t.Fatalf("%x was read as %x", payload, m.Payload())
			}
		}
	})
}
