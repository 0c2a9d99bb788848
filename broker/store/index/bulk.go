package index

import (
	"math"

	"github.com/warren-mq/warren/broker/journal"
)

// reclaimStep is how many blocks one call of Reclaim goes through.
const reclaimStep = 32

// settleInBulk settles most of a long lane, as a purge does, without going through
// it: that would hold up every confirm. The lane is detached for Reclaim, and a new
// one gets the messages that are left. It reports false if that would not pay.
func (x *Index) settleInBulk(id journal.LaneID, l *lane, from, to uint64) (bool, error) {
	if l.count <= int64(x.bulkCount) || to < from || to-from < uint64(x.bulkCount) {
		return false, nil
	}
	var left []Entry
	err := x.unlocked(func() (err error) {
		if from > 0 {
			left, err = x.Lookup(left, id, 0, from-1, x.bulkCount)
		}
		if to < math.MaxUint64 && err == nil {
			left, err = x.Lookup(left, id, to+1, math.MaxUint64, x.bulkCount)
		}
		return err
	})
	if err != nil || len(left) >= x.bulkCount {
		return false, err
	}
	if err := x.updateDelays(); err != nil {
		return false, err
	}
	// A reader of Delays would miss a message between its leaving and its coming back, so the lane's delays
	// must all go or all stay. A purge has removed its own beforehand, and leaves those of unacknowledged retries.
	staying := countDelayed(left)
	if all, _ := x.Delays.Sum(id); staying > 0 && staying < all {
		return false, nil
	}
	x.noteChange(id, l)
	delete(x.lanes, id)
	x.count -= l.count
	l.detached = true
	x.detached = append(x.detached, l)
	// Nothing here lets go of mu, so no reader misses a message that is left.
	for _, e := range left {
		if err := x.putEntry(id, e); err != nil {
			return false, err
		}
	}
	if len(left) > 0 {
		x.lanes[id].weight = l.weight
	}
	x.delayChanges = x.delayChanges[:0] // Delays has those that were put back.
	if staying == 0 {
		x.delayChanges = append(x.delayChanges, delayChange{kind: dropDelays, lane: id})
	}
	return true, nil
}

func countDelayed(entries []Entry) (count int64) {
	for i := range entries {
		if entries[i].Note.Due > 0 {
			count++
		}
	}
	return count
}

// Reclaim takes a step through the messages that were settled in bulk, whose bytes
// count as live until then. It reports whether there were any. It is the writer's.
func (x *Index) Reclaim() (bool, error) {
	if len(x.detached) == 0 {
		return false, nil
	}
	l := x.detached[0]
	return true, x.write(func() error {
		for range reclaimStep {
			if _, err := x.seek(l, 0); err != nil {
				return err
			}
			if err := x.remove(l, 0, l.blocks[0].last); err != nil {
				return err
			}
			if l.count == 0 {
				x.resident.remove(l)
				x.detached[0], x.detached = nil, x.detached[1:]
				break
			}
		}
		return nil
	})
}

// WantsReclaim reports whether Reclaim has work to do. It is the writer's.
func (x *Index) WantsReclaim() bool { return len(x.detached) > 0 }
