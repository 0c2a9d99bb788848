package core

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/warren-mq/warren/broker/internal/workers"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/transient"
)

// A leader that is about to step down copies its transient messages to the log while it still serves.
// Its last record is a storedHandover. The next leader takes them over only if it finds that, and
// removes it before it delivers any. So after a crash they are dropped, as those in memory are.

// The key of the storedHandover. It came with feature level 2.
const (
	handoverPrefix = "handover/"
	handoverKey    = handoverPrefix + "transient"
)

type storedHandover struct {
	Lineage uint64                     `json:"lineage"`
	Queues  map[uint64]handedOverQueue `json:"queues,omitempty"`
}

type handedOverQueue struct {
	Lanes []queue.TransientLane `json:"lanes,omitempty"`
	// IDs says that its transient ids are in the log too.
	IDs bool `json:"ids,omitempty"`
}

var errNoRoomToCopy = errors.New("a member's disk is nearly full")

// CopyAhead moves the transient messages to the log, and has new ones go there, so that Close leaves them all
// to the next leader. If the context ends or a disk fills first, the rest of the scratch files is left behind.
func (b *Broker) CopyAhead(ctx context.Context) {
	if b.log.Level() < journal.Level2 {
		return
	}
	began := time.Now()
	b.transient.StartLogging()
	b.handingOver.Store(true)
	queues := slices.DeleteFunc(b.allQueues(), func(q *Queue) bool { return !q.outlivesLeader() })
	for _, q := range queues {
		q.uncopied.Store(true)
	}
	b.listedUncopied.Store(true)
	c := &copier{broker: b}
	var failure error
	failed := 0
	for _, q := range queues {
		if err := c.copyQueue(ctx, q); err != nil {
			failure = err
			failed++
		} else {
			q.uncopied.Store(false)
		}
	}
	if failed > 0 {
		b.logger.Error("some queues' transient messages could not all be copied, and will be lost", "queues", failed, "error", failure)
	}
	if save := b.saveFigures.Load(); save != nil {
		(*save)()
	}
	if c.bytes > 0 {
		_ = b.awaitLog() // a log that has closed has no use for them
		b.logger.Info("copied the transient messages for the next leader", "bytes", c.bytes, "took", time.Since(began).Round(time.Millisecond))
	}
}

// outlivesLeader reports whether the next leader will have the queue.
func (q *Queue) outlivesLeader() bool {
	return q.logged || q.role == holding && q.holder.logged || q.role == replies && q.owner.recorder != nil
}

// copier is one run of CopyAhead.
type copier struct {
	broker *Broker
	bytes  int64
}

func (c *copier) copyQueue(ctx context.Context, q *Queue) error {
	store := c.broker.transient
	q.mu.Lock()
	inMemory, lanes, sets := q.charged.Unstored > 0, q.state.SpilledLanes(), q.state.TransientIDs()
	q.mu.Unlock()
	var jobs []func() (written int, err error)
	if inMemory {
		jobs = append(jobs, q.spillHeads)
	}
	for _, lane := range lanes {
		jobs = append(jobs, func() (int, error) { return store.Move(lane, bodySize) })
	}
	for _, set := range sets {
		if ids := store.CopyIDs(set); ids != nil {
			jobs = append(jobs, ids.Step)
		}
	}
	for _, job := range jobs {
		if err := c.repeat(ctx, job); err != nil {
			return err
		}
	}
	return nil
}

// repeat runs a step until it writes nothing, no faster than the log takes it.
func (c *copier) repeat(ctx context.Context, step func() (written int, err error)) error {
	b := c.broker
	for ctx.Err() == nil {
		if b.budget.DiskExhausted() {
			return errNoRoomToCopy
		}
		written, err := step()
		if written == 0 || err != nil {
			return err
		}
		c.bytes += int64(written)
		b.log.Throttle()
		if b.account.Spend(int64(written), 0) {
			_ = b.awaitLog() // a log that closes ends the context
			select {
			case <-b.budget.Review():
			case <-ctx.Done():
			}
		}
	}
	return context.Cause(ctx)
}

func (q *Queue) spillHeads() (written int, _ error) {
	q.with(func(op *operation) {
		if !q.ended {
			written = q.state.SpillHeads(&op.step, transient.StepSize)
		}
	})
	return written, nil
}

func bodySize(payload []byte) uint32 {
	m, err := message.Decode(payload)
	if err != nil {
		return 0
	}
	defer m.Release()
	return uint32(len(m.Body()))
}

