package queue

import (
	"slices"

	"github.com/warren-mq/warren/broker/journal"
)

// Census finds the groups of the messages that were out, or waited for a retry, when the queue got its groups
// or its leader. Any of them could hold any group, so nothing is delivered until each is known or has come back.
type Census struct {
	// unread are holders whose keys have yet to be read.
	unread []Entry
	// awaited says that the deliveries have yet to be listed.
	awaited bool
	// gone has the messages that have stopped being holders, while a list or a read may still name them.
	gone map[uint64]struct{}
	// read is how far each list of retries has been read, and searched says that all have been to their ends.
	read     map[*delayList]journal.DueKey
	searched bool
}

// censusLoad is what a Load for a census has besides its entries.
type censusLoad struct {
	of *Census
	// taken is how many of the unread the load deals with.
	taken int
	// list is nil unless the entries are to be found among the notes of its retries.
	list      *delayList
	lane      journal.LaneID
	home      Home
	from, end journal.DueKey
}

func (c *Census) size() int {
	if c == nil {
		return 0
	}
	return len(c.unread) + len(c.gone)
}

// watch makes the census note the messages that stop being holders.
func (c *Census) watch() {
	if c.gone == nil {
		c.gone = map[uint64]struct{}{}
	}
}

func (c *Census) noteGone(seq uint64) {
	if c != nil && c.gone != nil {
		c.gone[seq] = struct{}{}
	}
}

// add takes a holder. Its message is only looked at while it is not gone, and so is still the queue's.
func (c *Census) add(e Entry) {
	c.watch()
	c.unread = append(c.unread, e.Out())
}

// AwaitsDeliveries returns the queue's census if that needs to be told which messages are out, and otherwise nil.
func (q *Queue) AwaitsDeliveries() *Census {
	if q.groups == nil || q.groups.census == nil || !q.groups.census.awaited {
		return nil
	}
	return q.groups.census
}

// ListDeliveries gives a census the entries that were out at some time after AwaitsDeliveries returned it.
// If one is left out, the queue delivers nothing until that one is settled.
func (q *Queue) ListDeliveries(c *Census, out []Entry) {
	if q.AwaitsDeliveries() != c {
		return
	}
	c.awaited = false
	for _, e := range out {
		e.deadline = unknownDeadline
		c.add(e)
	}
}

// beginCensus returns the census of a grouped queue that is taking over messages from an earlier leader.
func (gs *groups) beginCensus() *Census {
	if gs.census == nil {
		gs.census = new(Census)
	}
	return gs.census
}

// censusDone ends the census if every holder is known, and reports whether it has ended.
func (q *Queue) censusDone() bool {
	gs := q.groups
	if gs.census != nil && int64(len(gs.holders)) >= q.unacked+q.delayed.count {
		gs.census = nil
	}
	return gs.census == nil
}

// wantsCensus reports whether the census has something to read. It may take more memory than
// sorting does, since the last leader had room for these groups.
func (q *Queue) wantsCensus() bool {
	gs := q.groups
	return !q.censusDone() && (len(gs.census.unread) > 0 || !gs.census.searched) && gs.memory/4 < q.groupAllowance()
}

// isUnknown reports whether an entry is a holder whose group has yet to be found.
func (gs *groups) isUnknown(e *Entry) bool {
	_, gone := gs.census.gone[e.Seq]
	return !gone && gs.holders[e.Seq] == nil
}

func (q *Queue) nextCensusLoad() *Load {
	gs, c := q.groups, q.groups.census
	c.watch()
	load := &Load{id: q.id, grouped: &groupLoad{of: gs, census: &censusLoad{of: c}}}
	if len(c.unread) == 0 {
		q.listNearRetries()
	}
	if len(c.unread) == 0 {
		c.searched = !c.chooseRetries(q.delayed.lists, load.grouped.census)
		return load
	}
	taken := &load.grouped.census.taken
	for size := 0; *taken < min(len(c.unread), groupWorkAtOnce) && size < maxLoadBytes; *taken++ {
		e := c.unread[*taken]
		switch {
		case !gs.isUnknown(&e):
		case e.Message != nil:
			q.foundHolder(&e)
		default:
			load.Entries = append(load.Entries, e)
			size += int(e.Size) + entryCost
		}
	}
	slices.SortStableFunc(load.Entries, byPlace)
	return load
}

func (q *Queue) listNearRetries() {
	for _, l := range q.delayed.lists {
		for i := range l.near {
			if q.groups.isUnknown(&l.near[i]) {
				q.groups.census.add(l.near[i])
			}
		}
	}
}

// chooseRetries has a load read the next of the retries that are only in storage, and reports whether there are any.
func (c *Census) chooseRetries(lists []*delayList, load *censusLoad) bool {
	for _, l := range lists {
		from := c.read[l]
		if from.Before(l.boundary) {
			from = l.boundary
		}
		if l.far > 0 && from != never {
			load.list, load.lane, load.home, load.from = l, l.lane, l.home, from
			return true
		}
	}
	return false
}

// readRetries finds the entries of a census load in the notes of a list of retries.
func (l *Load) readRetries(from Sources) error {
	c := l.grouped.census
	if c.list == nil {
		return nil
	}
	size := 0
	c.end = never
	err := from.of(c.home).Delayed(c.lane, c.from, func(seq uint64, note journal.Note) bool {
		e := delayedEntry(c.lane, c.home, seq, note)
		if size >= maxLoadBytes {
			c.end = e.dueKey()
			return false
		}
		l.Entries = append(l.Entries, e)
		size += int(e.Size) + entryCost
		return true
	})
	slices.SortFunc(l.Entries, bySeq)
	return err
}

func (q *Queue) censusLoaded(load *Load) {
	c, read := q.groups.census, load.grouped.census
	if c != read.of {
		return
	}
	for i := range load.Entries {
		if e := &load.Entries[i]; q.groups.isUnknown(e) {
			q.foundHolder(e)
		}
	}
	c.unread = c.unread[read.taken:]
	if read.list != nil {
		if c.read == nil {
			c.read = map[*delayList]journal.DueKey{}
		}
		c.read[read.list] = read.end
	}
	if len(c.unread) == 0 && !c.awaited {
		c.unread, c.gone = nil, nil
	}
}

// foundHolder makes an entry a holder of its group. A retry has its due time as its deadline.
func (q *Queue) foundHolder(e *Entry) {
	g := q.groupOf(e)
	q.holdGroup(g, e, q.groups.now)
	if e.deadline != unknownDeadline {
		g.state = GroupRetrying
	}
}
