package load

import (
	"context"
	"fmt"
	"time"

	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/hack/bench/light"
)

// keyHeader has the key of a shape with Keys.
const keyHeader = "customer"

func keyField(key string) wire.Field { return text(keyHeader, key) }

// TimeOtherKeys publishes messages of keys that the queue does not have, one at a time, and returns how long each took to arrive.
// Its one consumer meanwhile works on the backlog too, whose count it also returns. The bodies in that must be larger than 16 B.
func (l *Layout) TimeOtherKeys(ctx context.Context, endpoint light.Endpoint, duration time.Duration) (times []time.Duration, backlog int64, err error) {
	const size, keys = 16, 100
	messages := make([]light.Message, keys)
	for i := range messages {
		messages[i] = light.Message{Key: l.Queue(0), Size: size, Properties: l.properties(i, wire.Table{keyField(fmt.Sprint("other-", i))})}
	}
	conn, err := light.Dial(ctx, endpoint)
	if err != nil {
		return nil, 0, err
	}
	defer conn.Abort()
	var arrived bool
	conn.OnDelivery = func(d *light.Delivery) {
		conn.Ack(d)
		if d.Size == size {
			arrived = true
		} else {
			backlog++
		}
	}
	err = conn.Do(&wire.BasicQos{PrefetchCount: uint16(l.Prefetch)}, &wire.BasicConsume{Queue: l.Queue(0), ConsumerTag: "timed"})
	var latencies Latencies
	ring := light.NewRing(1, messages...)
	for start := time.Now(); err == nil; {
		began := time.Now()
		arrived = false
		err = conn.Publish(ring, 1, 1, new(light.Tally))
		for err == nil && !arrived {
			err = conn.Poll()
		}
		latencies.Add(time.Since(began))
		if time.Since(start) >= duration {
			break
		}
	}
	return latencies.Take(), backlog, err
}
