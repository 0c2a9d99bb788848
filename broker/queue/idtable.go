package queue

import "github.com/warren-mq/warren/broker/journal"

const (
	// A generation is sealed once it has this many changes, or is this many milliseconds old.
	generationSize = 1024
	generationAge  = 1000
)

// idTable is a queue's ids of one kind in one home. They are in storage, and the
// table keeps only the changes that storage may not show yet.
type idTable struct {
	set  journal.IDSet
	home Home
	// count is the number of ids, with the changes in memory included.
	count int64
	// There are at most two generations: a sealed one that waits until storage shows it, and the open one.
	oldest, newest *generation
	sweep          sweep
}

// A generation is a run of changes to an idTable.
//
// Whoever reads storage first takes note of the oldest generation. The queue may
// drop that one during the read, but the reader can still follow the links from
// it, so it sees every change that the read could have missed.
type generation struct {
	changes map[journal.Digest]idState
	next    *generation
	opened  int64          // when its first change was made
	ticket  journal.Ticket // covers its records, once it is sealed
}

// idState is what a table has under a digest.
type idState struct {
	value   uint64 // as in journal.ID
	present bool
	// orphaned says that a held id's message is no longer in the log.
	orphaned bool
}

func newIDTable(set journal.IDSet, home Home) *idTable {
	open := new(generation)
	return &idTable{set: set, home: home, oldest: open, newest: open, sweep: sweep{soonest: Unlimited}}
}

// latest returns the last change to a digest in this generation or a later one.
func (g *generation) latest(digest journal.Digest) (state idState, changed bool) {
	for ; g != nil; g = g.next {
		if s, ok := g.changes[digest]; ok {
			state, changed = s, true
		}
	}
	return state, changed
}

// put stores an id, in place of what the table had under its digest.
func (t *idTable) put(s *Step, id journal.ID, old idState) {
	s.batch(t.home).SetID(t.set, id)
	t.change(s, id.Digest, idState{value: id.Value, present: true})
	t.sweep.survivors++
	t.sweep.credit += 2
	if !old.present {
		t.count++
	}
}

// remove takes out an id that the table has.
func (t *idTable) remove(s *Step, digest journal.Digest) {
	s.batch(t.home).UnsetID(t.set, digest)
	t.change(s, digest, idState{})
	t.count = max(t.count-1, 0)
}

func (t *idTable) change(s *Step, digest journal.Digest, state idState) {
	g := t.newest
	if g.changes == nil {
		// A table that is busy enough to have a sealed generation will fill this one too.
		g.changes, g.opened = make(map[journal.Digest]idState, len(t.oldest.changes)), s.Now
	}
	g.changes[digest] = state
}

// retire drops the changes that storage shows by now.
func (t *idTable) retire(now int64, progress journal.Progress) {
	if t.oldest != t.newest && t.oldest.ticket <= progress.Visible {
		t.oldest = t.newest
	}
	g := t.newest
	if t.oldest != g || len(g.changes) == 0 || len(g.changes) < generationSize && now < g.opened+generationAge {
		return
	}
	g.ticket, g.next = progress.Given, new(generation)
	t.newest = g.next
}

// inMemory is the number of changes that the table keeps.
func (t *idTable) inMemory() int {
	if t.oldest == t.newest {
		return len(t.newest.changes)
	}
	return len(t.oldest.changes) + len(t.newest.changes)
}
