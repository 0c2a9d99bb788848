package queue

import (
	"iter"

	"github.com/warren-mq/warren/broker/internal/ring"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/message"
)

// DeduplicationHeader is a message's id, in place of the message-id property.
const DeduplicationHeader = "x-deduplication-header"

// ids is what a queue keeps in memory of the ids that it deduplicates by.
type ids struct {
	// tables has the four tables at the places that tableIndex gives. Each is nil until it is needed.
	tables [tableCount]*idTable
	// lookup is what storage said of the messages that are being enqueued, or nil.
	lookup *IDLookup
	cache  smallCache
	held   heldIDs
}

const tableCount = 4

// storedHomes are the homes that an id can have.
var storedHomes = [...]Home{InLog, InScratch}

func tableIndex(kind journal.IDKind, home Home) int { return 2*int(kind) + int(home-InLog) }

// UsesIDs reports whether messages are deduplicated, so that they need an IDLookup. It is safe for concurrent use.
func (q *Queue) UsesIDs() bool { return q.usesIDs.Load() }

func (q *Queue) needIDs() *ids {
	if q.ids == nil {
		q.ids = new(ids)
	}
	return q.ids
}

func (q *Queue) idTable(kind journal.IDKind, home Home) *idTable {
	t := &q.needIDs().tables[tableIndex(kind, home)]
	if *t == nil {
		*t = newIDTable(journal.IDSet{Queue: q.id, Kind: kind}, home)
	}
	return *t
}

func (q *Queue) idTables() iter.Seq[*idTable] {
	return func(yield func(*idTable) bool) {
		for i := 0; q.ids != nil && i < tableCount; i++ {
			if t := q.ids.tables[i]; t != nil && !yield(t) {
				return
			}
		}
	}
}

// idHome is where a message's id is kept. The id is only as durable as the
// message, or a publisher could not send a lost one again.
func (q *Queue) idHome(m *message.Message) Home {
	if q.logs(m) {
		return InLog
	}
	return InScratch
}

// Duplicate reports whether a message's id was remembered within the window.
func (q *Queue) Duplicate(s *Step, m *message.Message) bool {
	if q.settings.DeduplicationWindow == 0 {
		return false
	}
	p := q.probe(m)
	return p.identified && q.seen(s, p, m)
}

// seen reports whether the probe's id is remembered, and counts a duplicate if so.
func (q *Queue) seen(s *Step, p *probe, m *message.Message) bool {
	within := func(home Home) bool { return int64(q.idState(p, journal.SeenID, home).value) > s.Now }
	// A transient original cannot stand in for a persistent copy.
	duplicate := within(InLog) || !q.logs(m) && within(InScratch)
	if duplicate {
		q.totals.Duplicates++
	}
	return duplicate
}

// Remember starts the window of a message that was accepted.
func (q *Queue) Remember(s *Step, m *message.Message) {
	if q.settings.DeduplicationWindow == 0 {
		return
	}
	p := q.probe(m)
	if !p.identified {
		return
	}
	until := s.Now + q.window(m)
	t := q.idTable(journal.SeenID, q.idHome(m))
	id := journal.ID{Digest: p.digest, Value: uint64(until)}
	t.put(s, id, q.idState(p, journal.SeenID, t.home))
	t.sweep.soonest = min(t.sweep.soonest, until)
	if size := q.settings.CacheSize; size > 0 && size <= maxSmallCache {
		q.ids.cache.add(s, t, id, int(size))
	} else {
		q.ids.cache = smallCache{}
	}
}

// window is how long a message's id is remembered. In an exchange's cache the message can say.
func (q *Queue) window(m *message.Message) int64 {
	if q.settings.CacheSize > 0 {
		own, _ := m.Properties().Headers().Get("x-cache-ttl")
		if ttl, _ := own.Int(); ttl > 0 {
			return min(ttl, message.MaxTTL)
		}
	}
	return q.settings.DeduplicationWindow
}

// maxSmallCache is the largest x-cache-size that is kept exactly. A larger cache
// may grow by an eighth before a sweep cuts it back.
const maxSmallCache = 4096

// smallCache is the order in which an exchange took its ids, so that the oldest can make way for the next.
type smallCache struct {
	order ring.Ring[journal.ID]
	// until tells an id's place in the order from any that it had before it expired.
	until map[journal.Digest]uint64
}

var idPool ring.Pool[journal.ID]

func (c *smallCache) add(s *Step, t *idTable, id journal.ID, size int) {
	if c.until == nil {
		c.until = map[journal.Digest]uint64{}
	}
	c.order.PushBack(&idPool, id)
	c.until[id.Digest] = id.Value
	for c.order.Len() > size {
		oldest := c.order.PopFront()
		if c.until[oldest.Digest] == oldest.Value {
			delete(c.until, oldest.Digest)
			t.remove(s, oldest.Digest)
		}
	}
}

// forget notes that a sweep has removed an id.
func (c *smallCache) forget(digest journal.Digest) {
	delete(c.until, digest)
	if len(c.until) == 0 {
		*c = smallCache{}
	}
}
