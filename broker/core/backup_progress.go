package core

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/warren-mq/warren/broker/control"
)

// progressPrefix and a queue's id are the key of a restoreProgress. It came with feature level 2.
const progressPrefix = "restore/"

// restoreLease is how long, in milliseconds, a restore counts as running after its last request. It is longer than its client tries.
const restoreLease = 90_000

// restoreProgress is how far a restore from a backup into one queue has come. It is logged atomically with each
// batch, so a restore goes on from exactly there, whatever has stopped it. It lasts until a purge or the next restore.
type restoreProgress struct {
	Backup string `json:"backup"`
	// Source is the id of the queue in the backup.
	Source uint64 `json:"source"`
	// Done of its Total messages have been restored.
	Done  int64 `json:"done"`
	Total int64 `json:"total"`
	// Created says that the restore made the queue.
	Created  bool `json:"created,omitempty"`
	Finished bool `json:"finished,omitempty"`
	// Interrupted says that another message has entered the queue, so the rest cannot follow the first part.
	Interrupted bool `json:"interrupted,omitempty"`
}

func (p *restoreProgress) isOf(t control.RestoreTarget) bool {
	return p != nil && p.Backup == t.Backup && p.Source == t.Source
}

// isOpen reports whether the queue expects more batches.
func (p *restoreProgress) isOpen() bool { return p != nil && !p.Finished && !p.Interrupted }

// saveProgress adds a restore's progress to the step's records, unless a crash would take the queue's messages too.
func (q *Queue) saveProgress(op *operation, progress *restoreProgress) {
	if q.spec.Durable {
		value, _ := json.Marshal(progress) //nolint:errchkjson // It holds only a string, integers and booleans.
		op.records().Set(idKey(progressPrefix, q.id), value)
	}
}

// forgetProgress is for when the locked queue's messages are discarded.
func (q *Queue) forgetProgress(op *operation) {
	if q.restored != nil && q.spec.Durable {
		op.records().Unset(idKey(progressPrefix, q.id))
	}
	q.restored = nil
}

// loadProgress lets the restores that were running under the last leader go on.
func (b *Broker) loadProgress(queues map[uint64]*Queue, entries []storedEntry) {
	for _, entry := range entries {
		progress := new(restoreProgress)
		if err := json.Unmarshal(entry.value, progress); err != nil {
			b.cannotRestore(entry.key, err)
		} else if q := queues[entry.id]; q != nil {
			q.restored = progress
			q.vhost.restoreSeenAt.Store(now())
		}
	}
}

// noteArrival is for when the locked queue takes a message that is not from a backup.
func (q *Queue) noteArrival(op *operation) {
	if q.restored.isOpen() {
		q.interruptRestore(op)
	}
}

func (q *Queue) interruptRestore(op *operation) {
	q.restored.Interrupted = true
	q.saveProgress(op, q.restored)
}

// beingRestored reports whether dead letters and delayed messages must wait for a restore into the locked queue.
// They may be the restore's own, which have expired or come due at once. An abandoned restore holds up nothing for long.
func (q *Queue) beingRestored() bool {
	return q.restored.isOpen() && now() < q.vhost.restoreSeenAt.Load()+restoreLease
}

// shown is the queue or, if it holds an exchange's delayed messages, the exchange.
func (q *Queue) shown() fmt.Stringer {
	if q.role == holding {
		return q.holder
	}
	return q
}

// errHolds is the refusal of a locked queue that is not empty.
func (q *Queue) errHolds(held int64) error {
	const refusal = "%s holds %d message(s), which a restore never mixes with; "
	switch p := q.restored; {
	case p == nil:
		return refuse(refusal+"empty it, or restore under another name", q.shown(), held)
	case p.Finished:
		return refuse(refusal+"backup %s has already been restored into it; empty it, or restore under another name", q.shown(), held, p.Backup)
	case p.Interrupted:
		return q.errInterrupted()
	default:
		return refuse(refusal+"a restore of backup %s into it is unfinished: name that backup to go on, or purge it", q.shown(), held, p.Backup)
	}
}

