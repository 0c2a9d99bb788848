package queue

import (
	"time"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/message"
)

// The ids of the messages that a shovel brings are kept with those of the deduplication window.
const (
	// movedIDs is how many a queue keeps. A source that crashes can forget far more acknowledgements than were in flight.
	movedIDs = 1 << 17
	// movedWindow is how long it keeps them.
	movedWindow = int64(7 * 24 * time.Hour / time.Millisecond)
	// movedSharedWindow serves where the queue deduplicates, since the number of its ids is then not bounded.
	movedSharedWindow = int64(time.Hour / time.Millisecond)
)

// WatchMoved makes a lookup that has begun cover the ids of moved messages.
func (q *Queue) WatchMoved(l *IDLookup) { q.watch(l, journal.SeenID) }

// AddMoved is Add for a moved message, which comes with its id.
func (l *IDLookup) AddMoved(m *message.Message, id journal.Digest) {
	l.probes = append(l.probes, probe{message: m, digest: id, identified: true})
}

// HasMoved reports whether the queue has taken a moved message with this id.
func (q *Queue) HasMoved(s *Step, m *message.Message, id journal.Digest) bool {
	p := q.probe(m)
	return p.digest == id && q.seen(s, p, m)
}

// RememberMoved keeps the id of a moved message that is being accepted, and ends the time of another.
func (q *Queue) RememberMoved(s *Step, m *message.Message, id, forget journal.Digest) {
	window := movedWindow
	if q.settings.DeduplicationWindow > 0 {
		window = max(q.settings.DeduplicationWindow, movedSharedWindow)
	}
	q.putMoved(s, q.idHome(m), id, s.Now+window)
	q.putMoved(s, q.idHome(m), forget, s.Now)
}

func (q *Queue) putMoved(s *Step, home Home, id journal.Digest, until int64) {
	if id == (journal.Digest{}) {
		return
	}
	t := q.idTable(journal.SeenID, home)
	// Storage is not read for this, so the table may count an id twice until its next sweep.
	old, _ := t.oldest.latest(id)
	t.put(s, journal.ID{Digest: id, Value: uint64(until)}, old)
	t.sweep.soonest = min(t.sweep.soonest, until)
}

// idLimit is how many remembered ids the queue keeps, or 0 for any number.
func (s *Settings) idLimit() int64 {
	if s.DeduplicationWindow == 0 {
		return movedIDs
	}
	return s.CacheSize
}
