package stream

import (
	"encoding/binary"
	"fmt"
	"math"
	"sync"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/wire"
)

// How many bytes one Load reads beyond its first message, with memory to spare and without.
const (
	loadBytes       = 512 << 10
	scarceLoadBytes = 64 << 10
	// messageCost is what each message counts for besides its size.
	messageCost = 128
)

// Load is a read for a reader that is behind the messages in memory.
type Load struct {
	reader *Reader
	lane   journal.LaneID
	filter Filter
	// The range is from <= seq < to, and the read has reached that far into it.
	from, to, reached uint64
	bytes             int
	count             int
	// found has a nil message for one that is damaged.
	found   []held
	stamper stamper
}

var loadPool = sync.Pool{New: func() any { return new(Load) }}

func (s *Stream) hasRoom() bool { return s.resident+2*loadBytes <= s.Allowance }

func (s *Stream) needsLoad(r *Reader) bool {
	if !r.running() || r.next >= s.recentFrom() || s.loading != nil && s.loading.reader == r {
		return false
	}
	return r.ahead.Len() == 0 && r.able() || r.aheadBytes < loadBytes && s.hasRoom()
}

// WantsLoad reports whether NextLoad may have something to read.
func (s *Stream) WantsLoad() bool { return s.loading == nil && s.readers.behind.Len() > 0 }

// NextLoad returns the read whose turn it is, or nil. There is one at a time, and Loaded must follow it.
// Either way Advance must follow too, since retention may have moved a reader on.
func (s *Stream) NextLoad() *Load {
	for s.WantsLoad() {
		r := s.readers.behind.PopFront()
		r.queued = false
		if r.running() && r.next < s.first {
			r.next = s.first // Retention has overtaken it.
			s.wake(r)
		}
		if !s.needsLoad(r) {
			continue
		}
		l := newLoad(s.id, r.next, s.recentFrom())
		l.reader, l.filter = r, r.Filter
		if !s.hasRoom() {
			l.bytes, l.count = scarceLoadBytes, r.Prefetch-r.unacked
		}
		s.loading = l
		return l
	}
	return nil
}

func newLoad(id, from, to uint64) *Load {
	l := loadPool.Get().(*Load)
	l.lane, l.from, l.to, l.reached, l.bytes, l.count = Lane(id), from, to, from, loadBytes, math.MaxInt
	return l
}

// Read reads as much of the range as is committed and fits, and reports whether there was anything.
// If all of the range is known to be committed, what is not there has gone and is passed over.
func (l *Load) Read(source journal.Reader, committed bool) (found bool, err error) {
	left := l.bytes
	choose := func(_ uint64, size int, _ journal.Note) journal.Choice {
		if left < l.bytes && size > left {
			return journal.Stop
		}
		left -= size + messageCost
		return journal.Take
	}
	err = source.Select(l.lane, l.from, l.to-1, choose, func(seq uint64, payload []byte) bool {
		l.reached = seq + 1
		l.add(seq, payload)
		return len(l.found) < l.count
	})
	found = l.reached > l.from
	if !found && committed && err == nil {
		l.reached = l.to
	}
	return found, err
}

func (l *Load) add(seq uint64, payload []byte) {
	var stored message.Message
	switch err := stored.View(payload); {
	case err != nil:
		l.found = append(l.found, held{seq: seq})
	case l.filter.Matches(stored.Properties()):
		l.found = append(l.found, held{seq, l.stamper.stamp(seq, stored.Time(), stored.Envelope(), stored.Body()), true})
	}
}

// Loaded gives the reader what was read. It fails, and the read should be tried again after a pause, the first time
// that a message is found damaged: another member may take over with a sound copy. After that the message is passed over.
func (s *Stream) Loaded(l *Load) error {
	r := l.reader
	s.loading = nil
	s.wake(r)
	if !r.running() || r.next != l.from {
		return nil
	}
	if err := s.noteDamage(l); err != nil {
		return err
	}
	for _, h := range l.found {
		if h.message != nil {
			r.aheadBytes += h.footprint()
			s.push(&r.ahead, h)
		}
	}
	clear(l.found)
	r.next = l.reached
	return nil
}

func (s *Stream) noteDamage(l *Load) (err error) {
	for _, h := range l.found {
		if h.message != nil || h.seq < s.first {
			continue
		}
		if _, known := s.damaged[h.seq]; known {
			continue
		}
		if s.damaged == nil {
			s.damaged = map[uint64]struct{}{}
		}
		s.damaged[h.seq] = struct{}{}
		err = fmt.Errorf("the message at offset %d is damaged, and consumers will pass over it", h.seq-1)
	}
	return err
}

// Discard recycles the load, with any messages that Loaded did not take.
func (l *Load) Discard() {
	for _, h := range l.found {
		if h.message != nil {
			h.message.Release()
		}
	}
	clear(l.found)
	*l = Load{found: l.found[:0], stamper: l.stamper}
	loadPool.Put(l)
}

// Peek returns a read of up to count messages from a number on, or nil if there are none.
func (s *Stream) Peek(seq uint64, count, bytes int) *Load {
	seq = s.clamp(seq)
	if seq == s.next || count <= 0 {
		return nil
	}
	l := newLoad(s.id, seq, s.next)
	l.count, l.bytes = count, bytes
	return l
}

// Take hands over the sound messages that were read.
func (l *Load) Take(take func(seq uint64, m *message.Message)) {
	for _, h := range l.found {
		if h.message != nil {
			take(h.seq, h.message)
		}
	}
	clear(l.found)
}

// stamper makes the copy of a message that consumers get, which has its offset in a header.
type stamper struct {
	offset     [8]byte
	headers    wire.RawTable
	properties wire.Properties
}

func (s *stamper) stamp(seq uint64, arrival int64, envelope message.Envelope, body []byte) *message.Message {
	binary.BigEndian.PutUint64(s.offset[:], seq-1)
	s.headers = envelope.Properties.Headers().AppendWith(s.headers[:0], OffsetHeader, wire.Value{Kind: wire.KindInt64, Data: s.offset[:]})
	s.properties = envelope.Properties.AppendWith(s.properties[:0], wire.Headers, s.headers)
	envelope.Properties = s.properties
	m := message.Of(envelope, body)
	m.SetTime(arrival)
	// Rare large headers must not stay with every stream that has seen them.
	if cap(s.properties) > 4<<10 {
		s.headers, s.properties = nil, nil
	}
	return m
}
