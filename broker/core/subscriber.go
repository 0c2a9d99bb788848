package core

import (
	"slices"

	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/topology"
)

// A subscriber's queue belongs to a tenant that may only listen to some of a virtual host's
// exchanges. It must cost the owner nothing: it never refuses a message, the default exchange does
// not reach it, its dead letters reach only its tenant's queues, and its tenant pays for it.

// maxRoom keeps sums of x-max-length-bytes from overflowing. It is a pebibyte.
const maxRoom = 1 << 50

// room is the storage that is set aside for a subscriber's queue.
func (q *Queue) room() int64 {
	value, _ := q.spec.Arguments.Get(topology.MaxBytes.Argument)
	bytes, _ := value.Int()
	return min(bytes, maxRoom)
}

// checkSubscriber refuses a subscriber's queue that could harm the owner, or that its tenant has no room for.
// The queue is not counted yet, and had some room before.
func (c *Change) checkSubscriber(q *Queue, roomBefore int64) error {
	t := q.subscriber
	if t == nil || c.restoring {
		return nil
	}
	own := queue.NewSettings(topology.Resolve(topology.Declared{Class: q.spec.Class(), Arguments: q.spec.Arguments}, topology.Match{}))
	switch target, limit := own.DeadLetter, t.limits.Storage; {
	case own.MaxBytes == queue.Unlimited || own.Overflow != queue.DropHead:
		return refuse("a subscriber's %s must have %s, and drop its head when it is full", q, topology.MaxBytes.Argument)
	case own.UniqueIDs || own.DeduplicationWindow > 0:
		return refuse("a subscriber's %s cannot deduplicate, since its limit would not bound the ids", q)
	case target != nil && (target.Exchange != "" || target.RoutingKey == nil || target.AtLeastOnce):
		return refuse("a subscriber's %s can dead-letter only to another of its queues: by the default exchange, with a routing key, at most once", q)
	case limit != nil && q.room() > roomBefore && t.account.Usage().Storage+q.room() > *limit:
		return c.refuseAtLimit("cannot declare queue '%s': its %d bytes would pass the storage limit of %s (%d bytes)", q.name, q.room(), t, *limit)
	}
	return c.requireLevel("a subscriber's queue")
}

// chooseAccount sees to it that a subscriber's connections take none of the owner's memory. It needs Broker.mu.
func (s *Session) chooseAccount() {
	switch t := s.broker.tenants[s.subscriber]; {
	case s.subscriber == "":
		s.account = s.vhost.account
	case t != nil:
		s.account = t.subscriptions
	default:
		s.account, s.ownsAccount = s.broker.budget.Open("a subscriber with no queue"), true
	}
}

// checkForeign keeps the owner's clients away from a subscriber's queue, and the other way round. It needs the topology's lock.
func (s *Session) checkForeign(q *Queue) error {
	if q.subscriber.nameOrNone() != s.subscriber && !s.administrator {
		return wire.Errorf(wire.ResourceLocked, "%s belongs to another tenant", q)
	}
	return nil
}

// sees reports whether the session may know of a queue.
func (s *Session) sees(q *Queue) bool {
	return s.subscriber == "" || s.subscriber == q.subscriber.nameOrNone()
}

// seesExchange reports whether the session may know of an exchange. A subscriber knows those that feed its queues.
func (s *Session) seesExchange(x *Exchange) bool {
	if s.subscriber == "" {
		return true
	}
	for key := range x.bindings {
		if key.to.queue != nil && s.sees(key.to.queue) {
			return true
		}
	}
	return false
}

// isOwners reports whether the endpoint is anything but a subscriber's queue.
func (e *endpoint) isOwners() bool { return e.queue == nil || e.queue.subscriber == nil }

// reachesOwner reports whether any of the queues is the owner's. Only then has a message been routed, since a subscriber may drop it.
func reachesOwner(queues []*Queue) bool {
	return slices.ContainsFunc(queues, func(q *Queue) bool { return q.subscriber == nil })
}
