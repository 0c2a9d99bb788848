package core

import (
	"errors"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/wire"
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

// purge removes every message that is not with a consumer, unless that makes more than agreed, and returns their number.
// Stored delays go first, a scan at a time, so that the queue is never locked for long.
func (q *Queue) purge(op *operation, agreed int64) (count int64, err error) {
	for more := true; more && err == nil; {
		q.scanMu.Lock()
		var scan *queue.Scan
		count, scan, err = q.purgeSome(op, count, agreed)
		more = scan != nil
		if more {
			// A few records can stand for many delays, and a commit with too many would hold up others.
			scan.After = max(scan.After, op.ticket)
			if failure := q.runScan(op, scan); failure != nil {
				err = wire.Errorf(wire.InternalError, "%s was purged of %d messages, and the rest cannot be read: %v", q, count, failure)
			}
		}
		q.scanMu.Unlock()
		op.send()
	}
	return count, err
}

// purgeSome takes a step of a purge that has removed some messages so far, and returns the new count.
func (q *Queue) purgeSome(op *operation, soFar, agreed int64) (count int64, more *queue.Scan, err error) {
	q.forwardMu.Lock() // or dead letters that are being forwarded would escape
	defer q.forwardMu.Unlock()
	op.lock(q)
	defer op.unlock(q)
	if q.ended {
		return soFar, nil, nil
	}
	counts := q.heldCounts()
	if held := counts.Held() - counts.Unacked; held > agreed-soFar {
		if soFar > 0 {
			return soFar, nil, refuse("%s was purged of %d messages, and keeps %d, since more than the agreed %d have come", q, soFar, held, agreed)
		}
		return 0, nil, q.errMoreThanAgreed(held, agreed)
	}
	q.forgetProgress(op)
	count, more = q.state.PurgeDelayed(&op.step)
	if more == nil {
		count += q.state.Purge(&op.step)
	}
	return soFar + count, more, nil
}

func (q *Queue) errMoreThanAgreed(held, agreed int64) error {
	return refuse("%s now has %d messages, and not %d, so nothing was deleted", q, held, agreed)
}
