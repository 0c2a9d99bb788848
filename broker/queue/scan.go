package queue

import "github.com/warren-mq/warren/broker/journal"

// Scan is a request to read a bounded part of a queue's stored delays or ids.
// Read needs no access to the queue, so it can run while the queue goes on.
// A queue may have only one scan under way.
type Scan struct {
	// After must be committed before Read.
	After journal.Ticket
	job   scanJob
}

type scanJob interface {
	read(from Sources) error
	apply(q *Queue, s *Step)
}

// WantsScan reports whether NextScan would return anything.
func (q *Queue) WantsScan(now int64) bool {
	for _, l := range q.delayed.lists {
		if l.scanDue() <= now {
			return true
		}
	}
	for t := range q.idTables() {
		if q.sweepDue(t) <= now {
			return true
		}
	}
	return false
}

// NextScan says what should be read, or nil. Its result goes to Scanned.
func (q *Queue) NextScan(now int64) *Scan {
	for _, l := range q.delayed.lists {
		if l.scanDue() <= now {
			return l.scan(now + delayWindow)
		}
	}
	return q.nextSweep(now)
}

// Read reads from storage.
func (c *Scan) Read(from Sources) error { return c.job.read(from) }

// Scanned takes in a scan whose Read succeeded.
func (q *Queue) Scanned(s *Step, c *Scan) { c.job.apply(q, s) }

// Written tells the queue that its records so far have been handed to storage, and how far that has come.
func (q *Queue) Written(now int64, log, scratch journal.Progress) {
	q.written = log.Given
	if q.groups != nil {
		q.groups.fences.written(q.written)
	}
	for _, l := range q.delayed.lists {
		if l.unwritten {
			l.written, l.unwritten = q.written, false
		}
	}
	for t := range q.idTables() {
		if t.home == InLog {
			t.retire(now, log)
		} else {
			t.retire(now, scratch)
		}
	}
}

// HasTimers reports whether the queue has groups, or has had ids or delayed messages. If not, it has no use for Written or scans.
func (q *Queue) HasTimers() bool { return q.ids != nil || q.delayed.lists != nil || q.groups != nil }
