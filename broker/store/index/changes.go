package index

import "github.com/warren-mq/warren/broker/journal"

// TrackChanges starts or stops keeping a list of the lanes that change. It starts with all of them.
func (x *Index) TrackChanges(on bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.changed = nil
	if !on {
		return
	}
	x.changed = make(map[journal.LaneID]struct{}, len(x.lanes))
	for id, l := range x.lanes {
		x.changed[id], l.changed = struct{}{}, true
	}
}

func (x *Index) noteChange(id journal.LaneID, l *lane) {
	if x.changed != nil && !l.changed {
		x.changed[id], l.changed = struct{}{}, true
	}
}

// TakeChanges returns the usage of the lanes on the list, and empties it.
func (x *Index) TakeChanges() []journal.LaneUsage {
	x.mu.Lock()
	defer x.mu.Unlock()
	if len(x.changed) == 0 {
		return nil
	}
	changes := make([]journal.LaneUsage, 0, len(x.changed))
	for id := range x.changed {
		usage := journal.LaneUsage{ID: id}
		if l := x.lanes[id]; l != nil {
			usage.Bytes, usage.Unshared, l.changed = l.bytes, l.unshared, false
		}
		changes = append(changes, usage)
	}
	x.changed = map[journal.LaneID]struct{}{} // A map that was once large stays slow to walk.
	return changes
}
