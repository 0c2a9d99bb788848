package queue

import "slices"

// turns is the groups that may deliver, in a circle for each priority. A group has the priority of its first message.
type turns struct {
	circles []*circle // highest priority first
	count   int
	// taken counts the turns so far.
	taken uint64
}

type circle struct {
	priority uint8
	first    *group
}

// join puts a group last in a priority's circle, unless it is there already.
func (t *turns) join(g *group, priority uint8) {
	if g.turn != nil && g.turn.priority == priority {
		return
	}
	t.leave(g)
	i := 0
	for i < len(t.circles) && t.circles[i].priority > priority {
		i++
	}
	if i == len(t.circles) || t.circles[i].priority != priority {
		t.circles = slices.Insert(t.circles, i, &circle{priority: priority})
	}
	g.turn = t.circles[i]
	t.count++
	if first := g.turn.first; first != nil {
		g.prev, g.next = first.prev, first
		g.prev.next, g.next.prev = g, g
	} else {
		g.turn.first, g.prev, g.next = g, g, g
	}
}

func (t *turns) leave(g *group) {
	switch {
	case g.turn == nil:
		return
	case g.next == g:
		g.turn.first = nil
	case g.turn.first == g:
		g.turn.first = g.next
	}
	g.prev.next, g.next.prev = g.next, g.prev
	g.turn, g.prev, g.next = nil, nil, nil
	t.count--
}

// groupInTurn returns the group whose turn it is, or nil. Where a quorum queue's two priorities share, normal has every third turn.
func (q *Queue) groupInTurn() *group {
	t := &q.groups.turns
	if len(t.circles) == 2 && t.taken%3 == 2 && q.settings.sharesTurns() && t.circles[1].first != nil {
		return t.circles[1].first
	}
	for _, c := range t.circles {
		if c.first != nil {
			return c.first
		}
	}
	return nil
}

// The orders that groups are kept in, each by their first entries.
const (
	// byDeadline has those that will expire.
	byDeadline = iota
	// unknownDeadlines has those that must be read to tell, oldest first.
	unknownDeadlines
	// byAge has them all, while groups.byAge is set.
	byAge
	orderCount
)

func (gs *groups) reorder(g *group, first *Entry) {
	var seq, deadline int64 = 0, Unlimited
	if first != nil {
		seq, deadline = int64(first.Seq), first.deadline
	}
	gs.orders[byDeadline].set(g, deadline != Unlimited && deadline != unknownDeadline, deadline)
	gs.orders[unknownDeadlines].set(g, deadline == unknownDeadline, seq)
	gs.orders[byAge].set(g, gs.byAge && first != nil, seq)
}

// oldest returns the group with the ready message that arrived first, or nil.
func (gs *groups) oldest() *group {
	if !gs.byAge {
		gs.byAge = true
		for _, g := range gs.all {
			gs.reorder(g, g.first())
		}
	}
	return gs.orders[byAge].top()
}

// groupHeap is a binary heap with the lowest key on top, from which any group can be removed.
type groupHeap struct {
	order int
	slots []heapSlot
}

type heapSlot struct {
	key   int64
	group *group
}

func (h *groupHeap) top() *group {
	if len(h.slots) == 0 {
		return nil
	}
	return h.slots[0].group
}

// set adds, moves or removes a group.
func (h *groupHeap) set(g *group, member bool, key int64) {
	at := int(g.places[h.order]) - 1
	switch {
	case member && at < 0:
		h.slots = append(h.slots, heapSlot{})
		h.sift(len(h.slots)-1, heapSlot{key, g})
	case member:
		h.sift(at, heapSlot{key, g})
	case at >= 0:
		end := len(h.slots) - 1
		last := h.slots[end]
		h.slots[end], h.slots, g.places[h.order] = heapSlot{}, h.slots[:end], 0
		if at < end {
			h.sift(at, last)
		}
	}
}

// sift fills a free place, moving it up or down until the slot belongs there.
func (h *groupHeap) sift(at int, slot heapSlot) {
	for at > 0 && slot.key < h.slots[(at-1)/2].key {
		h.put(at, h.slots[(at-1)/2])
		at = (at - 1) / 2
	}
	for child := 2*at + 1; child < len(h.slots); child = 2*at + 1 {
		if child+1 < len(h.slots) && h.slots[child+1].key < h.slots[child].key {
			child++
		}
		if h.slots[child].key >= slot.key {
			break
		}
		h.put(at, h.slots[child])
		at = child
	}
	h.put(at, slot)
}

func (h *groupHeap) put(at int, slot heapSlot) {
	h.slots[at] = slot
	slot.group.places[h.order] = int32(at + 1)
}

// groups yields them roughly in order, and the top one first.
func (h *groupHeap) groups(yield func(*group) bool) {
	for i := 0; i < len(h.slots) && yield(h.slots[i].group); i++ {
		continue
	}
}

// fromHere yields the groups of a circle in turn.
func (g *group) fromHere(yield func(*group) bool) {
	for at := g; yield(at) && at.next != g; at = at.next {
		continue
	}
}
