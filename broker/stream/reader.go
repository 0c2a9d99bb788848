package stream

import (
	"math"

	"github.com/warren-mq/warren/broker/internal/ring"
	"github.com/warren-mq/warren/broker/queue"
)

// Reader is one consumer of a stream.
type Reader struct {
	Outlet queue.Outlet
	// Prefetch is at least 1.
	Prefetch int
	Filter   Filter
	// Name, unless it is empty, is that of the position which the reader keeps.
	Name string

	// next is the first message that it has neither been sent nor has ahead. It is 0 while another reader has its name.
	next uint64
	// resume follows the last message that it was sent.
	resume uint64
	// ahead holds messages that have been read for it alone.
	ahead      messages
	aheadBytes int64
	unacked    int
	watch      queue.Watch
	// position is nil unless its acknowledgements count for one.
	position *position

	// index is its place among all the readers, plus one, or 0 once it is removed.
	index                          int
	stalled, halted, woken, queued bool
}

type readers struct {
	all    []*Reader
	memory int64
	// woken may be able to take a message, and behind wait for their turn to have some read.
	woken  []*Reader
	behind ring.Ring[*Reader]
	// pending is room for one reader's deliveries.
	pending queue.Entries
}

var (
	readerPool ring.Pool[*Reader]
	entryPool  ring.Pool[queue.Entry]
)

// slowest is the lowest number that a reader has yet to reach, or else end.
func (rs *readers) slowest(end uint64) uint64 {
	for _, r := range rs.all {
		if r.running() {
			end = min(end, r.next)
		}
	}
	return end
}

func (r *Reader) memory() int64 { return 256 + r.Filter.memory() }

func (r *Reader) running() bool { return r.index > 0 && r.next > 0 && !r.halted }

func (r *Reader) able() bool { return r.running() && !r.stalled && r.unacked < r.Prefetch }

// Position is where a reader goes on under the next leader. It is 0 while another reader has its name.
func (r *Reader) Position() uint64 { return r.resume }

// AddReader starts a reader at a number, which is brought within the stream's ends. One with a
// name starts at that name's position, if it has one, and not before the earlier readers of that name have left.
func (s *Stream) AddReader(r *Reader, seq uint64) {
	s.enlist(r)
	if r.Name == "" {
		s.startAt(r, s.clamp(seq))
		return
	}
	p := s.positions[r.Name]
	if p == nil {
		p = s.addPosition(r.Name)
		p.seq = s.clamp(seq)
	}
	p.readers = append(p.readers, r)
	if len(p.readers) == 1 {
		s.takeOver(p)
	}
}

// ResumeReader starts a reader again from its Position under an earlier leader, with that many deliveries to settle.
func (s *Stream) ResumeReader(r *Reader, position uint64, unacked int) {
	r.unacked = unacked
	p := s.positions[r.Name]
	if position == 0 || p == nil || len(p.readers) > 0 {
		s.AddReader(r, position)
		return
	}
	s.enlist(r)
	p.readers = append(p.readers, r)
	s.assign(p, r)
	s.startAt(r, s.clamp(position))
}

func (s *Stream) clamp(seq uint64) uint64 { return min(max(seq, s.first), s.next) }

func (s *Stream) enlist(r *Reader) {
	s.readers.all = append(s.readers.all, r)
	r.index = len(s.readers.all)
	s.readers.memory += r.memory()
}

func (s *Stream) startAt(r *Reader, seq uint64) {
	r.next, r.resume = seq, seq
	s.wake(r)
}

// RemoveReader stops a reader. Its deliveries can still be settled.
func (s *Stream) RemoveReader(r *Reader) {
	if r.index == 0 {
		return
	}
	all := s.readers.all
	last := len(all) - 1
	all[r.index-1], all[last].index = all[last], r.index
	all[last], r.index = nil, 0
	s.readers.all = all[:last]
	s.readers.memory -= r.memory()
	s.dropAhead(r)
	if last == 0 {
		s.forgetBefore(math.MaxUint64)
	}
	if r.Name != "" {
		s.leave(s.positions[r.Name], r)
	}
}

// Resume undoes a refusal by the reader's outlet.
func (s *Stream) Resume(r *Reader) {
	r.stalled = false
	s.wake(r)
}

// Halt gives a reader no more messages, and leaves it its name until RemoveReader.
func (r *Reader) Halt() { r.halted = true }

