package load

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/hack/bench/light"
)

// LongestPause publishes one confirmed message at a time, reconnecting as needed, calls fault
// after leadIn, and returns the longest time between two confirms. It then checks that every
// confirmed message arrives. Repeats are allowed here.
func LongestPause(ctx context.Context, endpoint light.Endpoint, layout *Layout, leadIn time.Duration, fault func()) (time.Duration, error) {
	const before, after = 200, 500
	ctx, cancel := context.WithTimeoutCause(ctx, 2*time.Minute, errors.New("confirms and deliveries did not resume"))
	defer cancel()
	publisher := reconnecting{endpoint: endpoint, ring: light.NewRing(1, layout.Messages(0)...)}
	var longest time.Duration
	var last time.Time
	for stamp := uint64(1); stamp <= before+after; stamp++ {
		if stamp == before {
			time.Sleep(leadIn)
			last = time.Now()
			fault()
		}
		for publisher.confirm(ctx, stamp) != nil {
			if ctx.Err() != nil {
				return 0, context.Cause(ctx)
			}
			time.Sleep(5 * time.Millisecond)
		}
		if stamp >= before {
			longest, last = max(longest, time.Since(last)), time.Now()
		}
	}
	return longest, errors.Join(publisher.conn.Close(), awaitEach(ctx, endpoint, layout.Queue(0), before+after))
}

type reconnecting struct {
	endpoint light.Endpoint
	ring     *light.Ring
	conn     *light.Conn
}

// confirm publishes one message and awaits its confirm. After a failure it connects anew.
func (r *reconnecting) confirm(ctx context.Context, stamp uint64) (err error) {
	if r.conn == nil {
		if r.conn, err = light.Dial(ctx, r.endpoint); err != nil {
			return err
		}
		err = r.conn.Do(&wire.ConfirmSelect{})
	}
	if err == nil {
		err = r.conn.Publish(r.ring, 1, stamp, new(light.Tally))
	}
	if err == nil {
		err = r.conn.AwaitConfirms(0)
	}
	if err != nil {
		r.conn.Abort()
		r.conn = nil
	}
	return err
}

// awaitEach consumes until the stamps 1 to n have all arrived.
func awaitEach(ctx context.Context, endpoint light.Endpoint, queue string, n int) error {
	conn, err := light.Dial(ctx, endpoint)
	if err != nil {
		return err
	}
	defer conn.Abort()
	seen := map[uint64]bool{}
	conn.OnDelivery = func(d *light.Delivery) {
		if d.Stamp >= 1 && d.Stamp <= uint64(n) {
			seen[d.Stamp] = true
		}
	}
	err = conn.Do(&wire.BasicConsume{Queue: queue, NoAck: true})
	for err == nil && len(seen) < n {
		err = conn.Poll()
	}
	if err != nil {
		return fmt.Errorf("%d of %d confirmed messages arrived: %w", len(seen), n, err)
	}
	return conn.Close()
}
