package queue

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/warren-mq/warren/broker/journal"
)

// Reading ahead starts small and doubles, so that a look at each of many queues
// is cheap and draining one is fast.
const (
	minLoadBytes = 8 << 10
	maxLoadBytes = 1 << 20
)

// Load is a request to read stored messages. Read needs no access to the queue,
// so it can run while the queue goes on.
type Load struct {
	id       uint64
	priority uint8
	// Entries are those that want their message or, for a tail, those found.
	Entries []Entry
	tail    tail // count is 0 unless the tail is to be read
	budget  int64
	keep    bool
	// ids is nil unless the messages may hold ids.
	ids *IDLookup
	// grouped is nil if the entries are a lane's.
	grouped *groupLoad
}

// WantsLoad reports whether NextLoad would return anything.
func (q *Queue) WantsLoad() bool {
	if q.groups != nil {
		return q.wantsGroupLoad()
	}
	return q.starved(false) != nil
}

// starved returns a lane that needs reading. A getter counts as a waiting consumer.
func (q *Queue) starved(getter bool) *lane {
	hungry := getter || q.consumers.waiting() != nil
	first := true
	for _, l := range q.inTurn() {
		switch {
		case l.empty():
			continue
		case l.first() == nil:
			return l // to learn when its first message expires
		case first && hungry && l.head.At(0).Message == nil:
			return l
		case first && l.tail.count > 0 && q.consumers.all.Len() > 0 && l.head.At(0).Message != nil &&
			q.readyBytes-l.tail.bytes+int64(l.head.Len())*entryCost < min(q.readAhead, q.Allowance-q.resident):
			return l
		}
		first = false
	}
	return nil
}

// entryCost stands for what a message takes beside its body.
const entryCost = 128

// NextLoad says what should be read, or nil. Its result goes to Loaded.
func (q *Queue) NextLoad(getter bool) *Load {
	if q.groups != nil {
		return q.nextGroupLoad(getter)
	}
	l := q.starved(getter)
	if l == nil {
		return nil
	}
	load := q.newLoad()
	load.keep = l == q.front() && (getter || q.consumers.waiting() != nil)
	if !load.keep && q.Allowance <= q.resident {
		load.budget = 1 // With no room to keep any, only the first one's deadline is wanted.
	}
	return l.readFront(load)
}

func (q *Queue) newLoad() *Load {
	q.readAhead = min(max(2*q.readAhead, minLoadBytes), maxLoadBytes)
	return &Load{id: q.id, budget: min(q.readAhead, max(q.Allowance-q.resident, minLoadBytes)), ids: q.beginLoadLookup()}
}

// readFront makes a load read the front of the lane.
func (l *lane) readFront(load *Load) *Load {
	load.priority = l.priority
	if l.tail.count > 0 && (l.head.Len() == 0 || l.head.At(0).Message != nil || l.head.At(0).Seq >= l.tail.from) {
		load.tail = l.tail
		return load
	}
	for i, size := 0, int64(0); i < l.head.Len() && size < load.budget; i++ {
		e := l.head.At(i)
		size += int64(e.Size) + entryCost
		if e.Message == nil {
			load.Entries = append(load.Entries, *e)
		}
	}
	return load
}

// Mixed reports whether the load draws on both sources, in which case the log
// must be committed first, or the order could come out wrong. A census must wait likewise.
func (l *Load) Mixed() bool {
	return l.tail.logged && l.tail.spilled || l.grouped != nil && l.grouped.census != nil
}

// Read fetches the messages, and reports whether the first one was there.
// If not, it may be tried again when more is committed.
func (l *Load) Read(from Sources) (bool, error) {
	found, err := l.readMessages(from)
	if err != nil {
		return found, err
	}
	return found, l.readIDs(from)
}

func (l *Load) readMessages(from Sources) (bool, error) {
	if l.grouped != nil {
		return l.readGrouped(from)
	}
	if l.tail.count == 0 {
		err := Fetch(from, l.id, l.Entries)
		return l.Entries[0].found(), err
	}
	end := l.tail.last
	if l.Mixed() {
		var err error
		if end, err = l.mixedEnd(from); err != nil {
			return false, err
		}
	}
	for _, home := range l.tail.homes() {
		if err := l.readTail(from, home, end); err != nil {
			l.Discard()
			return false, err
		}
	}
	if l.Mixed() {
		slices.SortFunc(l.Entries, bySeq)
	}
	return len(l.Entries) > 0, nil
}

