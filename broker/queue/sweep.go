package queue

import (
	"slices"

	"github.com/warren-mq/warren/broker/journal"
)

const (
	// One step of a sweep looks at this many ids at most, and removes this many.
	sweepStep     = 16384
	sweepRemovals = 2048
	// sweepSample is how many ids tell a sweep the ages in a cache.
	sweepSample = 2 * maxSmallCache
	// sweepGather is how many milliseconds an expired id waits, so that ids go in batches.
	sweepGather = 1000
	// sweepRate is how many ids a millisecond the sweeps of a long window look at, on average.
	sweepRate = 20
)

// sweep is a pass over an idTable, in steps, that removes the ids which no longer
// count. Lookups ignore those already, so a sweep only gives back their room.
//
// It goes in order of digest, which is how storage keeps the ids. An order by
// expiry would double what is stored, and make each removal a random write.
type sweep struct {
	// wanted asks for a pass at once, and running says that one has begun.
	wanted, running bool
	// round counts the restarts, so that the result of an earlier step can be told.
	round int
	from  journal.Digest
	// cutoff is the Value under which a cache that is over its size gives up its ids.
	cutoff uint64
	// credit is how many ids the pass may remove before it waits for the log, lest one commit
	// bring so many that it holds up others. Each new id adds to it, so that the pass keeps up.
	credit int
	// survivors counts the ids that the pass has left, and those added meanwhile.
	survivors int64
	// soonest is no later than the first expiry of a SeenID.
	soonest int64
	// The last pass ended at this time, and left this many ids.
	ended, left int64
}

// sweepDue is when the table's next step is due, or Unlimited.
func (q *Queue) sweepDue(t *idTable) int64 {
	w := &t.sweep
	switch {
	case w.wanted || w.running:
		return 0
	case t.count == 0 || t.set.Kind == journal.HeldID:
		return Unlimited
	case q.cacheExcess(t) > 0 && t.count > w.left:
		return 0
	case w.soonest == Unlimited:
		return Unlimited
	}
	pause := min(q.settings.DeduplicationWindow/4, t.count/sweepRate)
	return max(w.soonest+sweepGather, w.ended+pause)
}

// cacheExcess is by how many ids a cache is over its size, if that is worth a sweep.
func (q *Queue) cacheExcess(t *idTable) int64 {
	if size := q.settings.idLimit(); size > 0 && t.count-size > size/8 {
		return t.count - size
	}
	return 0
}

// sweepScan is one step of a sweep.
type sweepScan struct {
	table *idTable
	// These are copied from the queue as the step begins.
	set    journal.IDSet
	home   Home
	since  *generation
	round  int
	now    int64
	purged uint64
	// excess is the share of a cache's ids to give up. It is set on the first step alone.
	excess float64

	// Read moves these on.
	from      journal.Digest
	cutoff    uint64
	stale     []journal.ID
	survivors int64
	soonest   int64
	finished  bool
}

func (q *Queue) nextSweep(now int64) *Scan {
	for t := range q.idTables() {
		if q.sweepDue(t) > now {
			continue
		}
		w := &t.sweep
		step := &sweepScan{table: t, set: t.set, home: t.home, since: t.oldest, round: w.round, now: now, purged: q.ids.held.purged, soonest: Unlimited}
		scan := &Scan{job: step}
		if !w.running {
			step.excess = float64(q.cacheExcess(t)) / float64(max(t.count, 1))
			*w = sweep{running: true, round: w.round, soonest: Unlimited}
		}
		if w.credit <= 0 {
			// The first step waits too, since the pass must meet every id that was added before it.
			scan.After, w.credit = q.written, 2*sweepRemovals
		}
		step.from, step.cutoff = w.from, w.cutoff
		return scan
	}
	return nil
}

