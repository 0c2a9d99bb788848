package queue

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
)

const (
	// groupsPerLoad is how many groups one read looks at, and maxReadDepth how far into each.
	groupsPerLoad = 4096
	maxReadDepth  = 256
)

// groupLoad is what a Load for groups has besides its entries.
type groupLoad struct {
	// of tells the groups that it was made for from any that the queue has had since.
	of *groups
	// ids has the group of each entry.
	ids []uint64
	// census is set if the entries are holders.
	census *censusLoad
}

// coldGroups returns groups whose first messages should be read, most urgent first, or nil. The flag says that somebody waits for them.
func (q *Queue) coldGroups(getter bool) (cold iter.Seq[*group], needed bool) {
	gs := q.groups
	if gs.borrowing && getter {
		return gs.orders[byAge].groups, true
	}
	if g := q.coldTurn(getter); g != nil {
		return g.fromHere, true
	}
	if gs.orders[unknownDeadlines].top() != nil {
		return gs.orders[unknownDeadlines].groups, false
	}
	return nil, false
}

// coldTurn returns the group whose turn it is, if somebody waits for its message to be read.
func (q *Queue) coldTurn(getter bool) *group {
	if g := q.groupInTurn(); g != nil && g.first().Message == nil && (getter || q.consumers.waiting() != nil) {
		return g
	}
	return nil
}

// starvedOfSorting returns a lane that needs reading, or nil.
func (q *Queue) starvedOfSorting() *lane {
	if l := q.unsorted(); l != nil && (l.first() == nil || l.first().Message == nil && q.maySort()) {
		return l
	}
	return nil
}

func (q *Queue) wantsGroupLoad() bool {
	return q.coldTurn(false) != nil || q.groups.orders[unknownDeadlines].top() != nil || q.wantsCensus() || q.starvedOfSorting() != nil
}

// nextGroupLoad is NextLoad for a grouped queue. Reads for sorting and for deliveries alternate, so that neither waits for the other.
func (q *Queue) nextGroupLoad(getter bool) *Load {
	gs := q.groups
	if q.wantsCensus() {
		return q.nextCensusLoad()
	}
	cold, needed := q.coldGroups(getter)
	if l := q.starvedOfSorting(); l != nil && (cold == nil || !gs.sortedLast) {
		gs.sortedLast = true
		load := q.newLoad()
		if q.maySort() {
			// What is sorted does not stay in memory unless there is room.
			load.keep, load.budget = true, max(q.readAhead/int64(len(q.lanes)), minLoadBytes)
		}
		return l.readFront(load)
	}
	gs.sortedLast, gs.borrowing = false, gs.borrowing && !getter
	if cold == nil {
		return nil
	}
	load := q.newLoad()
	load.keep = needed
	return q.fillLoad(load, cold)
}

// fillLoad asks for the first message of each group and, if the budget goes further, for an equal share of the next ones.
func (q *Queue) fillLoad(load *Load, cold iter.Seq[*group]) *Load {
	type wanted struct {
		entry Entry
		group *group
	}
	var list []wanted
	left, seen := load.budget, 0
	for g := range cold {
		if e := g.first(); e.Message == nil {
			list = append(list, wanted{*e, g})
			left -= int64(e.Size) + entryCost
		}
		seen++
		if left <= 0 || seen == groupsPerLoad {
			break
		}
	}
	if len(list) == 0 {
		return nil
	}
	each := left / int64(len(list))
	for _, first := range list {
		g, share := first.group, each
		for depth := 1; depth < maxReadDepth && int64(depth) < g.depth() && q.readsAhead(g, depth); depth++ {
			if depth == g.head.Len() {
				q.unpack(g)
			}
			e := g.head.At(depth)
			share -= int64(e.Size) + entryCost
			if share < 0 {
				break
			}
			if e.Message == nil {
				list = append(list, wanted{*e, g})
			}
		}
		q.review(g)
	}
	slices.SortFunc(list, func(a, b wanted) int { return byPlace(a.entry, b.entry) })
	load.grouped = &groupLoad{of: q.groups, ids: make([]uint64, len(list))}
	load.Entries = make([]Entry, len(list))
	for i, w := range list {
		load.Entries[i], load.grouped.ids[i] = w.entry, w.group.id
	}
	return load
}

// readsAhead reports whether there is a use in reading a message that is not first in its group, and memory for its entry.
func (q *Queue) readsAhead(g *group, depth int) bool {
	useful := q.resident < q.allowanceAt(depth) || g.first().deadline == unknownDeadline
	return useful && q.groups.memory < q.groupAllowance()/2
}

// byPlace is the order in which entries are cheapest to read.
func byPlace(a, b Entry) int { return cmp.Or(cmp.Compare(a.Priority, b.Priority), bySeq(a, b)) }

func (l *Load) readGrouped(from Sources) (bool, error) {
	if l.grouped.census != nil {
		if err := l.readRetries(from); err != nil {
			return false, err
		}
	}
	err := Fetch(from, l.id, l.Entries)
	return !slices.ContainsFunc(l.Entries, func(e Entry) bool { return !e.found() }), err
}

// groupsLoaded is Loaded for a load that nextGroupLoad did not make of a lane.
func (q *Queue) groupsLoaded(load *Load) (err error) {
	gs := q.groups
	if gs != load.grouped.of {
		return nil
	}
	if load.grouped.census != nil {
		q.censusLoaded(load)
		return nil
	}
	for i := range load.Entries {
		found, g := &load.Entries[i], gs.byID[load.grouped.ids[i]]
		if g == nil {
			continue
		}
		at := g.head.search(found.Seq)
		switch {
		case at == g.head.Len() || g.head.At(at).Seq != found.Seq || g.head.At(at).Message != nil:
			continue
		case found.Damaged():
			q.setAsideReady(g.head.remove(at))
			gs.count--
		case found.Message == nil:
			err = fmt.Errorf("message number %d is not in storage", found.Seq)
		default:
			q.adoptID(load, found)
			q.adopt(g.head.At(at), found, load.keep && at == 0)
			if at > 0 && q.resident > q.allowanceAt(at) {
				q.shed(g.head.At(at))
			}
		}
		q.review(g)
	}
	return err
}
