package session

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/queue"
)

// LargeMessage is the size above which a message is charged to its virtual host until it has been sent.
// A session's window takes one message of any size, so many slow consumers could otherwise exhaust memory.
const LargeMessage = 128 << 10

// isLarge applies LargeMessage, or less when there are so many sessions that their windows are small.
func (h *Host) isLarge(size int64) bool {
	return size > 2*minWindow && size > min(2*h.window.Load(), LargeMessage)
}

// ScarcePrefetch is the most unacknowledged deliveries that a channel is sent while its virtual host is low on memory.
const ScarcePrefetch = 32

// outlet is a core.Sink that delivers to a session. For a getter, or a consumer that has been cancelled, only core is set.
type outlet struct {
	channel  *hostedChannel
	consumer *Consumer
	core     *core.Consumer
	// resumed says that an earlier leader started it, and halted that its channel was closing by then.
	resumed bool
	halted  atomic.Bool
	// reserved is the room that Reserve has set aside. The queue's lock guards it.
	reserved Cost
	// spare is what Reserve has taken of the window beyond that, and Deliver gives back.
	spare int64
	room  largeRoom
	// removed is guarded by the session's mu.
	removed bool
}

func (ch *hostedChannel) newOutlet(c *Consumer) *outlet {
	c.outlet = &outlet{channel: ch, consumer: c}
	return c.outlet
}

func (o *outlet) Started(started *core.Consumer) {
	ch, s := o.channel, o.channel.session
	s.mu.Lock()
	if ch.outlets == nil {
		ch.outlets = map[uint32]*outlet{}
	}
	o.core, ch.outlets[o.consumer.id] = started, o
	if o.consumer.Spec.Queue == control.ReplyQueue {
		ch.replies = o
	}
	s.memory.charge(consumerMemory)
	s.mu.Unlock()
	if !o.resumed {
		s.progress.add(s.progress.number, Result{place: place{started.Queue().ID(), s.host.nextRank(), started.Position()}})
		s.reply(started.Fence(), true)
	}
}

// remove needs the session's lock.
func (o *outlet) remove() {
	ch := o.channel
	o.removed = true
	ch.session.memory.charge(-consumerMemory)
	delete(ch.outlets, o.consumer.id)
	if ch.replies == o {
		ch.replies = nil
	}
}

func (o *outlet) Cancelled() {
	ch, s := o.channel, o.channel.session
	defer s.events.send(false)
	s.mu.Lock()
	defer s.mu.Unlock()
	if o.removed {
		return
	}
	o.remove()
	if n := (notice{kind: cancelled, channel: ch.id, id: uint64(o.consumer.id)}); ch.deleting {
		ch.cancelled = append(ch.cancelled, n)
	} else {
		s.emitLocked(event{notice: &n})
	}
}

func (s *hosted) hasRoom() bool { return s.unsent.Load() < s.host.window.Load() }

// limit bounds the unacknowledged deliveries of all the channel's consumers, unless it is 0.
func (ch *hostedChannel) limit() int64 {
	shared := ch.sharedPrefetch.Load()
	if ch.session.core.Account().Alarm().Has(budget.LowOnMemory) && (shared == 0 || shared > ScarcePrefetch) {
		return ScarcePrefetch
	}
	return shared
}

func (ch *hostedChannel) hasRoom() bool {
	limit := ch.limit()
	return limit == 0 || ch.inFlight.Load() < limit
}

func (ch *hostedChannel) takeRoom() bool {
	if !ch.hasRoom() {
		return false
	}
	ch.inFlight.Add(1)
	return true
}

func (o *outlet) Reserve(size int) bool {
	ch, s := o.channel, o.channel.session
	const framing = 64
	cost := int64(size + framing)
	if o.halted.Load() || o.spare < cost && !s.hasRoom() && s.stall(&s.stalled, o, s.hasRoom) {
		return false
	}
	var large int64
	if s.host.isLarge(int64(size)) {
		large = int64(size)
		if !o.room.take(s, large, o.core.Resume) {
			return false
		}
	}
	switch {
	case o.consumer.Spec.NoAck:
	case ch.limit() == 0:
		ch.inFlight.Add(1)
	case s.stall(&ch.stalled, o, ch.takeRoom):
		if large != 0 {
			s.account.Charge(budget.Sending, -large)
		}
		s.resumeAfterShortage()
		return false
	}
	o.reserved.Add(Cost{cost, large})
	o.spare -= cost
	if o.spare < 0 {
		// A run of deliveries takes the window in ever larger steps, which saves most of them an atomic write.
		ahead := min(o.reserved.Bytes, minWindow)
		s.unsent.Add(ahead - o.spare)
		o.spare = ahead
	}
	return true
}

