package queue

import (
	"slices"

	"github.com/warren-mq/warren/broker/journal"
)

const (
	// maxNear is how many entries a delayList keeps in memory.
	maxNear = 8192
	// delayWindow is how many milliseconds ahead of its time a delayed message may have an entry.
	delayWindow = 5000
	// delayLead is how many milliseconds ahead of its time it is read back.
	delayLead = 1000
)

// never is after every delayed message.
var never = journal.DueKey{Due: Unlimited}

// dueKey is the place of a delayed entry.
func (e *Entry) dueKey() journal.DueKey { return journal.DueKey{Due: e.deadline, Seq: e.Seq} }

// delayedEntry is the entry of a delayed message whose note has been read back.
func delayedEntry(lane journal.LaneID, home Home, seq uint64, note journal.Note) Entry {
	e := Entry{Seq: seq, Size: note.Weight, Priority: uint8(lane), flags: uint8(home), deadline: note.Due}
	e.setAttempts(note.Attempts)
	return e
}

func byDue(a, b Entry) int { return a.dueKey().Compare(b.dueKey()) }

// delayList is the delayed messages of one lane and one home. Those before a
// boundary have entries. The others are only counted, and are read back from
// storage, which keeps their notes in the order that they are due.
type delayList struct {
	lane journal.LaneID
	home Home

	near     dueHeap
	boundary journal.DueKey
	// far counts the messages from the boundary on.
	far, farBytes int64

	// A note stays in storage after its message is released. The boundary never moves
	// back past released, so that no message is read back twice.
	released journal.DueKey
	// highest is at least the last place in near.
	highest journal.DueKey

	// arrived is the first place that was added beyond the boundary since the last scan began.
	arrived journal.DueKey
	// written covers the records of all that is beyond the boundary, unless unwritten is set.
	written   journal.Ticket
	unwritten bool
}

func (l *delayList) add(e Entry, now int64) {
	key := e.dueKey()
	if e.deadline > now+delayWindow && l.home != InMemory && l.highest.Before(key) && key.Before(l.boundary) {
		l.boundary = key
	}
	if !key.Before(l.boundary) {
		l.addFar(&e)
		return
	}
	l.addNear(e)
	if len(l.near)%maxNear == 0 && l.home != InMemory {
		l.evict()
	}
}

func (l *delayList) addNear(e Entry) {
	l.near.push(e)
	if key := e.dueKey(); l.highest.Before(key) {
		l.highest = key
	}
}

func (l *delayList) addFar(e *Entry) {
	l.far++
	l.farBytes += int64(e.Size)
	l.unwritten = true
	if key := e.dueKey(); key.Before(l.arrived) {
		l.arrived = key
	}
}

// evict moves the boundary back, so that the entries that are due last leave memory.
func (l *delayList) evict() {
	slices.SortFunc(l.near, byDue) // a sorted heap is still a heap
	kept := maxNear * 3 / 4
	for kept < len(l.near) && !l.released.Before(l.near[kept].dueKey()) {
		kept++
	}
	if kept == len(l.near) {
		return
	}
	l.boundary = l.near[kept].dueKey()
	for i := kept; i < len(l.near); i++ {
		l.addFar(&l.near[i])
	}
	l.near = l.near[:kept]
	l.highest = l.near[kept-1].dueKey()
	if l.highest.Before(l.released) {
		l.highest = l.released
	}
}

// next is the place of the first message or, if that has to be read back, a place before it.
func (l *delayList) next() journal.DueKey {
	if len(l.near) > 0 {
		return l.near[0].dueKey()
	}
	return l.boundary
}

// take removes the first entry.
func (l *delayList) take() Entry {
	e := l.near.pop()
	if key := e.dueKey(); l.released.Before(key) {
		l.released = key
	}
	return e
}

// scanDue is when more must be read back, or Unlimited.
func (l *delayList) scanDue() int64 {
	if l.far == 0 || len(l.near) >= maxNear/2 {
		return Unlimited
	}
	return l.boundary.Due - delayLead
}

// delayScan reads the notes that follow a delayList's boundary.
type delayScan struct {
	list *delayList
	lane journal.LaneID
	home Home
	from journal.DueKey
	// until is the last due time to read.
	until int64

	entries []Entry
	// end is the first place that was not read.
	end journal.DueKey
}

func (l *delayList) scan(until int64) *Scan {
	l.arrived = never
	scan := &Scan{job: &delayScan{list: l, lane: l.lane, home: l.home, from: l.boundary, until: until, entries: make([]Entry, 0, min(l.far, maxNear/2))}}
	if l.home == InLog {
		scan.After = l.written
	}
	return scan
}

func (c *delayScan) read(from Sources) error {
	c.end = never
	return from.of(c.home).Delayed(c.lane, c.from, func(seq uint64, note journal.Note) bool {
		e := delayedEntry(c.lane, c.home, seq, note)
		if note.Due > c.until || len(c.entries) == maxNear/2 {
			c.end = e.dueKey()
			return false
		}
		c.entries = append(c.entries, e)
		return true
	})
}

func (c *delayScan) apply(q *Queue, _ *Step) {
	l := c.list
	if l.boundary != c.from {
		return // it has moved back meanwhile
	}
	// What arrived during the read may be missing from it.
	l.boundary = c.end
	if l.arrived.Before(c.end) {
		l.boundary = l.arrived
	}
	for _, e := range c.entries {
		if !e.dueKey().Before(l.boundary) {
			break
		}
		l.addNear(e)
		l.far--
		l.farBytes -= int64(e.Size)
	}
	if l.far == 0 || l.boundary == never {
		// Any that are still counted are not in storage, and must not be waited for.
		q.delayed.count -= l.far
		q.delayed.bytes -= l.farBytes
		l.far, l.farBytes, l.boundary = 0, 0, never
	}
}

// dueHeap is a binary heap with the entry that is due first on top. The standard one would allocate for each entry.
type dueHeap []Entry

func (h *dueHeap) push(e Entry) {
	entries := append(*h, e)
	i := len(entries) - 1
	for i > 0 && e.dueKey().Before(entries[(i-1)/2].dueKey()) {
		entries[i] = entries[(i-1)/2]
		i = (i - 1) / 2
	}
	entries[i], *h = e, entries
}

func (h *dueHeap) pop() Entry {
	entries := *h
	size := len(entries) - 1
	first, last := entries[0], entries[size]
	entries[size] = Entry{}
	if size == 0 {
		*h = nil
		return first
	}
	i := 0
	for child := 1; child < size; child = 2*i + 1 {
		if child+1 < size && entries[child+1].dueKey().Before(entries[child].dueKey()) {
			child++
		}
		if !entries[child].dueKey().Before(last.dueKey()) {
			break
		}
		entries[i] = entries[child]
		i = child
	}
	entries[i], *h = last, entries[:size]
	return first
}
