package index

import (
	"cmp"
	"math"
	"slices"

	"github.com/warren-mq/warren/broker/journal"
)

// Lookup appends the messages with from <= seq <= to to found, in order, until it holds limit.
func (x *Index) Lookup(found []Entry, id journal.LaneID, from, to uint64, limit int) ([]Entry, error) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for len(found) < limit {
		l := x.lanes[id]
		if l == nil {
			break
		}
		b := stub(l.last)
		if l.resident != nil {
			i := search(l.blocks, from)
			if i == len(l.blocks) {
				break
			}
			b, from = l.blocks[i], max(from, floor(l.blocks, i))
		}
		if from > min(b.last, to) {
			break
		}
		if b.paged {
			var err error
			found, err = x.lookupPaged(found, l.key, b.last, from, to, limit)
			if err != nil {
				return found, err
			}
		} else {
			found = b.lookup(found, from, to, limit)
		}
		if b.last >= to {
			break
		}
		from = b.last + 1
	}
	return found, nil
}

// lookupPaged is Lookup in the blocks behind a stub. It needs mu for reading, and lets go of it meanwhile.
func (x *Index) lookupPaged(found []Entry, lane, stubLast, from, to uint64, limit int) ([]Entry, error) {
	tree := x.pagedOut.Snapshot()
	x.mu.RUnlock()
	defer x.mu.RLock()
	defer tree.Close()
	err := storedBlocks(tree, lane, from, stubLast, func(b block) bool {
		found = b.lookup(found, from, to, limit)
		return len(found) < limit && b.last < to
	})
	return found, err
}

// Walk visits a lane's messages in order, until visit fails. No lock is held during a visit.
func (x *Index) Walk(id journal.LaneID, visit func(Entry) error) (err error) {
	const limit = 8 * blockSlots
	var found []Entry
	for from := uint64(0); ; from = found[limit-1].Seq + 1 {
		found, err = x.Lookup(found[:0], id, from, math.MaxUint64, limit)
		if err != nil {
			return err
		}
		for _, e := range found {
			if err := visit(e); err != nil {
				return err
			}
		}
		if len(found) < limit || found[limit-1].Seq == math.MaxUint64 {
			return nil
		}
	}
}

// Lanes sums up every lane, in order of id. It does no I/O.
func (x *Index) Lanes() []journal.LaneInfo {
	x.mu.RLock()
	infos := make([]journal.LaneInfo, 0, len(x.lanes))
	for id, l := range x.lanes {
		info := journal.LaneInfo{ID: id, Count: l.count, Weight: l.weight}
		info.First, info.Last = l.bounds()
		info.Delayed, info.DelayedWeight = x.Delays.Sum(id)
		infos = append(infos, info)
	}
	x.mu.RUnlock()
	slices.SortFunc(infos, func(a, b journal.LaneInfo) int { return cmp.Compare(a.ID, b.ID) })
	return infos
}
