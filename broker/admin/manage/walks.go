package manage

import (
	"context"
	"iter"

	"github.com/warren-mq/warren/broker/admin/internal/slots"
)

// A list, a sum or an export keeps a few words for each object that it walks. Only a few
// long walks run at once, so their memory stays a small part of what the objects themselves take.
const (
	// LongWalk is the number of objects above which a walk needs a slot.
	LongWalk = 4096
	// One user cannot take all the slots.
	maxWalks, maxUserWalks = 4, 2
)

func newWalks() *slots.Shared { return slots.NewShared(maxWalks, maxUserWalks) }

// BeginWalk waits until the caller may walk a virtual host or, for "", all that it sees. Small ones
// never wait. Unless it fails, the caller must call end, and must not wait for a client before that.
func (c *Caller) BeginWalk(ctx context.Context, vhost string) (end func(), err error) {
	return c.begin(ctx, c.walks, vhost)
}

// BeginStream is BeginWalk for a walk that goes at the pace of a client's reading.
// It has slots of its own, so that a slow reader holds up no page or sum.
func (c *Caller) BeginStream(ctx context.Context, vhost string) (end func(), err error) {
	return c.begin(ctx, c.streams, vhost)
}

func (c *Caller) begin(ctx context.Context, pool *slots.Shared, vhost string) (end func(), err error) {
	vhosts, err := c.scope(vhost)
	if err != nil || c.broker.Size(vhosts...) <= LongWalk {
		return func() {}, err
	}
	return pool.Acquire(ctx, c.Name())
}

// concat yields the items of one sequence after another.
func concat[T any](sequences ...iter.Seq[T]) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, sequence := range sequences {
			for item := range sequence {
				if !yield(item) {
					return
				}
			}
		}
	}
}
