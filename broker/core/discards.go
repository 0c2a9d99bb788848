package core

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/routing"
	"github.com/warren-mq/warren/broker/wire"
)

// Discard is the messages that a change of settings would cost a queue.
type Discard struct {
	VHost string `json:"vhost"`
	Queue string `json:"queue"`
	// Count is an estimate if it depends on the sizes or ages of messages that are on disk.
	Count int64 `json:"count"`
}

// Discards lists the queues that would lose messages that they hold now, by the settings and policies of the change
// so far. A dead letter is not lost if the queue keeps it until a target takes it, or if it has a target now.
func (c *Change) Discards() []Discard {
	var discards []Discard
	consider := func(q *Queue) {
		if count := c.wouldDiscard(q); count > 0 {
			discards = append(discards, Discard{q.vhost.name, q.name, count})
		}
	}
	for _, q := range c.edited {
		consider(q)
	}
	for v := range c.rematched {
		for _, q := range v.queues {
			consider(q)
		}
	}
	slices.SortFunc(discards, func(a, b Discard) int { return cmp.Or(cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.Queue, b.Queue)) })
	return slices.Compact(discards)
}

func (c *Change) wouldDiscard(q *Queue) int64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	counts := q.state.Counts()
	if counts.Held() == 0 {
		return 0
	}
	next := q.newSettings(c.policiesOf(q))
	switch {
	case next.Expires < q.state.Settings().Expires && counts.Consumers == 0:
		return counts.Held()
	case q.savesDeadLetters(next.DeadLetter):
		return 0
	default:
		return q.state.WouldDiscard(&next, c.work.step.Now)
	}
}

// savesDeadLetters reports whether every dead letter is sure to stay or to reach another queue, whatever its own key and headers.
func (q *Queue) savesDeadLetters(target *queue.DeadLetter) bool {
	if target == nil {
		return false
	}
	if q.keepsDeadLetters(target) {
		return true
	}
	x := q.vhost.exchanges[target.Exchange]
	if x == nil || target.RoutingKey == nil && x.kind != routing.Fanout {
		return false
	}
	r := router{subscriber: q.subscriber}
	r.message.Keys, r.message.Properties = [][]byte{nil}, wire.NoProperties
	if target.RoutingKey != nil {
		r.message.Keys[0] = []byte(*target.RoutingKey)
	}
	return slices.ContainsFunc(r.route(x, false, nil), func(to *Queue) bool { return to != q && to.unbounded() })
}

// unbounded reports whether a queue takes any number of messages, and keeps them. It needs Broker.mu.
func (q *Queue) unbounded() bool {
	s := q.newSettings(q.vhost.policies.Match(q.spec.Class(), q.name))
	return s.MaxLength == queue.Unlimited && s.MaxBytes == queue.Unlimited
}

// keepsDeadLetters reports whether dead letters wait while their target is missing or full. It needs the topology's lock.
func (q *Queue) keepsDeadLetters(target *queue.DeadLetter) bool {
	return q.subscriber == nil && (q.ownership.keepsMessages() || target.AtLeastOnce)
}

// RefuseDiscards returns an error that names the first queue and its count, unless there are no discards.
func RefuseDiscards(discards []Discard) error {
	if len(discards) == 0 {
		return nil
	}
	first, others := discards[0], ""
	if len(discards) > 1 {
		others = fmt.Sprintf(", and more from %d other queues", len(discards)-1)
	}
	return refuse("the new settings would discard %d messages from queue '%s' in vhost '%s'%s", first.Count, first.Queue, first.VHost, others)
}
