package core

import (
	"cmp"
	"maps"
	"slices"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/queue"
)

// A broker that is one of a group opens paused. The sessions of the last leader then come back, each with its
// consumers and the deliveries that it holds, and only after Start does anything move.

// The keys of the log's metadata that belong to package session. They came with feature level 2.
const (
	SessionPrefix = "session/"
	LeasePrefix   = "lease/"
)

// inheritance is what a paused broker keeps for the sessions that come back.
type inheritance struct {
	queues map[uint64]*Queue
	// owners stand in for the sessions that have exclusive queues.
	owners  map[uint64]*Session
	records map[string][]byte
	claims  map[*Queue][]*queue.Claim
}

// Recorder adds a session's progress to the log, in the same atomic unit as what the session did.
type Recorder interface {
	// Record is given the number of messages that a deletion or a purge removed.
	Record(log *journal.Batch, removed int64)
}

// Past is what a leader that was lost made of a message that is published again.
// It matters only for the copies that are not logged, since the log tells of the others.
type Past uint8

// The zero value is for a message that no earlier leader had.
const (
	// Doubtful says that its own clients may have been given it. The copies are marked as redelivered.
	Doubtful Past = iota + 1
	// Taken says that it stored the copies, which have been delivered or have gone with it. They are not stored again.
	Taken
)

// Repeats gives the past of the batch's messages from the nth on.
func (b *Batch) Repeats(n int, past Past) {
	for i := n; i < len(b.publications); i++ {
		b.publications[i].past = past
	}
}

// KeepsSessions reports whether what sessions need in order to outlive this leader may be logged.
func (b *Broker) KeepsSessions() bool { return b.config.Grouped && b.log.Level() >= journal.Level2 }

// SessionRecords returns, until Start, the values under SessionPrefix and LeasePrefix.
func (b *Broker) SessionRecords() map[string][]byte { return b.inherited.records }

// Lineage is shared by a run of leaders that handed their transient messages on, under the same numbers.
func (b *Broker) Lineage() uint64 { return b.lineage }

// Relogin is the login of a session that an earlier leader authenticated.
func (b *Broker) Relogin(name string, configured bool) *Login {
	return &Login{Identity: b.authenticator.Vouch(name, configured), broker: b}
}

// Reconnect is Connect for a session that comes back, which no limit refuses. It gets its exclusive queues.
func (b *Broker) Reconnect(login *Login, vhost string, client Client, id uint64) (*Session, error) {
	s, err := b.connect(login, vhost, client, false)
	if err != nil {
		return nil, err
	}
	s.moveStopped = true // The last leader may have refused a moved message, and those behind it must not overtake it.
	b.mu.Lock()
	defer b.mu.Unlock()
	if absent := b.inherited.owners[id]; absent != nil {
		s.exclusive = absent.exclusive
		delete(b.inherited.owners, id)
	}
	for q := range s.exclusive {
		q.owner = s
	}
	return s, nil
}

// Outlive logs from now on what the next leader must know of the session.
func (s *Session) Outlive(id uint64, recorder Recorder) { s.id, s.recorder = id, recorder }

// absentOwner stands in for the owner of a restored exclusive queue.
func (b *Broker) absentOwner(id uint64, v *VHost) *Session {
	owners := b.inherited.owners
	if owners[id] == nil {
		owners[id] = &Session{broker: b, vhost: v, id: id, exclusive: map[*Queue]struct{}{}}
	}
	return owners[id]
}

// Holder stands for whoever holds deliveries of a queue and does not consume it. It is nil if the queue has gone.
func (s *Session) Holder(queueID uint64) *Consumer {
	if q := s.broker.inherited.queues[queueID]; q != nil && q.vhost == s.vhost {
		return q.getter()
	}
	return nil
}

