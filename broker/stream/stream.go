// Package stream is the logic of one stream: a run of messages that reading does not
// remove, the readers that each have a place in it, named positions, and retention.
//
// Like package queue it has no locks, clock or goroutines. Its only I/O is in Load.Read, Trim.Read
// and Search, which the caller runs with no lock held.
//
// The messages are one lane of the log. A message's number there is its offset plus one.
package stream

import (
	"github.com/warren-mq/warren/broker/internal/ring"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/queue"
)

// Stream is not safe for concurrent use. After any change, call Advance.
type Stream struct {
	// Allowance is how much memory its messages may take.
	Allowance int64

	id  uint64
	key string // of its summary
	summary
	// first is the number of the oldest message, or next if there is none.
	first uint64
	count int64
	// weight is the size of the bodies, as the lane counts it.
	weight int64
	// unrecorded says that the summary has changed since it was last logged.
	unrecorded bool

	retention retention

	// recent holds the latest messages, up to next, for all the readers at the end to share.
	recent   messages
	resident int64
	grown    bool

	readers readers
	loading *Load
	// damaged holds the numbers of the messages that could not be read.
	damaged map[uint64]struct{}

	positions map[string]*position
	moved     []*position
	// positionMemory is what the positions take, with the deliveries that they wait for.
	positionMemory int64

	stamper stamper
	totals  queue.Totals
}

// held is a message in memory.
type held struct {
	seq     uint64
	message *message.Message
	// stamped says that it is the copy which carries its offset.
	stamped bool
}

type messages = ring.Ring[held]

var heldPool ring.Pool[held]

// heldSize is what a message takes in a ring that may be half empty.
const heldSize = 48

func (h *held) footprint() int64 { return h.message.Footprint() + heldSize }

// New returns an empty stream. The id is that of its queue.
func New(id uint64) *Stream {
	return &Stream{id: id, key: summaryKey(id), summary: summary{next: 1}, first: 1, retention: retention{Retention: Forever}}
}

// Lane is where a stream's messages are stored.
func Lane(id uint64) journal.LaneID { return queue.Lane(id, 0) }

// LastTime is the arrival time of the latest message, in Unix milliseconds. Search relies on no later one having an earlier time.
func (s *Stream) LastTime() int64 { return s.lastTime }

// Append adds a message. The caller must put it in the log, together with what Record then gives, before Advance.
func (s *Stream) Append(m *message.Message) journal.Placement {
	seq := s.next
	if s.count == 0 {
		s.retention.oldest = m.Time()
	}
	s.next++
	s.count++
	s.bytes += int64(len(m.Payload()))
	s.weight += int64(len(m.Body()))
	s.lastTime = max(s.lastTime, m.Time())
	s.totals.Published++
	s.unrecorded, s.grown = true, true
	if len(s.readers.all) > 0 {
		s.push(&s.recent, held{seq: seq, message: m.Retain()})
	}
	return journal.Placement{Lane: Lane(s.id), Seq: seq}
}

// maxCopiedOffset leaves room for more messages than there will ever be, and is exact in JSON.
const maxCopiedOffset = 1 << 52

// AdmitCopy reports whether a message, which has its offset in another broker's stream, is yet to be copied.
// If so, Append must follow. It gives the message that offset, unless this stream has passed it.
func (s *Stream) AdmitCopy(m *message.Message) bool {
	header, _ := m.Properties().Headers().Get(OffsetHeader)
	offset, known := header.Int()
	if !known || offset < 0 || offset > maxCopiedOffset {
		return true
	}
	if offset < s.copied {
		return false
	}
	s.copied = offset + 1
	s.SkipTo(uint64(offset) + 1)
	return true
}

// SkipTo has the next Append, which must follow, give its message a number, unless the stream has passed that.
func (s *Stream) SkipTo(seq uint64) {
	if seq <= s.next || seq > maxCopiedOffset+1 {
		return
	}
	s.forgetBefore(s.next) // The recent messages have no gaps.
	s.next = seq
	if s.count == 0 {
		s.first = seq
	}
}

func (s *Stream) push(to *messages, h held) {
	s.resident += h.footprint()
	to.PushBack(&heldPool, h)
}

// pop returns the first message with its reference.
func (s *Stream) pop(from *messages) *message.Message {
	h := from.PopFront()
	s.resident -= h.footprint()
	return h.message
}

// recentFrom is the number from which on every message is in memory.
func (s *Stream) recentFrom() uint64 { return s.next - uint64(s.recent.Len()) }

// forgetBefore lets go of the recent messages before a number, and of as many more as the allowance asks.
func (s *Stream) forgetBefore(seq uint64) {
	for s.recent.Len() > 0 && (s.recentFrom() < seq || s.resident > s.Allowance) {
		s.pop(&s.recent).Release()
	}
}

// Advance delivers all that the readers can take, and reports whether there was anything.
// The caller then has up to three things to do: Record, NextLoad and NextTrim.
func (s *Stream) Advance() (delivered bool) {
	before := s.totals.Delivered
	if s.grown {
		for _, r := range s.readers.all {
			s.wake(r)
		}
	}
	for i, r := range s.readers.woken {
		s.readers.woken[i], r.woken = nil, false
		s.serve(r)
	}
	s.readers.woken = s.readers.woken[:0]
	if s.grown {
		s.forgetBefore(s.readers.slowest(s.next))
		s.grown = false
	}
	return s.totals.Delivered > before
}

// Evict gives back the memory of all messages, for a stream that has fallen idle.
func (s *Stream) Evict() {
	s.forgetBefore(s.next)
	for _, r := range s.readers.all {
		s.dropAhead(r)
		s.wake(r)
	}
}

// AddCounts adds what the stream holds. All its messages are ready, whoever has read them.
func (s *Stream) AddCounts(c *queue.Counts) {
	c.Damaged = int64(len(s.damaged))
	c.Ready, c.ReadyBytes, c.Resident = s.count-c.Damaged, s.bytes, s.resident
}

// Totals returns the running totals.
func (s *Stream) Totals() queue.Totals { return s.totals }

// Footprint says what memory the stream takes.
func (s *Stream) Footprint() queue.Footprint {
	const streamSize, damagedSize = 768, 32
	state := streamSize + s.readers.memory + damagedSize*int64(len(s.damaged)) + s.positionMemory
	return queue.Footprint{Cache: s.resident, State: state}
}

// Destroy removes all that the stream has stored. It is then empty, and must not be changed.
func (s *Stream) Destroy(log *journal.Batch) {
	s.Evict()
	log.Drop(Lane(s.id))
	log.Unset(s.key)
	for _, p := range s.positions {
		log.Unset(p.key)
	}
	*s = Stream{summary: summary{next: s.next}, first: s.next, totals: s.totals}
}
