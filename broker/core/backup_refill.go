package core

import (
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/wire"
)

// A refill is one batch of a backup's messages and ids, on its way into one queue.
type refill struct {
	*Batch
	queue  *Queue
	target control.RestoreTarget
	// notes[i] belongs to publications[i].
	notes []annotation
	seen  []journal.ID
}

// An annotation is what a backup knows of a message besides its payload.
type annotation struct {
	journal.Note
	// seq is its number in the backup, or 0 if that follows the one before.
	seq uint64
}

// Refill adds records from a backup to a target of PrepareRestore, and returns once they are committed.
// The messages keep their times. Those that come again, as after a change of leader, are added once.
func (b *Broker) Refill(vhost string, target control.RestoreTarget, records []byte) error {
	r := refill{Batch: b.NewBatch(), target: target}
	defer r.Close()
	if err := r.decode(records); err != nil {
		return err
	}
	if err := r.find(vhost); err != nil {
		return err
	}
	op := b.newOperation()
	r.lock(op)
	err := r.fill(op)
	ticket := r.queue.ticket // It covers the first coming of a repeated batch.
	r.finishMove(op)
	r.pace(op)
	if lost := b.log.Wait(max(op.finish(), ticket)); lost != nil {
		return lost
	}
	return err
}

func (r *refill) decode(records []byte) error {
	var d journal.Decoder
	var note annotation
	for d.Reset(records); d.Next(); {
		switch {
		case len(r.notes)+len(r.seen) == control.RestoreBatchRecords:
			return refuse("a batch has at most %d messages and ids", control.RestoreBatchRecords)
		case d.Kind == journal.KindAnnotate:
			note = annotation{d.Note, d.From}
		case d.Kind == journal.KindPut:
			if err := r.addMessage(d.Value); err != nil {
				return refuse("a message of the backup cannot be restored: %v", err)
			}
			r.notes, note = append(r.notes, note), annotation{}
		default:
			id, isID := d.ID()
			if d.Kind != journal.KindSet || !isID || id.Set.Kind != journal.SeenID {
				return refuse("a batch cannot have this record of kind %d", d.Kind)
			}
			r.seen = append(r.seen, id.ID)
		}
	}
	if d.Err() != nil {
		return refuse("the batch is malformed: %v", d.Err())
	}
	return nil
}

func (r *refill) addMessage(payload []byte) error {
	m, err := message.Decode(payload)
	if err != nil {
		return err
	}
	r.add(publication{message: m, to: 1})
	if _, err := NewEnvelope(m.Address(), m.Properties()); err != nil {
		return err
	}
	return wire.Table{}.With("BCC", m.BCC()).Raw().Normalize()
}

// find returns with the topology held.
func (r *refill) find(vhost string) error {
	target := r.target
	r.broker.mu.RLock()
	v := r.broker.vhosts[vhost]
	r.broker.mu.RUnlock()
	if v == nil {
		return refuse("vhost '%s' has been deleted", vhost)
	}
	v.restoreSeenAt.Store(now())
	r.holdTopology(v)
	q := v.queues[target.Name]
	if x := v.exchanges[target.Name]; target.Exchange && x != nil {
		q = x.hold
	}
	if q == nil || q.id != target.ID {
		return refuse("'%s' in vhost '%s' has been deleted", target.Name, vhost)
	}
	r.queue, r.account, r.targets = q, q.payer(), append(r.targets, q)
	if alarm := r.account.Alarm(); alarm != nil {
		return wire.Errorf(wire.ResourceError, "publishers to vhost '%s' are blocked: %s", vhost, alarm)
	}
	r.involve(q)
	return nil
}

// fill adds to the locked queue as much as it takes with nothing pushed out.
func (r *refill) fill(op *operation) error {
	q, step := r.queue, &op.step
	if q.ended && r.broker.isStopping() {
		return journal.ErrClosed
	} else if q.ended {
		return refuse("%s has been deleted", q)
	}
	repeated, err := q.repeatedIn(r.target, int64(len(r.publications)))
	if err != nil || q.restored.Finished {
		return err
	}
	for _, id := range r.seen {
		q.state.RefillID(step, id)
	}
	for i := int(repeated); i < len(r.publications); i++ {
		p := &r.publications[i]
		if err == nil {
			err = r.place(op, p.message, r.notes[i])
		}
		p.placed = int32(len(r.placements))
	}
	q.restored.Finished = q.restored.Done == q.restored.Total && !r.target.More
	q.saveProgress(op, q.restored)
	return err
}

func (r *refill) place(op *operation, m *message.Message, note annotation) error {
	q, step := r.queue, &op.step
	var placement journal.Placement
	switch {
	case q.stream != nil:
		if q.restored.Created {
			q.stream.SkipTo(note.seq) // One that was copied from RabbitMQ has gaps.
		}
		m.SetTime(max(m.Time(), q.stream.LastTime()))
		placement = q.stream.Append(m)
	case q.role == holding:
		placement = q.state.EnqueueDelayed(step, m, max(note.Due, step.Now))
	case !q.state.HasRoom(step, 1, int64(len(m.Body()))):
		return refuse("%s is full, with %d messages; once it has room, run the restore again for the rest", q, q.state.Counts().Held())
	default:
		placement = q.state.Refill(step, m, note.Note)
	}
	q.restored.Done++
	if placement.Seq != 0 {
		r.placements = append(r.placements, placement)
	}
	return nil
}
