package core

import (
	"cmp"
	"fmt"

	"github.com/warren-mq/warren/broker/control"
)

// restoreProgress is how far a restore into a queue has come. It keeps two restores apart, and lets one that
// was stopped go on. It is not stored: a new leader learns it from the next batch.
type restoreProgress struct {
	backup  string
	source  uint64
	done    int64
	created bool
}

func progressOf(t control.RestoreTarget) *restoreProgress {
	return &restoreProgress{backup: t.Backup, source: t.Source, done: t.Done, created: t.Created}
}

func (p *restoreProgress) isOf(t control.RestoreTarget) bool {
	return p != nil && p.backup == t.Backup && p.source == t.Source
}

// shown is the queue or, if it holds an exchange's delayed messages, the exchange.
func (q *Queue) shown() fmt.Stringer {
	if q.role == holding {
		return q.holder
	}
	return q
}

// addTarget refuses a queue that holds messages, if the backup has any for it.
// The exception is one that holds only what a stopped restore from the same backup has put there.
func (p *preparation) addTarget(source uint64, q *Queue, created bool) error {
	target := control.RestoreTarget{Name: q.name, Exchange: q.role == holding, Backup: p.request.Backup, Source: source, ID: q.id, Created: created}
	if _, hasMessages := p.request.First[source]; hasMessages {
		p.lock(p.vhost) // No publisher may come between the check and the start.
		if err := p.findStart(q, &target); err != nil {
			return err
		}
		p.filled[len(p.result.Targets)] = q
	}
	p.result.Targets = append(p.result.Targets, target)
	return nil
}

// findStart sets how far an earlier restore of a target came.
func (p *preparation) findStart(q *Queue, target *control.RestoreTarget) error {
	if target.Created {
		return nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	var refusal error
	if held := q.heldCounts().Held(); held > 0 {
		refusal = refuse("%s holds %d message(s), which a restore never mixes with; empty it, or restore under another name", q.shown(), held)
	}
	if !q.restored.isOf(*target) || q.published {
		return refusal
	}
	target.Done = q.restored.done
	if target.Done < p.request.Messages[target.Source] {
		p.resumes, target.Created = true, q.restored.created
	} else {
		p.occupied = cmp.Or(p.occupied, refusal)
	}
	return nil
}

// start has the queues expect their batches. After a restore that was finished, the next begins anew.
func (p *preparation) start() error {
	if p.occupied != nil && !p.resumes {
		return p.occupied
	}
	for i, q := range p.filled {
		target := &p.result.Targets[i]
		if !p.resumes {
			target.Done = 0
		}
		p.after = append(p.after, func() {
			q.mu.Lock()
			defer q.mu.Unlock()
			q.restored, q.published = progressOf(*target), false
		})
	}
	return nil
}

// continueRestore refuses a batch that would not directly follow the one before it in the locked queue.
// Dead letters do not count, since restored messages that expire at once make them too.
func (q *Queue) continueRestore(target control.RestoreTarget) error {
	switch {
	case q.published:
		return refuse("%s has been published to, and a restore never mixes with other messages; stop its publishers and empty it, or restore under another name", q.shown())
	case q.restored == nil:
		q.restored = progressOf(target)
	case !q.restored.isOf(target) || q.restored.done != target.Done:
		return refuse("another restore is filling %s", q.shown())
	}
	return nil
}
