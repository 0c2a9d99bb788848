package queue

import (
	"errors"
	"fmt"
	"slices"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/message"
)

// Reading ahead starts small and doubles, so that a look at each of many queues
// is cheap and draining one is fast.
const (
	minLoadBytes = 8 << 10
	maxLoadBytes = 1 << 20
)

// Sources are where stored messages are read from.
type Sources struct {
	Log, Scratch journal.Reader
}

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
}

// WantsLoad reports whether NextLoad would return anything.
func (q *Queue) WantsLoad() bool { return q.starved(false) != nil }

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
	l := q.starved(getter)
	if l == nil {
		return nil
	}
	q.readAhead = min(max(2*q.readAhead, minLoadBytes), maxLoadBytes)
	load := &Load{
		id: q.id, priority: l.priority,
		budget: min(q.readAhead, max(q.Allowance-q.resident, minLoadBytes)),
		keep:   l == q.front() && (getter || q.consumers.waiting() != nil),
	}
	if l.tail.count > 0 && (l.head.Len() == 0 || l.head.At(0).Message != nil || l.head.At(0).Seq >= l.tail.from) {
		load.tail = l.tail
		return load
	}
	for i, size := 0, int64(0); i < l.head.Len() && size < load.budget; i++ {
		e := l.head.At(i)
		if size += int64(e.Size) + entryCost; e.Message == nil {
			load.Entries = append(load.Entries, *e)
		}
	}
	return load
}

// Mixed reports whether the load draws on both sources, in which case the log
// must be committed first, or the order could come out wrong.
func (l *Load) Mixed() bool { return l.tail.logged && l.tail.spilled }

// Read fetches the messages, and reports whether the first one was there.
// If not, it may be tried again when more is committed.
func (l *Load) Read(from Sources) (bool, error) {
	if l.tail.count == 0 {
		err := Fetch(from, l.id, l.Entries)
		return l.Entries[0].Message != nil, err
	}
	end := l.tail.last
	for _, home := range []Home{InLog, InScratch} {
		if home == InLog && !l.tail.logged || home == InScratch && !l.tail.spilled {
			continue
		}
		left := l.budget
		err := read(from, home, Lane(l.id, l.priority), l.tail.from, end, l.tail.has, func(seq uint64, m *message.Message) bool {
			l.Entries = append(l.Entries, Entry{Seq: seq, Message: m, Size: uint32(len(m.Body())), Priority: l.priority, flags: uint8(home)})
			if left -= m.Footprint(); left <= 0 {
				end = seq
			}
			return left > 0
		})
		if err != nil {
			l.Discard()
			return false, err
		}
	}
	if l.Mixed() {
		// Past where either source stopped, there could be gaps.
		slices.SortFunc(l.Entries, bySeq)
		whole, _ := slices.BinarySearchFunc(l.Entries, Entry{Seq: end + 1}, bySeq)
		Release(l.Entries[whole:])
		l.Entries = l.Entries[:whole]
	}
	return len(l.Entries) > 0, nil
}

// Discard drops what was read.
func (l *Load) Discard() {
	Release(l.Entries)
	l.Entries = nil
}

// Release drops the messages that Fetch, Peek or a Load put in entries.
func Release(entries []Entry) {
	for i := range entries {
		if m := entries[i].Message; m != nil {
			m.Release()
		}
	}
}

// Fetch fills in the messages that a queue's entries lack, reading neighbours together.
// An entry whose message is not stored is left as it is.
func Fetch(from Sources, id uint64, entries []Entry) error {
	const maxGap = 4
	for len(entries) > 0 {
		first, n := &entries[0], 1
		if first.Message != nil {
			entries = entries[1:]
			continue
		}
		for ; n < len(entries); n++ {
			e := &entries[n]
			if e.Message != nil || e.Home() != first.Home() || e.Priority != first.Priority || e.Seq-entries[n-1].Seq > maxGap {
				break
			}
		}
		run := entries[:n]
		err := read(from, first.Home(), Lane(id, first.Priority), first.Seq, run[n-1].Seq, func(seq uint64) bool {
			for run[0].Seq < seq {
				run = run[1:]
			}
			return run[0].Seq == seq
		}, func(_ uint64, m *message.Message) bool {
			run[0].Message = m
			return true
		})
		if err != nil {
			return err
		}
		entries = entries[n:]
	}
	return nil
}

func read(from Sources, home Home, stream journal.LaneID, first, last uint64,
	want func(seq uint64) bool, take func(seq uint64, m *message.Message) bool,
) error {
	source := from.Log
	if home == InScratch {
		source = from.Scratch
	}
	var malformed error
	err := source.Read(stream, first, last, func(seq uint64, payload []byte) bool {
		if !want(seq) {
			return true
		}
		var m *message.Message
		m, malformed = message.Decode(payload)
		return malformed == nil && take(seq, m)
	})
	return errors.Join(err, malformed)
}

// Loaded takes in what was read. It fails if a message that the queue still
// needs was not there.
func (q *Queue) Loaded(load *Load) error {
	defer load.Discard()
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
	for i := range load.Entries {
		e := &load.Entries[i]
		if e.Seq <= q.suspect {
			e.flags |= redelivered
		}
		l.tail.advance(e)
		q.adopt(e, e, load.keep)
	}
	l.head.merge(load.Entries)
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
		if at == l.head.Len() || l.head.At(at).Seq != found.Seq || l.head.At(at).Message != nil {
			continue
		}
		if found.Message != nil {
			q.adopt(l.head.At(at), found, load.keep)
		} else if i == 0 {
			return fmt.Errorf("message number %d is not in storage", found.Seq)
		}
	}
	return nil
}

// adopt moves a message that was read to its entry, or only its deadline if it is not needed yet.
func (q *Queue) adopt(e, found *Entry, needed bool) {
	m := found.Message
	found.Message = nil
	e.deadline = q.deadline(m)
	if needed || q.resident+m.Footprint() <= q.Allowance {
		q.hold(e, m)
	} else {
		m.Release()
	}
}

// Peek returns requests that read about the first limit ready messages, by priority and then in order, and takes none.
func (q *Queue) Peek(limit int, budget int64) []*Load {
	var loads []*Load
	for _, l := range q.lanes {
		head := &Load{id: q.id}
		for i := 0; i < l.wholeHead().Len() && limit > 0 && budget > 0; i++ {
			e := *l.head.At(i)
			if e.Message != nil {
				e.Message.Retain()
			}
			head.Entries = append(head.Entries, e)
			limit, budget = limit-1, budget-int64(e.Size)
		}
		if len(head.Entries) > 0 {
			loads = append(loads, head)
		}
		if l.tail.count > 0 && limit > 0 && budget > 0 {
			loads = append(loads, &Load{id: q.id, priority: l.priority, tail: l.tail, budget: budget})
			limit, budget = limit-int(min(l.tail.count, int64(limit))), budget-l.tail.bytes
		}
	}
	return loads
}