// readTail reads the first messages of the tail that one source has, as many as the budget
// covers and at least one. It stops before a message that is too large, which is then not read.
func (l *Load) readTail(from Sources, home Home, end uint64) error {
	var (
		spent int64
		// attempts has those of the messages that have any, by their numbers.
		attempts map[uint64]uint32
	)
	return from.of(home).Select(Lane(l.id, l.priority), l.tail.from, end, func(seq uint64, size int, note journal.Note) journal.Choice {
		cost := int64(size) + entryCost
		switch {
		// A tail that was restored has delayed messages in its range.
		case !l.tail.has(seq) || note.Due > 0:
			return journal.Skip
		case spent > 0 && spent+cost > l.budget:
			return journal.Stop
		}
		spent += cost
		if note.Attempts > 0 {
			if attempts == nil {
				attempts = map[uint64]uint32{}
			}
			attempts[seq] = note.Attempts
		}
		return journal.Take
	}, func(seq uint64, payload []byte) bool {
		e := Entry{Seq: seq, Priority: l.priority, flags: uint8(home)}
		e.decode(payload)
		if attempts != nil {
			e.setAttempts(attempts[seq])
		}
		if e.Message != nil {
			e.Size = uint32(len(e.Message.Body()))
		}
		l.Entries = append(l.Entries, e)
		return true
	})
}

// mixedEnd finds how far the budget reaches into a tail that is in both sources. It reads only their indexes.
func (l *Load) mixedEnd(from Sources) (uint64, error) {
	type priced struct {
		seq  uint64
		cost int64
	}
	var offers []priced
	end := l.tail.last
	for _, home := range l.tail.homes() {
		var spent int64
		err := from.of(home).Select(Lane(l.id, l.priority), l.tail.from, end, func(seq uint64, size int, note journal.Note) journal.Choice {
			if l.tail.has(seq) && note.Due == 0 {
				offers = append(offers, priced{seq, int64(size) + entryCost})
				spent += int64(size) + entryCost
			}
			if spent > l.budget {
				end = seq
				return journal.Stop
			}
			return journal.Skip
		}, func(uint64, []byte) bool { return true })
		if err != nil {
			return 0, err
		}
	}
	slices.SortFunc(offers, func(a, b priced) int { return cmp.Compare(a.seq, b.seq) })
	var spent int64
	for i, offer := range offers {
		spent += offer.cost
		if i > 0 && spent > l.budget {
			return offers[i-1].seq, nil
		}
	}
	return end, nil
}

// Discard drops what was read.
func (l *Load) Discard() {
	Release(l.Entries)
	l.Entries = nil
}

// Loaded takes in what was read. It fails if a message that the queue still
// needs was not there.
func (q *Queue) Loaded(load *Load) error {
	defer load.Discard()
	if load.grouped != nil {
		return q.groupsLoaded(load)
	}
	l := q.lane(load.priority)
	if load.tail.count == 0 {
		return q.fill(l, load)
	}
	if l.tail.count == 0 || l.tail.from != load.tail.from {
		return nil // purged meanwhile
	}
	if len(load.Entries) == 0 {
		return fmt.Errorf("%d messages from number %d on are not in storage", l.tail.count, l.tail.from)
	}
	sound := load.Entries[:0]
	for _, e := range load.Entries {
		if e.Seq <= l.horizon.inherited {
			e.flags |= redelivered
		}
		unexplained := l.tail.advance(&e)
		// The size of a damaged body is known only as what is left over at the end.
		q.readyBytes -= unexplained
		if e.Damaged() {
			q.setAsideReady(e)
			continue
		}
		q.adoptID(load, &e)
		q.adopt(&e, &e, load.keep)
		sound = append(sound, e)
	}
	l.head.merge(sound)
	load.Entries = nil
	if l.tail.count == 0 {
		q.readAhead = 0
	}
	return nil
}

func (q *Queue) fill(l *lane, load *Load) error {
	for i := range load.Entries {
		found := &load.Entries[i]
		at := l.head.search(found.Seq)
		switch {
		case at == l.head.Len() || l.head.At(at).Seq != found.Seq || l.head.At(at).Message != nil:
		case found.Message != nil:
			q.adoptID(load, found)
			q.adopt(l.head.At(at), found, load.keep)
		case found.Damaged():
			q.setAsideReady(l.head.remove(at))
			q.readmit(l, 1)
		case i == 0:
			return fmt.Errorf("message number %d is not in storage", found.Seq)
		}
	}
	return nil
}

// setAsideReady is SetAside for a ready message that is in no list.
func (q *Queue) setAsideReady(e Entry) {
	q.ready--
	q.readyBytes -= int64(e.Size)
	q.trouble().damaged = append(q.damaged(), e)
}

// adopt moves a message that was read to its entry, or only its deadline if it is not needed yet.
func (q *Queue) adopt(e, found *Entry, needed bool) {
	m := found.Message
	found.Message = nil
	e.deadline = q.deadline(m)
	if needed || q.fits(m) {
		q.hold(e, m)
	} else {
		m.Release()
	}
}
