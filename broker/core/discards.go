package core

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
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
// so far. A dead letter is not lost if the queue keeps it until a target takes it, or if it has a target now, unless it pushes another out.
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
	f := q.foresee(policies, edited)
	count := f.expired + q.lostDeadLetters(f.dying, f.settings.DeadLetter, policies)
	// What waits elsewhere for room in the queue comes in as soon as it no longer refuses.
	var arriving volume
	for _, source := range f.sources {
		source.mu.Lock()
		arriving.count += source.state.Counts().Waiting
		arriving.bytes += source.state.WaitingBytes()
		source.mu.Unlock()
	}
	if pushedOut := q.wouldPushOut(&f.settings, arriving); pushedOut > 0 {
		count = max(count, q.lostDeadLetters(volume{pushedOut, arriving.bytes}, f.settings.DeadLetter, policies))
	}
	if count > 0 {
		*d = append(*d, Discard{q.vhost.name, q.name, count})
	}
}

// volume is a number of messages, and at least the size of their bodies.
type volume struct{ count, bytes int64 }

// forecast is what new settings would do inside one queue.
type forecast struct {
	settings queue.Settings
	// expired counts the messages that would go with the queue itself, or that a stream would not retain.
	expired int64
	// dying would leave as dead letters, or be dropped.
	dying volume
	// sources are the queues whose messages wait for room in this one, if it would stop refusing them.
	sources []*Queue
}

func (q *Queue) foresee(policies topology.PolicySet, edited bool) (f forecast) {
	q.mu.Lock()
	defer q.mu.Unlock()
	counts, present := q.heldCounts(), q.state.Settings()
	if counts.Held() == 0 && len(q.sources) == 0 {
		return f
	}
	match := q.matchIn(policies)
	if match == q.match && !edited {
		return f
	}
	f.settings = q.newSettings(match)
	if q.stream != nil {
		f.expired = q.stream.WouldDiscard(q.retention(match), now())
		return f
	}
	if f.settings.Expires < present.Expires && counts.Consumers == 0 {
		f.expired = counts.Held()
		return f
	}
	f.dying = volume{q.state.WouldDiscard(&f.settings, now()), q.state.WaitingBytes()}
	if present.DeadLetter != nil && q.keepsDeadLetters(present.DeadLetter) && !reflect.DeepEqual(f.settings.DeadLetter, present.DeadLetter) {
		f.dying.count += counts.Waiting
	}
	if f.settings.DropsSooner(present) {
		f.sources = slices.Collect(maps.Keys(q.sources))
	}
	return f
}

// wouldPushOut says how many messages the queue would drop under some settings, if more arrived.
func (q *Queue) wouldPushOut(settings *queue.Settings, arriving volume) int64 {
	if arriving.count == 0 {
		return 0
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.state.WouldPushOut(settings, arriving.count, arriving.bytes)
}

// lostDeadLetters says how many messages could be lost if some died now: they themselves, or those that they push out of a target.
func (q *Queue) lostDeadLetters(dying volume, target *queue.DeadLetter, policies topology.PolicySet) int64 {
	if dying.count == 0 || target == nil {
		return dying.count
	}
	var pushedOut int64
	saved := q.keepsDeadLetters(target)
	targets, certain := q.deadLetterTargets(target)
	for _, to := range targets {
		// A subscriber's queue drops by design, and saves nothing for another tenant.
		if to == q || to.subscriber != q.subscriber {
			continue
		}
		s := to.newSettings(to.matchIn(policies))
		pushedOut = max(pushedOut, to.wouldPushOut(&s, dying))
		unbounded := s.MaxLength == queue.Unlimited && s.MaxBytes == queue.Unlimited && s.MessageTTL == queue.Unlimited && s.Expires == queue.Unlimited
		saved = saved || certain && unbounded
	}
	if !saved {
		return dying.count
	}
	return pushedOut
}

// deadLetterTargets lists the queues that dead letters may reach. It is certain if each reaches them all, whatever its own key and headers.
func (q *Queue) deadLetterTargets(target *queue.DeadLetter) (targets []*Queue, certain bool) {
	x := q.vhost.exchanges[target.Exchange]
	if x == nil {
		return nil, false
	}
	if target.RoutingKey == nil && x.kind != routing.Fanout {
		return x.reachableQueues(), false
	}
	r := router{subscriber: q.subscriber}
	r.message.Keys, r.message.Properties = [][]byte{nil}, wire.NoProperties
	if target.RoutingKey != nil {
		r.message.Keys[0] = []byte(*target.RoutingKey)
	}
	targets = r.route(x, true, nil)
	// An exchange on the way may go by what differs from one message to the next.
	if slices.ContainsFunc(r.visits, func(x *Exchange) bool {
		return x.kind == routing.Headers || x.hashes() || target.RoutingKey == nil && x.kind != routing.Fanout
	}) {
		return x.reachableQueues(), false
	}
	return targets, true
}

// reachableQueues lists the queues that bindings and alternates lead to from the exchange.
func (x *Exchange) reachableQueues() (queues []*Queue) {
	r := router{visits: []*Exchange{x}}
	for i := 0; i < len(r.visits); i++ { //nolint:intrange // the list grows on the way
		from := r.visits[i]
		for key := range from.bindings {
			if key.to.queue != nil {
				queues = append(queues, key.to.queue)
			} else {
				r.visit(key.to.exchange)
			}
		}
		if from.alternate != nil && x.vhost.exchanges[*from.alternate] != nil {
			r.visit(x.vhost.exchanges[*from.alternate])
		}
	}
	return distinct(queues)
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
