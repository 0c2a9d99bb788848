package queue

import (
	"crypto/sha256"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/wire"
)

// IDLookup reads what storage has under the ids of some messages, before they are
// offered to a queue. Add and Read need no access to the queue, so they can run
// while it goes on. The order is BeginLookup, Add, Read and UseLookup.
type IDLookup struct {
	queue       uint64
	orMessageID bool
	// forLoad says that the messages come from storage, so their ids cannot be orphans.
	forLoad bool
	// since has, for each table, its oldest generation as the lookup began.
	since [tableCount]*generation
	// stored says which tables had anything to read.
	stored [tableCount]bool
	probes []probe
	// next is the probe that the queue has come to.
	next int

	// These are room for Read.
	digests []journal.Digest
	places  []int
}

// probe is one message's id, and what each table had stored under it.
type probe struct {
	message *message.Message
	digest  journal.Digest
	// identified says that it has an id, and inHeader that this is in DeduplicationHeader.
	identified, inHeader bool
	stored               [tableCount]idState
}

func identify(m *message.Message, orMessageID bool) probe {
	var id []byte
	header, inHeader := m.Properties().Headers().Get(DeduplicationHeader)
	if inHeader {
		id = []byte(header.String())
	} else if orMessageID {
		id = m.Properties().Get(wire.MessageID)
	}
	if len(id) == 0 {
		return probe{message: m}
	}
	sum := sha256.Sum256(id)
	return probe{message: m, digest: journal.Digest(sum[:]), identified: true, inHeader: inHeader}
}

// usesMessageID reports whether the message-id property serves where the header is missing.
func (s *Settings) usesMessageID() bool { return s.DeduplicationWindow > 0 && s.CacheSize == 0 }

// BeginLookup prepares an empty lookup for this queue.
func (q *Queue) BeginLookup(l *IDLookup) {
	l.queue, l.orMessageID = q.id, q.settings.usesMessageID()
	if q.settings.DeduplicationWindow > 0 {
		q.watch(l, journal.SeenID)
	}
	if q.settings.UniqueIDs {
		q.watch(l, journal.HeldID)
	}
}

// watch makes a lookup cover the tables of one kind.
func (q *Queue) watch(l *IDLookup, kind journal.IDKind) {
	for _, home := range storedHomes {
		t, at := q.idTable(kind, home), tableIndex(kind, home)
		l.since[at], l.stored[at] = t.oldest, t.count > 0
	}
}

// Add takes a message. They must come in the order that they will be offered to the queue.
func (l *IDLookup) Add(m *message.Message) { l.probes = append(l.probes, identify(m, l.orMessageID)) }

// Read looks the ids up.
func (l *IDLookup) Read(from Sources) error {
	l.digests, l.places = l.digests[:0], l.places[:0]
	for i := range l.probes {
		if p := &l.probes[i]; p.identified {
			l.digests, l.places = append(l.digests, p.digest), append(l.places, i)
		}
	}
	for _, kind := range [...]journal.IDKind{journal.SeenID, journal.HeldID} {
		for _, home := range storedHomes {
			if !l.stored[tableIndex(kind, home)] || len(l.digests) == 0 {
				continue
			}
			if err := l.readTable(from, kind, home); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *IDLookup) readTable(from Sources, kind journal.IDKind, home Home) error {
	var orphanErr error
	err := from.of(home).FindIDs(journal.IDSet{Queue: l.queue, Kind: kind}, l.digests, func(i int, id journal.ID) {
		state := idState{value: id.Value, present: true}
		if kind == journal.HeldID && home == InLog && !l.forLoad && orphanErr == nil {
			state.orphaned, orphanErr = isOrphan(from.Log, l.queue, id)
		}
		l.probes[l.places[i]].stored[tableIndex(kind, home)] = state
	})
	if err != nil {
		return err
	}
	return orphanErr
}

// Reset empties the lookup, and keeps its memory.
func (l *IDLookup) Reset() {
	clear(l.probes)
	*l = IDLookup{probes: l.probes[:0], digests: l.digests, places: l.places}
}

// UseLookup gives the queue what was read. It serves until the next Advance.
func (q *Queue) UseLookup(l *IDLookup) { q.needIDs().lookup = l }

// find returns a message's probe, or nil. Messages must be asked for in order, but any may be passed over.
func (l *IDLookup) find(m *message.Message) *probe {
	for i := l.next; i < len(l.probes); i++ {
		if l.probes[i].message == m {
			l.next = i
			return &l.probes[i]
		}
	}
	return nil
}

// state is what a table that the lookup covers has under a message's id at this moment.
func (l *IDLookup) state(p *probe, table int) idState {
	if state, changed := l.since[table].latest(p.digest); changed {
		return state
	}
	return p.stored[table]
}

// probe returns a message's place in the lookup. A message has none if deduplication
// was turned on after the lookup began, and then only the changes in memory count.
func (q *Queue) probe(m *message.Message) *probe {
	if l := q.needIDs().lookup; l != nil {
		if p := l.find(m); p != nil {
			return p
		}
	}
	return new(identify(m, q.settings.usesMessageID()))
}

// idState is what a table has under a message's id at this moment.
func (q *Queue) idState(p *probe, kind journal.IDKind, home Home) idState {
	at := tableIndex(kind, home)
	if l := q.ids.lookup; l != nil && l.since[at] != nil {
		return l.state(p, at)
	}
	state, _ := q.idTable(kind, home).oldest.latest(p.digest)
	return state
}
