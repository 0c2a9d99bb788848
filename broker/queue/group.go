package queue

import (
	"hash/maphash"
	"maps"
	"sync"
	"unsafe"

	"github.com/warren-mq/warren/broker/journal"
)

// With x-group-by, the lanes are only where messages wait to be sorted. They leave the lanes in order of
// arrival, each for the back of its key's group, and are delivered from there. A message that is out, waits
// for a retry or is being dead-lettered holds its group, which then has no turn.
//
// Nothing about groups is stored. A new leader sorts the lanes again, after a census of the holders.

// groups is what a grouped queue keeps besides its lanes.
type groups struct {
	seed maphash.Seed
	byID map[uint64]*group
	all  []*group
	// holders has the group of each message that has been handed out and has not ended, by its number.
	holders map[uint64]*group
	// census is nil once every holder is known. Until then nothing is sorted or delivered.
	census *Census
	// sortedTo is the number of the last message that left the lanes, and sortedInto the id of its group.
	sortedTo, sortedInto uint64
	// now is the time of the last Advance.
	now int64

	// count is the number of ready messages in groups.
	count int64
	// memory is what the groups take, and mostKeys the size that the two maps have grown to.
	memory   int64
	mostKeys int

	turns  turns
	orders [orderCount]groupHeap
	// byAge says that the order of that name is kept, which only length limits and moves need.
	byAge bool
	// borrowing says that Borrow waits for the oldest messages to be read.
	borrowing bool
	// sortedLast says that the last read was for sorting, so that the next is for the groups.
	sortedLast bool

	fences groupFences
	watch  groupWatch
	// arrival is for Oldest.
	arrival firstArrival
}

// group is the ready messages of one key, in order. Those with no key form a group for each priority, which nothing holds.
type group struct {
	id uint64
	// head has entries for the first messages, and is empty only if backlog is nil.
	head    Entries
	backlog *backlog
	holders int32
	// index is its place in groups.all, and places has 1 + its place in each order, or 0.
	index  int32
	places [orderCount]int32
	// turn is the circle that it waits in, or nil.
	turn       *circle
	prev, next *group
	// round is when its last holder ended.
	round  uint64
	memory int64
	// since is no later than the arrival of its messages.
	since int64

	// These describe the message that is first, if it has been handed out.
	heldAt   int64
	attempts uint16
	state    GroupState

	keyLength uint8
	key       [MaxShownKey]byte
}

// hasKey is set in the id of every group that has a key. The id of the others is their priority.
const hasKey = 1 << 63

var groupPool = sync.Pool{New: func() any { return new(group) }}

func newGroups() *groups {
	gs := &groups{seed: maphash.MakeSeed(), census: new(Census)}
	for i := range gs.orders {
		gs.orders[i].order = i
	}
	gs.fences.round = 1
	return gs
}

// groupOf returns the group of an entry that has its message. One whose message cannot be read has no key.
func (q *Queue) groupOf(e *Entry) *group {
	gs := q.groups
	var digits [maxDigits]byte
	var key []byte
	var arrived int64
	if e.Message != nil {
		key, arrived = q.settings.GroupBy.key(e.Message, digits[:0]), e.Message.Time()
	}
	id := gs.idOf(key, e.Priority)
	if g := gs.byID[id]; g != nil {
		g.since = min(g.since, arrived)
		return g
	}
	if gs.byID == nil {
		gs.byID, gs.holders = map[uint64]*group{}, map[uint64]*group{}
	}
	g := groupPool.Get().(*group)
	// An earlier group of this key may have ended a moment ago.
	g.id, g.index, g.round, g.since = id, int32(len(gs.all)), gs.fences.closed, arrived
	g.keyLength = uint8(copy(g.key[:], key))
	gs.byID[id], gs.all = g, append(gs.all, g)
	return g
}