// Active reports whether messages may go to the reader.
func (r *Reader) Active() bool { return r.index > 0 && r.next > 0 }

// Unacked is the number of deliveries that the reader has yet to settle.
func (r *Reader) Unacked() int { return r.unacked }

// StuckFor is how many milliseconds the reader has been stuck, or 0.
func (r *Reader) StuckFor(now int64) int64 { return r.watch.StuckFor(now, r.unacked > 0) }

// Stuck sums up the readers that hold messages and settle none.
func (s *Stream) Stuck(now int64) (stuck queue.Stuck) {
	for _, r := range s.readers.all {
		if pause := r.StuckFor(now); pause > 0 {
			stuck.Consumers++
			stuck.Unacked += int64(r.unacked)
			stuck.Longest = max(stuck.Longest, pause)
		}
	}
	return stuck
}

// Settle returns the credit of one delivery. Nothing is ever sent again, whatever the outcome.
func (s *Stream) Settle(r *Reader, seq uint64, outcome queue.Outcome) {
	r.unacked--
	r.watch.Settled()
	if outcome == queue.Acknowledged {
		s.totals.Acknowledged++
	}
	if r.position != nil {
		s.settlePosition(r.position, seq, outcome)
	}
	s.wake(r)
}

func (s *Stream) wake(r *Reader) {
	if !r.woken {
		r.woken = true
		s.readers.woken = append(s.readers.woken, r)
	}
}

// serve sends a reader what it can take of the messages in memory, and has more read if it needs them.
func (s *Stream) serve(r *Reader) {
	if !r.running() {
		return
	}
	pending := &s.readers.pending
	for r.ahead.Len() > 0 && s.offer(r, r.ahead.At(0)) {
		r.aheadBytes -= r.ahead.At(0).footprint()
		s.pop(&r.ahead)
	}
	own := pending.Len()
	if r.ahead.Len() == 0 {
		s.offerRecent(r)
	}
	if pending.Len() > 0 {
		r.Outlet.Deliver(pending)
		for i := range own {
			pending.At(i).Message.Release()
		}
		pending.Truncate(0)
	}
	if s.resident > s.Allowance {
		s.dropAhead(r)
	}
	if r.position != nil {
		s.noteMoved(r.position)
	}
	if !r.queued && s.needsLoad(r) {
		r.queued = true
		s.readers.behind.PushBack(&readerPool, r)
	}
}

func (s *Stream) offerRecent(r *Reader) {
	from := s.recentFrom()
	for ; r.next >= from && r.next < s.next && r.able(); r.next++ {
		h := s.recent.At(int(r.next - from))
		if !r.Filter.Matches(h.message.Properties()) {
			continue
		}
		if !h.stamped {
			s.stamp(h)
		}
		if !s.offer(r, h) {
			return
		}
	}
}

// stamp replaces a recent message with the one copy that all the readers get.
func (s *Stream) stamp(h *held) {
	original := h.message
	h.message, h.stamped = s.stamper.stamp(h.seq, original.Time(), original.Envelope(), original.Body()), true
	h.message.Ticket = original.Ticket
	s.resident += h.message.Footprint() - original.Footprint()
	original.Release()
}

// offer adds a message to the reader's deliveries, if it can take one.
func (s *Stream) offer(r *Reader, h *held) bool {
	if !r.able() {
		return false
	}
	if !r.Outlet.Reserve(len(h.message.Payload())) {
		r.stalled = true
		return false
	}
	e := queue.Entry{Seq: h.seq, Message: h.message, Size: uint32(len(h.message.Body()))}
	e.SetFlags(uint8(queue.InLog))
	s.readers.pending.PushBack(&entryPool, e)
	r.unacked++
	r.resume = h.seq + 1
	s.totals.Delivered++
	s.Hold(r, h.seq)
	return true
}

// dropAhead lets go of what was read for a reader, which can be read again.
func (s *Stream) dropAhead(r *Reader) {
	r.next, r.aheadBytes = r.unsent(), 0
	for r.ahead.Len() > 0 {
		s.pop(&r.ahead).Release()
	}
}

// unsent is the first message that the reader has been neither sent nor spared by its filter.
func (r *Reader) unsent() uint64 {
	if r.ahead.Len() > 0 {
		return r.ahead.At(0).seq
	}
	return r.next
}
