package core

import (
	"errors"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/stream"
	"github.com/warren-mq/warren/topology"
)

// A stream is a Queue whose messages are in a stream.Stream. Its queue.Queue stays empty,
// and keeps only what every type has: the settings, the list of consumers and the deduplication ids.

// heldCounts says what the locked queue holds.
func (q *Queue) heldCounts() queue.Counts {
	counts := q.state.Counts()
	if q.stream != nil {
		q.stream.AddCounts(&counts)
	}
	return counts
}

// stuck says which of the locked queue's consumers have stopped.
func (q *Queue) stuck() queue.Stuck {
	if q.stream != nil {
		return q.stream.Stuck(now())
	}
	return q.state.Stuck(now())
}

// heldTotals says what has happened to the locked queue.
func (q *Queue) heldTotals() queue.Totals {
	totals := q.state.Totals()
	if q.stream != nil {
		totals.Add(q.stream.Totals())
	}
	return totals
}

// footprint says what memory the locked queue takes.
func (q *Queue) footprint() queue.Footprint {
	footprint := q.state.Footprint()
	if q.stream != nil && !q.ended {
		more := q.stream.Footprint()
		footprint.Cache += more.Cache
		footprint.State += more.State
	}
	return footprint
}

// retention is what a stream keeps under some policies. It needs the topology's lock.
func (q *Queue) retention(match topology.Match) stream.Retention {
	effective := topology.Resolve(q.declared(), match)
	return stream.Retention{MaxAge: effective.Age(topology.MaxAge, queue.Unlimited), MaxBytes: effective.Int(topology.MaxBytes, queue.Unlimited)}
}

// advanceStream serves the locked stream's readers, and returns when it next has work of its own.
func (q *Queue) advanceStream(op *operation) int64 {
	q.stream.Allowance = q.state.Allowance
	if q.stream.Advance() {
		q.lastDelivery = op.step.Now
	}
	q.recordStream(op)
	if wake := q.stream.TrimAt(); wake > op.step.Now {
		return wake
	}
	return queue.Unlimited // What is due now needs no timer.
}

// recordStream adds what has changed of the locked stream to the step's records.
func (q *Queue) recordStream(op *operation) {
	if q.stream.Record(op.records()) {
		q.noteChange()
	}
}

// streamDue reports whether the locked queue is a stream with something to read.
func (q *Queue) streamDue(now int64) bool {
	return q.stream != nil && q.rereadAt <= now && (q.stream.WantsLoad() || q.stream.TrimAt() <= now)
}

// stepStream does one read for a reader that is behind, and one for retention. The stream goes on meanwhile.
func (q *Queue) stepStream(op *operation) {
	var (
		load *stream.Load
		trim *stream.Trim
	)
	q.mu.Lock()
	if !q.ended {
		load, trim = q.stream.NextLoad(), q.stream.NextTrim(now())
	}
	ticket := q.ticket
	q.mu.Unlock()

	b := q.vhost.broker
	var loadErr, trimErr error
	if load != nil {
		defer load.Discard()
		loadErr = b.readStream(load, ticket)
	}
	if trim != nil {
		trimErr = trim.Read(b.log)
	}

	op.step.Now = now()
	op.lock(q)
	if load != nil && !q.ended {
		loadErr = errors.Join(loadErr, q.stream.Loaded(load))
	}
	if trim != nil && !q.ended {
		q.stream.Trimmed(op.records(), trim, op.step.Now)
	}
	err := errors.Join(loadErr, trimErr)
	if err != nil {
		q.rereadAt = op.step.Now + rereadAfter
	}
	op.unlock(q)
	op.send()
	if err != nil && !errors.Is(err, journal.ErrClosed) {
		b.logger.Error("cannot read a stored message; the stream will try again", "vhost", q.vhost.name, "queue", q.name, "error", err)
	}
}

// readStream waits for the log only if it has to, since most of a stream is long committed.
func (b *Broker) readStream(load *stream.Load, ticket journal.Ticket) error {
	if found, err := load.Read(b.log, false); found || err != nil {
		return err
	}
	if err := b.log.Wait(ticket); err != nil {
		return err
	}
	_, err := load.Read(b.log, true)
	return err
}

// restoreStreams gives the streams their summaries, positions and messages, and takes their lanes out of the map.
func restoreStreams(queues map[uint64]*Queue, stored *storedState) {
	for _, entry := range stored.byPrefix[stream.Prefix] {
		if q := queues[entry.id]; q != nil && q.stream != nil {
			q.stream.RestoreValue(entry.key, entry.value)
		}
	}
	for id, q := range queues {
		if q.stream == nil {
			continue
		}
		for _, lane := range stored.lanes[id] {
			q.stream.RestoreLane(lane)
		}
		q.updateCounts()
		delete(stored.lanes, id)
	}
}
