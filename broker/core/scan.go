package core

import (
	"errors"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/queue"
)

// A queue's delayed messages and ids are on disk. It reads the delays that will soon be
// due, and the ids that may have expired, in scans: bounded steps with no lock held.

// noteWritten tells a locked queue how far its records have come. The step's must have been stored.
func (op *operation) noteWritten(q *Queue) {
	if q.state.HasTimers() {
		// Its records may have gone to the log when another queue of the same work was unlocked.
		q.ticket = max(q.ticket, op.ticket)
		log := journal.Progress{Given: q.ticket, Visible: op.broker.log.Committed()}
		q.state.Written(op.step.Now, log, op.broker.config.Scratch.Progress())
	}
}

func (q *Queue) wantsScan(now int64) bool {
	return q.state.HasTimers() && q.rereadAt <= now && q.state.WantsScan(now)
}

// scan does one scan, if the queue needs one.
func (q *Queue) scan(op *operation) {
	q.scanMu.Lock()
	defer q.scanMu.Unlock()
	op.step.Now = now()
	op.lock(q)
	var scan *queue.Scan
	if !q.ended {
		scan = q.state.NextScan(op.step.Now)
	}
	op.unlock(q)
	if scan != nil {
		_ = q.runScan(op, scan) // it logs its error, and sets the time to try again
	}
	op.send()
}

// runScan reads what a scan asks for, and gives it to the queue. It needs scanMu.
func (q *Queue) runScan(op *operation, scan *queue.Scan) error {
	b := op.broker
	err := b.log.Wait(scan.After)
	if err == nil {
		err = scan.Read(b.sources)
	}
	op.step.Now = now()
	op.lock(q)
	if err != nil {
		q.rereadAt = op.step.Now + rereadAfter
	} else if !q.ended {
		q.state.Scanned(&op.step, scan)
	}
	op.unlock(q)
	if err != nil && !errors.Is(err, journal.ErrClosed) {
		b.logger.Error("cannot read stored delays or ids; the queue will try again", "vhost", q.vhost.name, "queue", q.name, "error", err)
	}
	return err
}

// purge removes every message that is not with a consumer, and returns their number.
// Stored delays go first, a scan at a time, so that the queue is never locked for long.
func (q *Queue) purge(op *operation) (count int64, err error) {
	for more := true; more && err == nil; {
		q.scanMu.Lock()
		purged, scan := q.purgeSome(op)
		count, more = count+purged, scan != nil
		if more {
			// A few records can stand for many delays, and a commit with too many would hold up others.
			scan.After = max(scan.After, op.ticket)
			err = q.runScan(op, scan)
		}
		q.scanMu.Unlock()
		op.send()
	}
	return count, err
}

func (q *Queue) purgeSome(op *operation) (count int64, more *queue.Scan) {
	q.forwardMu.Lock() // or dead letters that are being forwarded would escape
	defer q.forwardMu.Unlock()
	op.lock(q)
	defer op.unlock(q)
	if q.ended {
		return 0, nil
	}
	q.forgetProgress(op)
	count, more = q.state.PurgeDelayed(&op.step)
	if more == nil {
		count += q.state.Purge(&op.step)
	}
	return count, more
}
