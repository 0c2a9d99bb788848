package manage

import (
	"context"
	"iter"
)

// A list or an export keeps a few words for each object that it walks. Only a few long
// walks run at once, so their memory stays a small part of what the objects themselves take.
const (
	// LongWalk is the number of objects above which a walk needs a slot.
	LongWalk = 4096
	// One user cannot take all the slots.
	maxWalks, maxUserWalks = 4, 2
)

// BeginWalk waits until the caller may walk a virtual host or, for "", all that it sees.
// Unless it fails, the caller must call end. Small virtual hosts never wait.
func (c *Caller) BeginWalk(ctx context.Context, vhost string) (end func(), err error) {
	vhosts, err := c.scope(vhost)
	if err != nil || c.broker.Size(vhosts...) <= LongWalk {
		return func() {}, err
	}
	releaseOwn, err := c.userWalks.Acquire(ctx, c.Name())
	if err != nil {
		return nil, err
	}
	releaseShared, err := c.walks.Acquire(ctx, "")
	if err != nil {
		releaseOwn()
		return nil, err
	}
	return func() {
		releaseShared()
		releaseOwn()
	}, nil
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