// KeepDelivery has Close pass on a delivery that is still out, without its coming back to the queue.
func (b *Broker) KeepDelivery(c *Consumer, e queue.Entry) {
	if q := c.queue; e.Home() != queue.InLog && b.handingOver.Load() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.state.KeepOut(e)
	}
}

// handOver ends what CopyAhead began, once the queues have stopped.
func (b *Broker) handOver(op *operation, queues []*Queue) {
	if !b.listedUncopied.Load() {
		return
	}
	stored := storedHandover{Lineage: b.lineage, Queues: map[uint64]handedOverQueue{}}
	for _, q := range queues {
		if !q.outlivesLeader() {
			continue
		}
		if handed := q.handOver(op); handed.Lanes != nil || handed.IDs {
			stored.Queues[q.id] = handed
			if q.role == replies {
				// Such a queue is logged only now that replies wait in it. The next leader makes an empty one anew.
				definition, _ := json.Marshal(storeQueue(q)) //nolint:errchkjson // it has only strings, bytes, integers and booleans
				op.records().Set(idKey(queuePrefix, q.id), definition)
			}
		}
	}
	op.store()
	value, _ := json.Marshal(stored) // it has only numbers
	op.records().Set(handoverKey, value)
}

// handOver stores the messages that were with consumers, or in no line, when the queue was copied.
func (q *Queue) handOver(op *operation) handedOverQueue {
	q.mu.Lock()
	defer q.mu.Unlock()
	pending := 0
	for size := range q.state.SpillRest(&op.step) {
		pending += size
		if pending >= transient.StepSize {
			pending = 0
			op.store()
			op.broker.log.Throttle()
		}
	}
	op.store()
	// An id whose message was left behind would keep a publisher from sending it again.
	return handedOverQueue{Lanes: q.state.TransientLanes(), IDs: q.state.TransientIDs() != nil && !q.uncopied.Load()}
}

// restoreTransient gives the queues what the last leader handed over, and drops any other side lanes and side sets.
func (b *Broker) restoreTransient(queues map[uint64]*Queue, stored *storedState) error {
	op := b.newOperation()
	var handed storedHandover
	for _, entry := range stored.byPrefix[handoverPrefix] {
		if err := json.Unmarshal(entry.value, &handed); err != nil {
			b.cannotRestore(entry.key, err)
		} else {
			b.lineage = handed.Lineage
		}
		op.records().Unset(entry.key)
	}
	for _, owner := range b.inherited.owners {
		for q := range owner.exclusive {
			if isReplyQueue(q.name) {
				q.role = replies
			}
		}
	}
	for id, sides := range stored.sideLanes {
		q, described := queues[queue.Owner(id)], handed.Queues[queue.Owner(id)].Lanes
		at := slices.IndexFunc(described, func(l queue.TransientLane) bool { return l.Priority == uint8(id) })
		if q != nil && at >= 0 {
			q.state.RestoreTransient(b.transient.Inherit(sides), described[at])
			q.updateCounts()
			continue
		}
		for _, side := range sides {
			op.records().Drop(side.ID)
		}
	}
	for _, info := range stored.sideSets {
		if q := queues[info.Queue]; q != nil && handed.Queues[q.id].IDs {
			q.state.RestoreIDs(info, queue.InScratch, op.step.Now)
			q.updateCounts()
			(&idRestorer{queue: q, ids: b.transient.InheritIDs(info.IDSet)}).submit()
		} else {
			op.records().DropIDs(info.Side())
		}
	}
	op.store()
	ticket := op.finish()
	if len(stored.sideLanes)+len(stored.sideSets) == 0 {
		return nil
	}
	return b.log.Wait(ticket)
}

// idRestorer copies a queue's inherited ids back to the scratch files.
type idRestorer struct {
	queue *Queue
	ids   *transient.IDCopy
	job   workers.Job
}

func (r *idRestorer) submit() { r.queue.vhost.broker.workers.Submit(r.queue.vhost, &r.job, r) }

// Step implements workers.Runner.
func (r *idRestorer) Step() {
	b := r.queue.vhost.broker
	b.background(func() {
		written, err := r.ids.Step()
		if err != nil && !b.isStopping() {
			b.logger.Error("cannot copy a queue's ids out of the log; lookups will be slower", "queue", r.queue.name, "error", err)
		} else if written > 0 {
			b.transient.Throttle(b.closed)
			r.submit()
		}
	})
}
