package queue

import (
	"math"
	"slices"

	"github.com/warren-mq/warren/broker/journal"
)

// delays is a queue's delayed messages: those of a delayed exchange, or retries.
type delays struct {
	lists []*delayList
	count int64
	bytes int64 // of the bodies
}

func (d *delays) list(lane journal.LaneID, home Home) *delayList {
	for _, l := range d.lists {
		if l.lane == lane && l.home == home {
			return l
		}
	}
	l := &delayList{lane: lane, home: home, boundary: never, arrived: never}
	d.lists = append(d.lists, l)
	return l
}

// delay holds an entry back until it is due.
func (q *Queue) delay(s *Step, e Entry, due int64) {
	e.deadline = due
	q.annotate(s, &e, due)
	if e.Home() != InMemory {
		q.shed(&e)
		q.untrackID(e.Seq)
	}
	if q.groups != nil {
		q.groups.noteRetrying(&e)
	}
	q.delayed.list(Lane(q.id, e.Priority), e.Home()).add(e, s.Now)
	q.delayed.count++
	q.delayed.bytes += int64(e.Size)
}

// annotate stores an entry's attempts, and when it is due if it is delayed.
func (q *Queue) annotate(s *Step, e *Entry, due int64) {
	if home := e.Home(); home != InMemory {
		s.batch(home).Annotate(Lane(q.id, e.Priority), e.Seq, journal.Note{Due: due, Attempts: uint32(e.Attempts), Weight: e.Size})
	}
}

// setAttempts gives an entry that was read back the attempts of its note.
func (e *Entry) setAttempts(attempts uint32) {
	e.Attempts = uint16(min(attempts, math.MaxUint16))
	if attempts > 0 {
		e.flags |= redelivered
	}
}

// releaseDelayed moves on the entries that are due, and returns when to look again.
func (q *Queue) releaseDelayed(s *Step) int64 {
	if q.delayed.count == 0 {
		return Unlimited
	}
	// A bounded share at a time, so that a million due at once do not hold the queue.
	const share = 4096
	var retries []Entry
	for n := 0; n < share && q.leaving.Len() < share; n++ {
		l := q.nextDelayed()
		if l == nil || len(l.near) == 0 || l.next().Due > s.Now {
			break
		}
		e := l.take()
		q.delayed.count--
		q.delayed.bytes -= int64(e.Size)
		// Only a retry has been delivered before.
		if e.Attempts > 0 {
			retries = append(retries, e)
		} else {
			q.leave(e, Due)
		}
	}
	q.putBack(retries)
	return q.delayWake(s.Now)
}

// nextDelayed returns the list whose message is to be released next, or nil.
func (q *Queue) nextDelayed() (first *delayList) {
	for _, l := range q.delayed.lists {
		if l.next() != never && (first == nil || l.next().Before(first.next())) && q.takesRetries(uint8(l.lane)) {
			first = l
		}
	}
	return first
}

// maxReadyRetries is about how many retries a lane makes ready. Each takes an entry, so
// any more that are due stay in storage, and count as delayed, until some have gone.
const maxReadyRetries = 16384

// takesRetries is always true of a grouped queue, where a retry that stayed delayed would hold up others.
func (q *Queue) takesRetries(priority uint8) bool {
	return q.groups != nil || !q.lane(priority).fullOfRetries()
}

// fullOfRetries looks at one place of the head, because messages that have come back are its oldest.
func (l *lane) fullOfRetries() bool {
	return l.returned.packedRetries >= maxReadyRetries || l.head.Len() >= maxReadyRetries && l.head.At(maxReadyRetries-1).Attempts > 0
}

// delayWake is when a message is next due, or is to be read back.
func (q *Queue) delayWake(now int64) int64 {
	wake := int64(Unlimited)
	if l := q.nextDelayed(); l != nil && len(l.near) > 0 {
		wake = max(l.next().Due, now+1)
	}
	for _, l := range q.delayed.lists {
		if due := l.scanDue(); due > now {
			wake = min(wake, due)
		}
	}
	return wake
}

// PurgeDelayed removes the delayed messages that have entries, and returns their number.
// If more are stored it also returns a scan, which must go to Scanned before the next
// call. Purge is complete only once there is no scan.
func (q *Queue) PurgeDelayed(s *Step) (purged int64, more *Scan) {
	purged = q.purgeNear(s)
	for _, l := range q.delayed.lists {
		if l.far > 0 {
			return purged, l.scan(Unlimited)
		}
	}
	return purged, nil
}

func (q *Queue) purgeNear(s *Step) (purged int64) {
	for _, l := range q.delayed.lists {
		// Neighbours come together, so that their settlements merge.
		slices.SortFunc(l.near, bySeq)
		for i := range l.near {
			q.delayed.bytes -= int64(l.near[i].Size)
			q.remove(s, &l.near[i])
		}
		purged += int64(len(l.near))
		l.near, l.highest = nil, l.released
	}
	q.delayed.count -= purged
	return purged
}
