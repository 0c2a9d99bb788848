package queue

import (
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/message"
)

// heldIDs says which messages hold an id, under x-message-deduplication.
type heldIDs struct {
	// bySeq has the id of each message that has an entry, so that the id is freed in the
	// same step as the message leaves. The id of any other is found when it is read back.
	bySeq map[uint64]heldID
	// most is the size that bySeq has grown to, since a map never shrinks.
	most int
	// Up to purged, only the messages in bySeq are left. The others' ids wait for a sweep.
	purged uint64
}

type heldID struct {
	digest   journal.Digest
	home     Home
	priority uint8
}

// holds reports whether a stored id still has its message.
func (h *heldIDs) holds(state idState) bool {
	if !state.present || state.orphaned {
		return false
	}
	_, hasEntry := h.bySeq[state.value]
	return hasEntry || state.value > h.purged
}

func (h *heldIDs) track(seq uint64, id heldID) {
	if h.bySeq == nil {
		h.bySeq = map[uint64]heldID{}
	}
	h.bySeq[seq] = id
	h.most = max(h.most, len(h.bySeq))
}

func (q *Queue) idIsHeld(p *probe) bool {
	return q.ids.held.holds(q.idState(p, journal.HeldID, InLog)) || q.ids.held.holds(q.idState(p, journal.HeldID, InScratch))
}

// IDInUse reports whether a message in the queue has the id of this one.
func (q *Queue) IDInUse(m *message.Message) bool {
	if !q.settings.UniqueIDs {
		return false
	}
	p := q.probe(m)
	inUse := p.inHeader && q.idIsHeld(p)
	if inUse {
		q.totals.Duplicates++
	}
	return inUse
}

// holdID gives a new entry its message's id, unless another has it: a dead letter enters regardless.
func (q *Queue) holdID(s *Step, e *Entry, m *message.Message) {
	p := q.probe(m)
	if !p.inHeader || q.idIsHeld(p) {
		return
	}
	t := q.idTable(journal.HeldID, q.idHome(m))
	t.put(s, journal.ID{Digest: p.digest, Value: e.Seq, Priority: e.Priority}, q.idState(p, journal.HeldID, t.home))
	q.ids.held.track(e.Seq, heldID{p.digest, t.home, e.Priority})
}

// FreeIDs frees the ids of the messages that Settle is about to end.
func (q *Queue) FreeIDs(s *Step, settlements []Settlement) {
	for i := 0; q.ids != nil && i < len(settlements); i++ {
		if outcome := settlements[i].Outcome; outcome == Acknowledged || outcome == Discarded {
			q.freeID(s, settlements[i].Entry.Seq)
		}
	}
}

// freeID frees the id of a message that is leaving, if it has one.
func (q *Queue) freeID(s *Step, seq uint64) {
	if q.ids != nil {
		q.freeHeldID(s, seq) // apart, so that this check is inlined
	}
}

func (q *Queue) freeHeldID(s *Step, seq uint64) {
	if id, ok := q.ids.held.bySeq[seq]; ok {
		q.idTable(journal.HeldID, id.home).remove(s, id.digest)
		delete(q.ids.held.bySeq, seq)
	}
}

// untrackID notes that a message has given up its entry, and must be read back before it can leave.
func (q *Queue) untrackID(seq uint64) {
	if q.ids != nil && seq > q.ids.held.purged {
		delete(q.ids.held.bySeq, seq)
	}
}

// purgeIDs frees the ids of all messages that have no entry. It must come before the tails are settled.
func (q *Queue) purgeIDs(s *Step) {
	if !q.hasHeldIDs() {
		return
	}
	for seq, id := range q.ids.held.bySeq {
		if q.lane(id.priority).tail.contains(seq) {
			q.freeID(s, seq)
		}
	}
	q.ids.held.purged = q.lastSeq
	for t := range q.idTables() {
		if t.set.Kind == journal.HeldID {
			t.sweep = sweep{wanted: true, round: t.sweep.round + 1}
		}
	}
}

// forgetMessages is for an empty queue. Any id that it still holds has lost its message.
func (q *Queue) forgetMessages(s *Step) {
	held := &q.ids.held
	// A queue whose consumers keep up is empty all the time, and needs its small map again at once.
	if len(held.bySeq) > 0 || held.most > generationSize {
		held.bySeq, held.most = nil, 0
	}
	if held.purged != q.lastSeq {
		q.purgeIDs(s)
	}
}

func (q *Queue) hasHeldIDs() bool {
	for t := range q.idTables() {
		if t.set.Kind == journal.HeldID && t.count > 0 {
			return true
		}
	}
	return false
}

// beginLoadLookup returns a lookup for the messages that a Load will read, if any can hold an id.
func (q *Queue) beginLoadLookup() *IDLookup {
	if !q.hasHeldIDs() {
		return nil
	}
	l := &IDLookup{queue: q.id, forLoad: true}
	q.watch(l, journal.HeldID)
	return l
}

// readIDs looks up the ids of the messages that a Load has read.
func (l *Load) readIDs(from Sources) error {
	if l.ids == nil {
		return nil
	}
	l.ids.probes = l.ids.probes[:0]
	for i := range l.Entries {
		if m := l.Entries[i].Message; m != nil {
			l.ids.Add(m)
		}
	}
	return l.ids.Read(from)
}

// adoptID notes the id that a message holds, now that it has been read back and has an entry.
func (q *Queue) adoptID(load *Load, e *Entry) {
	if load.ids == nil {
		return
	}
	p := load.ids.find(e.Message)
	for _, home := range storedHomes {
		if load.ids.state(p, tableIndex(journal.HeldID, home)).value == e.Seq {
			q.ids.held.track(e.Seq, heldID{p.digest, home, e.Priority})
		}
	}
}

// isOrphan reports whether the message of a held id has left the log. That happens
// when a leadership ends before it has swept up after a purge, and in a salvage.
func isOrphan(log journal.Reader, queue uint64, id journal.ID) (bool, error) {
	orphan := true
	err := log.Select(Lane(queue, id.Priority), id.Value, id.Value, func(uint64, int, journal.Note) journal.Choice {
		orphan = false
		return journal.Stop
	}, func(uint64, []byte) bool { return false })
	return orphan && err == nil, err
}