func (o *outlet) Deliver(entries *queue.Entries, fence journal.Ticket) {
	ch, s := o.channel, o.channel.session
	d := ch.newDeliveries(o.consumer, o.consumer.Spec.NoAck)
	for i := range entries.Len() {
		e := entries.At(i)
		d.Items = append(d.Items, Item{*e, o.core.Properties(e)})
	}
	d.Cost, o.reserved = o.reserved, Cost{}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free(Cost{Bytes: o.spare})
	o.spare = 0
	if large := d.Cost.Large; large != 0 {
		// From here on the session gives the room back, however it ends.
		s.large.Add(large)
		s.chargeLarge(large)
		s.account.Charge(budget.Sending, -large)
	}
	s.emitLocked(event{fence: fence, deliveries: d, to: ch})
}

func (o *outlet) Send(alone bool) { o.channel.session.events.send(alone) }

// stall adds a consumer to a waiting list unless there is room, which it checks under the lock that resume takes.
func (s *hosted) stall(waiting *[]*outlet, o *outlet, hasRoom func() bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if hasRoom() {
		return false
	}
	if len(*waiting) == cap(*waiting) {
		// Consumers can come and go for as long as there is no room.
		left := slices.DeleteFunc(*waiting, func(o *outlet) bool { return o.removed })
		*waiting = slices.Grow(left, len(left))
	}
	*waiting = append(*waiting, o)
	return true
}

// resume wakes waiting consumers in turn, for as long as there is room.
func (s *hosted) resume(waiting *[]*outlet, hasRoom func() bool) {
	for {
		s.mu.Lock()
		if len(*waiting) == 0 || !hasRoom() {
			s.resuming = s.resuming && waiting != &s.stalled
			s.mu.Unlock()
			return
		}
		o := (*waiting)[0]
		(*waiting)[0] = nil
		if len(*waiting) == 1 {
			*waiting = (*waiting)[:0]
		} else {
			*waiting = (*waiting)[1:]
		}
		s.mu.Unlock()
		o.core.Resume()
	}
}

func (s *hosted) sent(cost Cost) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.remote() {
		s.chargeLarge(-cost.Large)
	}
	s.free(cost)
}

// free makes room in the locked session's window.
func (s *hosted) free(cost Cost) {
	s.unsent.Add(-cost.Bytes)
	if cost.Large != 0 {
		s.large.Add(-cost.Large)
	}
	if len(s.stalled) > 0 && !s.resuming && s.hasRoom() {
		s.resuming = true
		go s.resume(&s.stalled, s.hasRoom)
	}
}

// resumeAfterShortage sees to it that consumers which ScarcePrefetch has stopped go on when memory is back.
func (s *hosted) resumeAfterShortage() {
	alarm := s.core.Account().Alarm()
	if !alarm.Has(budget.LowOnMemory) || s.awaitingMemory.Swap(true) {
		return
	}
	go func() {
		select {
		case <-alarm.Over:
		case <-s.gone:
			return
		}
		s.awaitingMemory.Store(false)
		s.act(func() {
			for _, ch := range s.channels {
				s.resume(&ch.stalled, ch.hasRoom)
			}
			s.resumeAfterShortage()
		})
	}()
}

// largeRoom is room for a large message that has been taken ahead of it.
type largeRoom struct {
	kept    atomic.Int64
	waiting atomic.Bool
}

// take charges the account for a large message. If there is no room it waits in the
// background, keeps the room for a moment, and calls granted unless that is nil.
func (r *largeRoom) take(s *hosted, size int64, granted func()) bool {
	if kept := r.kept.Swap(0); kept != 0 {
		s.account.Charge(budget.Sending, -kept+size)
		return true
	}
	if s.account.Take(budget.Sending, size) {
		return true
	}
	if !r.waiting.Swap(true) {
		go r.await(s, size, granted)
	}
	return false
}

func (r *largeRoom) await(s *hosted, size int64, granted func()) {
	if !s.account.Wait(budget.Sending, size, s.gone, func() { s.host.crowd(s.core.Account()) }) {
		return
	}
	r.kept.Add(size)
	r.waiting.Store(false)
	if granted != nil {
		granted()
	}
	// Another consumer may have taken the message meanwhile.
	time.AfterFunc(time.Second, func() { s.account.Charge(budget.Sending, -r.kept.Swap(0)) })
}
