package queue

import (
	"container/list"
	"iter"
	"slices"
)

// Consumer takes messages from one queue.
type Consumer struct {
	Outlet   Outlet
	Priority int64
	Prefetch int // 0 is unlimited
	NoAck    bool

	member     *list.Element
	level      *level
	prev, next *Consumer // its neighbours while it can take a message
	unacked    int
	stalled    bool
	halted     bool
	stall      stall
	pending    Entries
}

// Unacked counts the deliveries that the consumer has yet to settle.
func (c *Consumer) Unacked() int { return c.unacked }

// Outlet is where a consumer's messages go.
type Outlet interface {
	// Reserve asks for room for one message. After refusing, the outlet must
	// see to it that Resume is called when there is room.
	Reserve(size int) bool
	// Deliver takes reserved messages. The entries and their messages are only
	// lent: a copy of an entry that awaits settlement is made with Entry.Out.
	Deliver(entries *Entries)
}

// Out returns the entry as it is kept until it is settled.
func (e *Entry) Out() Entry {
	out := *e
	out.flags |= redelivered
	if out.Home() != InMemory {
		out.Message = nil
	}
	return out
}

type consumers struct {
	all    list.List // of *Consumer, oldest first
	levels []*level  // highest priority first
	// With a single active consumer, active is the one, and it gets no more
	// while a successor of higher priority waits for it to finish.
	active   *Consumer
	yielding bool
	served   []*Consumer // those with something pending
}

// level is the consumers of one priority. Those that can take a message form a circle.
type level struct {
	priority int64
	members  int
	turn     *Consumer
}

// AddConsumer starts a consumer.
func (q *Queue) AddConsumer(c *Consumer) {
	cs := &q.consumers
	i := 0
	for i < len(cs.levels) && cs.levels[i].priority > c.Priority {
		i++
	}
	if i == len(cs.levels) || cs.levels[i].priority != c.Priority {
		cs.levels = slices.Insert(cs.levels, i, &level{priority: c.Priority})
	}
	c.level, c.member = cs.levels[i], cs.all.PushBack(c)
	c.level.members++
	q.chooseActive()
	q.refresh(c)
}

// RemoveConsumer stops a consumer, and reports whether it had been running.
// Its deliveries can still be settled.
func (q *Queue) RemoveConsumer(c *Consumer) bool {
	if c.member == nil {
		return false
	}
	cs := &q.consumers
	cs.all.Remove(c.member)
	c.member = nil
	q.refresh(c)
	c.level.members--
	if c.level.members == 0 {
		cs.levels = slices.DeleteFunc(cs.levels, func(l *level) bool { return l == c.level })
	}
	if cs.active == c {
		cs.active = nil
	}
	q.chooseActive()
	return true
}

// Consumers yields the running consumers, oldest first.
func (q *Queue) Consumers() iter.Seq[*Consumer] {
	return func(yield func(*Consumer) bool) {
		for e := q.consumers.all.Front(); e != nil; e = e.Next() {
			if !yield(e.Value.(*Consumer)) {
				return
			}
		}
	}
}

// Active reports whether a consumer is one that messages may go to.
func (q *Queue) Active(c *Consumer) bool {
	return c.member != nil && (!q.settings.SingleActiveConsumer || q.consumers.active == c)
}

// Resume undoes a refusal by the consumer's outlet.
func (q *Queue) Resume(c *Consumer) {
	c.stalled = false
	c.stall.moved = c.stall.moved || c.unacked == 0
	q.refresh(c)
}

// Halt gives a consumer no more messages, and leaves it its place until RemoveConsumer.
func (q *Queue) Halt(c *Consumer) {
	c.halted = true
	q.refresh(c)
}

func (q *Queue) credit(c *Consumer) {
	q.noteSettled(c)
	if c == nil {
		return
	}
	c.unacked--
	if q.consumers.yielding {
		q.chooseActive()
	}
	if c.next == nil {
		q.refresh(c)
	}
}

func (q *Queue) electConsumers() {
	if !q.settings.SingleActiveConsumer {
		q.consumers.active, q.consumers.yielding = nil, false
	}
	q.chooseActive()
	for c := range q.Consumers() {
		q.refresh(c)
	}
}

// chooseActive keeps the single active consumer right. Priority counts only on a quorum queue.
func (q *Queue) chooseActive() {
	cs := &q.consumers
	if !q.settings.SingleActiveConsumer {
		return
	}
	outranked := func(c *Consumer) bool { return q.settings.Type == Quorum && c.level != cs.levels[0] }
	if old := cs.active; old != nil {
		cs.yielding = outranked(old)
		if cs.yielding && old.unacked == 0 {
			cs.active = nil
		}
		q.refresh(old)
		if cs.active != nil {
			return
		}
	}
	cs.yielding = false
	for c := range q.Consumers() {
		if !outranked(c) {
			cs.active = c
			q.refresh(c)
			return
		}
	}
}

// refresh puts a consumer in its level's circle, last in turn, or takes it out.
func (q *Queue) refresh(c *Consumer) {
	able := q.Active(c) && !q.consumers.yielding && !c.stalled && !c.halted && (c.Prefetch == 0 || c.unacked < c.Prefetch)
	switch l := c.level; {
	case able == (c.next != nil):
	case able && l.turn == nil:
		l.turn, c.prev, c.next = c, c, c
	case able:
		c.prev, c.next = l.turn.prev, l.turn
		c.prev.next, c.next.prev = c, c
	default:
		if c.next == c {
			l.turn = nil
		} else if l.turn == c {
			l.turn = c.next
		}
		c.prev.next, c.next.prev = c.next, c.prev
		c.prev, c.next = nil, nil
	}
}

// waiting returns the consumer whose turn it is, or nil.
func (cs *consumers) waiting() *Consumer {
	for _, l := range cs.levels {
		if l.turn != nil {
			return l.turn
		}
	}
	return nil
}
