package core

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/warren-mq/warren/broker/control"
)

// The change log forgets what is this many reports old, and half of itself when it has this many entries.
// A caller who is further behind gets a full report.
const (
	maxRevisions = 256
	maxChanges   = 1 << 17
)

// changeLog lists the objects that changed, so that a report costs only as much as is new.
// Its lock is taken last.
type changeLog struct {
	epoch string
	// revision moves with each report and not with each change, so a busy queue only reads it.
	// Nothing is listed while it is zero, since the first report is a full one.
	revision atomic.Uint64

	mu      sync.Mutex
	entries []changed // oldest first
	// Changes up to this revision may be missing from the entries.
	forgotten uint64
}

type changed struct {
	id       control.ObjectID
	revision uint64
}

// add lists an object that was made, changed or deleted, and returns the revision under which it did.
func (l *changeLog) add(id control.ObjectID) uint64 {
	if l.revision.Load() == 0 {
		return 0
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.entries) == maxChanges {
		l.forget(maxChanges / 2)
	}
	revision := l.revision.Load()
	l.entries = append(l.entries, changed{id, revision})
	return revision
}

func (l *changeLog) forget(count int) {
	if count > 0 {
		l.forgotten = l.entries[count-1].revision
		l.entries = l.entries[count:]
	}
}

// first is the index of the first entry of a revision, or of a later one.
func (l *changeLog) first(revision uint64) int {
	i, _ := slices.BinarySearchFunc(l.entries, revision, func(e changed, r uint64) int { return cmp.Compare(e.revision, r) })
	return i
}

// advance starts a new revision. It returns what has changed since an earlier one, if it knows all of that.
func (l *changeLog) advance(epoch string, since uint64) (revision uint64, changes []changed, complete bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	revision = l.revision.Add(1)
	complete = epoch == l.epoch && since > l.forgotten
	changes = l.entries[l.first(since):] // entries are never overwritten
	if revision > maxRevisions {
		l.forget(l.first(revision - maxRevisions))
	}
	return revision, changes, complete
}