// Reconsume starts again a consumer that holds that many deliveries. It returns nil if the queue has gone.
// Consumers must come back in the order that they first started.
func (s *Session) Reconsume(queueID uint64, spec ConsumerSpec, sink Sink, held int) *Consumer {
	spec.login = s.login
	var q *Queue
	if spec.Queue == control.ReplyQueue {
		q = s.resumeReplyQueue(spec.ReplyAddress)
	} else if holder := s.Holder(queueID); holder != nil {
		q = holder.queue
	}
	if q == nil {
		return nil
	}
	if q.stream != nil {
		return q.reconsumeStream(spec, sink, held)
	}
	c := newConsumer(q, spec, sink)
	c.state.Inherit(held)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.addConsumer(c, spec.Exclusive)
	return c
}

// resumeReplyQueue returns the queue that was handed over with replies in it, or else a new one. It is nil if that fails.
func (s *Session) resumeReplyQueue(name string) *Queue {
	s.broker.mu.RLock()
	q := s.vhost.queues[name]
	s.broker.mu.RUnlock()
	if q == nil {
		q, _ = s.declareReplyQueue(name)
	}
	return q
}

// Claim asks for a delivery back. Of two claims on one message the earlier wins. Reclaim decides them all.
func (c *Consumer) Claim(claim *queue.Claim) {
	if c.queue.stream != nil {
		c.claimOfStream(claim)
		return
	}
	claims := c.queue.vhost.broker.inherited.claims
	claims[c.queue] = append(claims[c.queue], claim)
}

// Reclaim grants the claims whose messages are still stored.
func (b *Broker) Reclaim() {
	op := b.newOperation()
	for q, claims := range b.inherited.claims {
		err := queue.FindClaims(b.sources, q.id, claims)
		q.mu.Lock()
		q.state.Reclaim(&op.step, claims)
		err = cmp.Or(err, q.state.ReclaimIDs(b.sources, claims))
		q.updateCounts()
		q.mu.Unlock()
		if err != nil {
			b.logger.Error("cannot look up the messages that consumers hold; they may be delivered again", "vhost", q.vhost.name, "queue", q.name, "error", err)
		}
	}
	op.store()
	_ = b.log.Wait(op.finish()) // a log that has closed ends the broker too
}

// Start ends the pause. What belonged to sessions that have not come back is deleted, and so is
// all that is not durable, unless some member has been running since the last leader.
func (b *Broker) Start(continues bool) {
	inherited := b.inherited
	b.inherited = inheritance{}
	for _, absent := range inherited.owners {
		b.deleteIf(always, slices.Collect(maps.Keys(absent.exclusive))...)
	}
	transient := map[*VHost][]*Queue{}
	for _, q := range inherited.queues {
		if !q.spec.Durable && q.role != holding {
			transient[q.vhost] = append(transient[q.vhost], q)
		}
	}
	for _, queues := range transient {
		b.deleteIf(func(q *Queue) bool { return !continues || (q.role == replies || q.consumed.Load()) && q.abandoned() }, queues...)
	}
	if !continues {
		b.deleteTransientExchanges()
	}
	go b.wakeQueues()
}

func (b *Broker) deleteTransientExchanges() {
	b.mu.RLock()
	vhosts := slices.Collect(maps.Values(b.vhosts))
	b.mu.RUnlock()
	for _, v := range vhosts {
		exchanges, _ := v.contents()
		exchanges = slices.DeleteFunc(exchanges, func(x *Exchange) bool { return x.spec.Durable })
		// It fails only once the broker has closed.
		_ = inSlices(v, exchanges, (*Change).discardExchange)
	}
}

// noteConsumed logs that a transient auto-delete queue has had a consumer, so that the next leader deletes it if none comes back.
func (q *Queue) noteConsumed() {
	q.mu.Lock()
	autoDelete := q.autoDelete
	q.mu.Unlock()
	if !q.logged || !autoDelete || q.consumed.Load() {
		return
	}
	// It fails only once the broker has closed.
	_, _ = q.vhost.broker.Change(func(c *Change) error {
		if !q.consumed.Swap(true) && !q.deleted() && !q.spec.Durable {
			c.save(idKey(queuePrefix, q.id), storeQueue(q))
		}
		return nil
	})
}