// idOf hashes a key. If two keys ever shared an id, each would still be served in order.
func (gs *groups) idOf(key []byte, priority uint8) uint64 {
	if len(key) == 0 {
		return uint64(priority)
	}
	return maphash.Bytes(gs.seed, key) | hasKey
}

// first is the group's next entry, or nil.
func (g *group) first() *Entry {
	if g.head.Len() == 0 {
		return nil
	}
	return g.head.At(0)
}

// depth is the number of its ready messages.
func (g *group) depth() int64 { return int64(g.head.Len()) + g.backlog.len() }

// review puts a group where its contents say, after any change to them. It recycles one that has nothing left.
func (q *Queue) review(g *group) {
	gs := q.groups
	if g.head.Len() == 0 && g.backlog != nil {
		q.unpack(g)
	}
	first := g.first()
	if first != nil && (g.holders == 0 || g.id&hasKey == 0) {
		gs.turns.join(g, first.Priority)
	} else {
		gs.turns.leave(g)
	}
	gs.reorder(g, first)
	gs.memory -= g.memory
	if first == nil && g.holders == 0 {
		gs.close(g)
		return
	}
	g.memory = int64(unsafe.Sizeof(*g)) + int64(unsafe.Sizeof(Entry{}))*int64(g.head.Cap()) + g.backlog.size()
	gs.memory += g.memory
}

func (gs *groups) close(g *group) {
	last := len(gs.all) - 1
	gs.all[g.index], gs.all[last].index = gs.all[last], g.index
	gs.all[last], gs.all = nil, gs.all[:last]
	delete(gs.byID, g.id)
	gs.fences.closed = max(gs.fences.closed, g.round)
	*g = group{}
	groupPool.Put(g)
}

// keyMemory is about what a group or a holder takes in the maps and lists that find it.
const keyMemory = 48

// footprint is the memory that grouping takes, messages aside.
func (gs *groups) footprint() int64 {
	if gs == nil {
		return 0
	}
	gs.mostKeys = max(gs.mostKeys, len(gs.all)+len(gs.holders))
	return int64(unsafe.Sizeof(*gs)) + gs.memory + keyMemory*int64(gs.mostKeys+gs.census.size())
}

// shrink makes the maps anew once they are mostly empty, since a map never gives memory back.
func (gs *groups) shrink() {
	const small = 256
	keys := len(gs.all) + len(gs.holders)
	if gs.mostKeys < small || keys > gs.mostKeys/16 {
		return
	}
	holders := gs.holders
	gs.byID, gs.holders, gs.all, gs.mostKeys = map[uint64]*group{}, map[uint64]*group{}, append([]*group(nil), gs.all...), keys
	for _, g := range gs.all {
		gs.byID[g.id] = g
	}
	maps.Copy(gs.holders, holders)
	for i := range gs.orders {
		gs.orders[i].slots = append([]heapSlot(nil), gs.orders[i].slots...)
	}
}

// groupFences keeps a delivery behind the record that ends the message before it in its group.
// Otherwise a crash could bring that message back after its successor has been seen.
type groupFences struct {
	// round counts the steps in which a holder has ended, and ended says that one has in this step.
	round uint64
	ended bool
	// closed is the last round of any group that has been recycled, and needed that of any in this step's deliveries.
	closed, needed uint64
	// tickets cover the last rounds.
	tickets [32]journal.Ticket
}

func (f *groupFences) written(ticket journal.Ticket) {
	if f.ended {
		f.tickets[f.round%uint64(len(f.tickets))] = ticket
		f.round++
	}
	f.ended, f.needed = false, 0
}

// GroupFence is what must be committed before this step's deliveries are seen, given the ticket of the step's own records.
func (q *Queue) GroupFence(own journal.Ticket) journal.Ticket {
	if q.groups == nil || q.groups.fences.needed == 0 {
		return 0
	}
	f := &q.groups.fences
	if f.needed == f.round {
		return own
	}
	kept := uint64(len(f.tickets))
	return f.tickets[max(f.needed, max(f.round, kept)-kept)%kept]
}