func (q *Queue) errInterrupted() error {
	p := q.restored
	return refuse("%s took another message after %d of the %d from backup %s, and a restore never mixes with others; "+
		"stop its publishers and run the restore again once it is empty, or restore under another name", q.shown(), p.Done, p.Total, p.Backup)
}

// A filling is a target of a preparation that is to get messages or ids.
type filling struct {
	queue *Queue
	// place is that among the result's targets.
	place int
	// earlier is a copy of the progress of an earlier restore from the same backup, or nil.
	earlier *restoreProgress
	empty   bool
}

// addTarget refuses a queue that holds messages, if the backup has any for it.
// The exception is one that an earlier restore from the same backup has filled, which start decides on.
func (p *preparation) addTarget(source uint64, q *Queue, created bool) error {
	target := control.RestoreTarget{Name: q.name, Exchange: q.role == holding, Backup: p.request.Backup, Source: source, ID: q.id, Created: created}
	p.result.Targets = append(p.result.Targets, target)
	hasMessages := p.request.Messages[source] > 0
	if !hasMessages && !p.request.HasIDs[source] {
		return nil
	}
	p.lock(p.vhost) // No publisher may come between the check and the start.
	q.mu.Lock()
	defer q.mu.Unlock()
	held := q.heldCounts().Held()
	f := filling{queue: q, place: len(p.result.Targets) - 1, empty: held == 0 || !hasMessages}
	switch {
	case q.restored.isOf(target):
		f.earlier = new(*q.restored)
		if !f.earlier.Finished && (f.empty || !f.earlier.Interrupted) {
			p.resumes = true
		} else if !f.empty {
			p.occupied = cmp.Or(p.occupied, q.errHolds(held))
		}
	case !f.empty:
		return q.errHolds(held)
	}
	p.fillings = append(p.fillings, f)
	return nil
}

// start has the queues expect their batches. After a restore that was finished, the next begins anew.
func (p *preparation) start() error {
	if p.occupied != nil && !p.resumes {
		return p.occupied
	}
	for _, f := range p.fillings {
		target := &p.result.Targets[f.place]
		if p.resumes && f.earlier != nil {
			target.Done, target.Created = f.earlier.Done, f.earlier.Created && !f.earlier.Finished
			if !f.earlier.Interrupted || !f.empty {
				continue // It stays as it is. If it was interrupted, its next batch is refused and the others go on.
			}
		}
		total := p.request.Messages[target.Source]
		if total == 0 && !target.Created {
			continue // A queue that exists keeps its own ids.
		}
		progress := &restoreProgress{Backup: target.Backup, Source: target.Source, Done: target.Done, Total: total, Created: target.Created}
		f.queue.saveProgress(p.operation, progress)
		p.after = append(p.after, func() {
			f.queue.mu.Lock()
			defer f.queue.mu.Unlock()
			f.queue.restored = progress
		})
	}
	p.after = append(p.after, func() { p.vhost.restoreSeenAt.Store(now()) })
	return nil
}

// repeatedIn says how many of a batch's messages the locked queue already has, as when an answer was lost.
// It refuses a batch whose others would not directly follow those before them.
func (q *Queue) repeatedIn(target control.RestoreTarget, messages int64) (int64, error) {
	p := q.restored
	switch {
	case p == nil:
		return 0, refuse("%s has been purged, or has lost its messages, since the restore began", q.shown())
	case !p.isOf(target) || target.Done > p.Done:
		return 0, refuse("another restore is filling %s", q.shown())
	case target.Done < 0 || target.Done+messages > p.Total:
		return 0, refuse("the batch goes beyond the %d messages that the backup has for %s", p.Total, q.shown())
	}
	repeated := min(p.Done-target.Done, messages)
	if p.Interrupted && repeated < messages {
		return 0, q.errInterrupted()
	}
	return repeated, nil
}
