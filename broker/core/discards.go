package core

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/routing"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/topology"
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
	var found discards
	for _, q := range c.edited {
		found.consider(q, c.policySet(q.vhost), true)
	}
	for v := range c.rematched {
		for _, q := range v.queues {
			found.consider(q, c.policySet(v), false)
		}
	}
	return found.sorted()
}

// PolicyDiscards is Discards for a dry run that changes only policies. It looks
// at the queues once the dry run has ended, so that however many they are, nobody waits.
func (l *Login) PolicyDiscards(apply func(c *Change) error) ([]Discard, error) {
	policies := map[*VHost]topology.PolicySet{}
	_, err := l.Change(func(c *Change) error {
		c.DryRun = true
		err := apply(c)
		for v := range c.rematched {
			policies[v] = c.policySet(v)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	var found discards
	for v, set := range policies {
		_, queues := v.contents()
		for _, q := range queues {
			v.mu.RLock()
			found.consider(q, set, false)
			v.mu.RUnlock()
		}
	}
	return found.sorted(), nil
}

type discards []Discard

func (d discards) sorted() []Discard {
	slices.SortFunc(d, func(a, b Discard) int { return cmp.Or(cmp.Compare(a.VHost, b.VHost), cmp.Compare(a.Queue, b.Queue)) })
	return slices.Compact(d)
}

// consider adds what a queue would lose under some policies. It needs the topology's lock.
func (d *discards) consider(q *Queue, policies topology.PolicySet, edited bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	counts := q.state.Counts()
	if counts.Held() == 0 {
		return
	}
	match := q.matchIn(policies)
	if match == q.match && !edited {
		return
	}
	var count int64
	switch next := q.newSettings(match); {
	case next.Expires < q.state.Settings().Expires && counts.Consumers == 0:
		count = counts.Held()
	case !q.savesDeadLetters(next.DeadLetter, policies):
		count = q.state.WouldDiscard(&next, now())
	}
	if count > 0 {
		*d = append(*d, Discard{q.vhost.name, q.name, count})
	}
}

// savesDeadLetters reports whether every dead letter is sure to stay or to reach a queue that keeps it, whatever its own key and headers.
func (q *Queue) savesDeadLetters(target *queue.DeadLetter, policies topology.PolicySet) bool {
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
	return slices.ContainsFunc(r.route(x, true, nil), func(to *Queue) bool {
		s := to.newSettings(to.matchIn(policies))
		return to != q && s.MaxLength == queue.Unlimited && s.MaxBytes == queue.Unlimited && s.MessageTTL == queue.Unlimited && s.Expires == queue.Unlimited
	})
}

// keepsDeadLetters reports whether dead letters wait while their target is missing or full. It needs the topology's lock.
func (q *Queue) keepsDeadLetters(target *queue.DeadLetter) bool {
	return q.subscriber == nil && (q.ownership.keepsMessages() || target.AtLeastOnce)
}

// RefuseDiscards returns an error that names the first queue and its count, unless there are no discards.
func RefuseDiscards(all []Discard) error {
	if len(all) == 0 {
		return nil
	}
	first, others := all[0], ""
	if len(all) > 1 {
		others = fmt.Sprintf(", and more from %d other queues", len(all)-1)
	}
	return refuse("the new settings would discard %d messages from queue '%s' in vhost '%s'%s", first.Count, first.Queue, first.VHost, others)
}
