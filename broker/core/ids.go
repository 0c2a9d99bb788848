package core

import (
	"errors"
	"fmt"
	"slices"

	"github.com/warren-mq/warren/broker/internal/workers"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/queue"
)

// Deduplication ids are on disk. A batch reads those of its messages before it takes any
// lock, and each queue then corrects the answer by what has changed since the read began.

// idLookups is a batch's lookups, one for each of its queues that deduplicates.
type idLookups struct {
	// queues is sorted by id, and lookups[i] is for queues[i].
	queues  []*Queue
	lookups []queue.IDLookup
	// mayRepeat says that a moved message may have come before, so that every queue needs a lookup.
	mayRepeat bool
}

func (l *idLookups) reset() {
	for i := range l.queues {
		l.lookups[i].Reset()
	}
	clear(l.queues)
	l.queues = l.queues[:0]
}

// of returns a queue's lookup, or nil.
func (l *idLookups) of(q *Queue) *queue.IDLookup {
	if i, found := slices.BinarySearchFunc(l.queues, q, byID); found {
		return &l.lookups[i]
	}
	return nil
}

// lookUpIDs reads the stored ids of the batch's messages, if any of its queues deduplicates.
// It lets go of the topology meanwhile, and returns with it held again.
func (b *Batch) lookUpIDs(op *operation) {
	if len(b.publications) == 0 || !slices.ContainsFunc(b.queues, b.ids.needed) {
		return
	}
	for {
		b.Pause()
		b.readIDs()
		b.holdTopology(b.queues[0].vhost)
		op.step.Now = now()
		// A message that is being moved waits, or is dropped, if its target has gone.
		if b.session == nil {
			return
		}
		routed := len(b.targets)
		b.replaceDeleted()
		if len(b.targets) == routed {
			return
		}
	}
}

func (l *idLookups) needed(q *Queue) bool { return l.mayRepeat || q.state.UsesIDs() }

func (b *Batch) readIDs() {
	l := &b.ids
	l.reset()
	for _, q := range b.queues {
		if l.needed(q) {
			l.queues = append(l.queues, q)
		}
	}
	l.queues = distinct(l.queues)
	for i, q := range l.queues {
		if i == len(l.lookups) {
			l.lookups = append(l.lookups, queue.IDLookup{})
		}
		q.mu.Lock()
		if !q.ended {
			q.state.BeginLookup(&l.lookups[i])
		}
		if !q.ended && l.mayRepeat {
			q.state.WatchMoved(&l.lookups[i])
		}
		q.mu.Unlock()
	}
	for i := range b.publications {
		p := &b.publications[i]
		for _, q := range b.targets[p.from:p.to] {
			switch lookup := l.of(q); {
			case lookup == nil:
			case p.moved != nil && p.moved.MayRepeat:
				lookup.AddMoved(p.message, journal.Digest(p.moved.ID))
			default:
				lookup.Add(p.message)
			}
		}
		for _, branch := range b.deduplicated.behindCaches(p) {
			if lookup := l.of(branch.cache); lookup != nil {
				lookup.Add(p.message)
			}
		}
	}
	for i, q := range l.queues {
		// To take a duplicate is better than to lose a message.
		if err := l.lookups[i].Read(b.broker.sources); err != nil && !b.broker.isStopping() {
			b.broker.logger.Error("cannot read stored ids; a duplicate may pass", "vhost", q.vhost.name, "queue", q.name, "error", err)
		}
	}
}

// useIDs gives the locked queues what was read for them.
func (b *Batch) useIDs() {
	for i, q := range b.ids.queues {
		if !q.ended {
			q.state.UseLookup(&b.ids.lookups[i])
		}
	}
}

// dropIDs removes the stored ids of a locked queue that is being destroyed.
func (op *operation) dropIDs(q *Queue) {
	for _, stored := range q.state.TakeIDs() {
		op.dropIDSet(q.vhost, stored, q.ticket)
	}
}

// dropIDSet removes a set of ids, whose last was logged under the ticket.
func (op *operation) dropIDSet(v *VHost, stored queue.StoredIDs, ticket journal.Ticket) {
	log, scratch := op.step.Records()
	switch {
	case stored.Home == queue.InScratch:
		scratch.DropIDs(stored.Set)
	case op.step.Level >= journal.Level2:
		log.DropIDs(stored.Set)
		log.Unset(removingKey(stored.Set))
	default:
		log.Set(removingKey(stored.Set), nil)
		remover := &idRemover{broker: op.broker, vhost: v, set: stored.Set, after: ticket}
		remover.submit()
	}
}

// removingKey is in the log while a set of ids is being removed. The first release numbers a new
// queue after the highest number in such a key, so after a rollback none inherits what is left.
func removingKey(set journal.IDSet) string { return fmt.Sprintf("removing-%d/%d", set.Kind, set.Queue) }

// idRemover removes a deleted queue's ids a few at a time, with records that the first
// release understands. If the leadership ends first, the next one starts it again.
type idRemover struct {
	broker *Broker
	vhost  *VHost
	job    workers.Job
	set    journal.IDSet
	after  journal.Ticket
	from   journal.Digest
}

func (r *idRemover) submit() { r.broker.workers.Submit(r.vhost, &r.job, r) }

// Step implements workers.Runner.
func (r *idRemover) Step() {
	r.broker.background(func() {
		more, err := r.removeSome()
		if more {
			r.submit()
		} else if err != nil && !errors.Is(err, journal.ErrClosed) {
			r.broker.logger.Error("cannot remove a deleted queue's ids; the next leader will", "error", err)
		}
	})
}

func (r *idRemover) removeSome() (more bool, err error) {
	const atOnce = 4096
	b := r.broker
	// The change that deletes the queue holds the topology until it is in the log, and must come first there.
	b.mu.RLock()
	deletion := b.TopologyTicket()
	b.mu.RUnlock()
	if err := b.log.Wait(max(r.after, deletion)); err != nil {
		return false, err
	}
	op := b.newOperation()
	defer op.finish()
	removed := 0
	err = b.log.ScanIDs(r.set, r.from, func(id journal.ID) bool {
		r.from, more = id.Digest, removed == atOnce
		if !more {
			op.records().UnsetID(r.set, id.Digest)
			removed++
		}
		return !more
	})
	if !more && err == nil {
		op.records().Unset(removingKey(r.set))
	}
	op.store()
	r.after = op.ticket
	return more, err
}

// restoreIDs gives the queues the ids that they have in the log, and removes those of queues that are gone.
func (b *Broker) restoreIDs(queues map[uint64]*Queue, sets []journal.IDSetInfo) {
	op := b.newOperation()
	for _, info := range sets {
		if q := queues[info.Queue]; q != nil {
			q.state.RestoreIDs(info, queue.InLog, op.step.Now)
			q.updateCounts()
		} else {
			op.dropIDSet(nil, queue.StoredIDs{Set: info.IDSet, Home: queue.InLog}, 0)
		}
	}
	op.store()
	op.finish()
}
