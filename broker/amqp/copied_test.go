package amqp

import (
	"testing"

	"github.com/warren-mq/warren/broker/session"
)

// Its virtual host is charged for a large body once, and a client that has stopped reading keeps the buffer.
func TestALargeBodyAmongSmallOnesGetsNoRoomInTheBuffer(t *testing.T) {
	const count, small, large = 2000, 100, 16 << 20
	d := &session.Deliveries{
		Consumer: &session.Consumer{},
		Items:    make([]session.Item, count+1),
		Cost:     session.Cost{Bytes: count*small + large, Large: large},
	}
	if size := copiedSize(d); size != count*small {
		t.Errorf("%d bytes are set aside to copy %d", size, count*small)
	}
}