func (c *sweepScan) read(from Sources) error {
	source := from.of(c.home)
	if c.excess > 0 && c.set.Kind == journal.SeenID {
		if err := c.chooseCutoff(source); err != nil {
			return err
		}
	}
	var staleErr error
	c.finished = true
	err := source.ScanIDs(c.set, c.from, func(id journal.ID) bool {
		if c.survivors == sweepStep || len(c.stale) == sweepRemovals {
			c.from, c.finished = id.Digest, false
			return false
		}
		var stale bool
		stale, staleErr = c.isStale(from, id)
		if stale {
			c.stale = append(c.stale, id)
		} else {
			c.survivors++
			c.soonest = min(c.soonest, int64(id.Value))
		}
		return staleErr == nil
	})
	if err != nil {
		return err
	}
	return staleErr
}

func (c *sweepScan) isStale(from Sources, id journal.ID) (bool, error) {
	switch {
	case c.set.Kind == journal.SeenID:
		return int64(id.Value) <= c.now || id.Value < c.cutoff, nil
	case id.Value <= c.purged:
		return true, nil
	case c.home == InLog:
		return isOrphan(from.Log, c.set.Queue, id)
	}
	return false, nil
}

// chooseCutoff finds which of a cache's ids expire first. Digests are random, so the first few are a fair sample.
func (c *sweepScan) chooseCutoff(source journal.IDReader) error {
	var sample []uint64
	err := source.ScanIDs(c.set, journal.Digest{}, func(id journal.ID) bool {
		sample = append(sample, id.Value)
		return len(sample) < sweepSample
	})
	if err != nil || len(sample) == 0 {
		return err
	}
	share := c.excess
	if len(sample) == sweepSample {
		// This is over five standard errors, so that a cache never falls under its size.
		const margin = 0.03
		share = max(share-margin, 0)
	}
	slices.Sort(sample)
	c.cutoff = sample[min(int(share*float64(len(sample))), len(sample)-1)]
	return nil
}

func (c *sweepScan) apply(q *Queue, s *Step) {
	t := c.table
	w := &t.sweep
	if c.round != w.round {
		return
	}
	for _, id := range c.stale {
		if state, changed := c.since.latest(id.Digest); changed && state.value != id.Value {
			continue
		}
		if _, hasEntry := q.ids.held.bySeq[id.Value]; hasEntry && t.set.Kind == journal.HeldID {
			w.survivors++
			continue
		}
		t.remove(s, id.Digest)
		if t.set.Kind == journal.SeenID {
			q.ids.cache.forget(id.Digest)
		}
	}
	w.from, w.cutoff = c.from, c.cutoff
	w.credit -= len(c.stale)
	w.survivors += c.survivors
	w.soonest = min(w.soonest, c.soonest)
	if c.finished {
		q.endSweep(s, t)
	}
}

func (q *Queue) endSweep(s *Step, t *idTable) {
	t.count = min(t.count, t.sweep.survivors)
	t.sweep = sweep{round: t.sweep.round, soonest: t.sweep.soonest, ended: s.Now, left: t.count}
	for other := range q.idTables() {
		if other.set.Kind == journal.HeldID && (other.sweep.wanted || other.sweep.running) {
			return
		}
	}
	q.ids.held.purged = 0
}

// tendIDs ends the use of a lookup, and returns when the ids next need an Advance.
func (q *Queue) tendIDs(s *Step) int64 {
	q.ids.lookup = nil
	if q.Counts().Held() == 0 {
		q.forgetMessages(s)
	}
	wake := int64(Unlimited)
	for t := range q.idTables() {
		if due := q.sweepDue(t); due > s.Now {
			wake = min(wake, due)
		}
		if t.inMemory() > 0 {
			wake = min(wake, s.Now+generationAge)
		}
	}
	return wake
}

// StoredIDs is a set of ids in one home.
type StoredIDs struct {
	Set  journal.IDSet
	Home Home
}

// TakeIDs makes a queue that is being destroyed give up its ids. The caller must remove them from storage.
func (q *Queue) TakeIDs() (sets []StoredIDs) {
	for t := range q.idTables() {
		if t.count > 0 {
			sets = append(sets, StoredIDs{t.set, t.home})
		}
	}
	q.ids = nil
	return sets
}
