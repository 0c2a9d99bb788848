// Package index is the state that the log's records add up to: the metadata,
// and where each live message lies. It does no I/O and takes no locks.
package index

import (
	"cmp"
	"slices"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store/segment"
)

// Position is a segment and an offset in it.
type Position uint64

// At makes a Position.
func At(segment uint32, offset int64) Position { return Position(segment)<<32 | Position(offset) }

// Segment is the number of the file.
func (p Position) Segment() uint32 { return uint32(p >> 32) }

// Offset is the place in the file.
func (p Position) Offset() int64 { return int64(uint32(p)) }

// Message locates a payload. Its checksum is kept here, so that it can be
// verified alone, however large the frame around it.
type Message struct {
	Seq     uint64
	At      Position
	Size    uint32
	Sum     uint32
	Sharers uint32 // other lanes that were given the same bytes
}

// Locate describes, but for its Seq, the Put that d is at in a batch stored at base.
func Locate(d *journal.Decoder, base Position) Message {
	return Message{
		At: base + Position(d.ValueOffset()), Size: uint32(len(d.Value)),
		Sum: segment.Sum(d.Value), Sharers: uint32(len(d.Placements) - 1),
	}
}

// End is the position after the payload.
func (m *Message) End() Position { return m.At + Position(m.Size) }

// Move says that a payload has been copied.
type Move struct {
	journal.Placement
	From, To Position
	Sharers  uint32
}

// Emptied lanes are kept for reuse, since a queue whose consumers keep up empties all the time.
const maxSpareLanes = 256

// Index is the state. The zero value is empty. Methods that only read may run together.
type Index struct {
	lanes    map[journal.LaneID]*lane
	spare    []*lane
	metadata metadata
	usage    usage
	decoder  journal.Decoder
	raisedTo journal.Level
	changed  map[journal.LaneID]struct{} // nil unless changes are being tracked
}

// Apply takes the records of a batch whose bytes are stored at base.
func (x *Index) Apply(batch []byte, base Position) error {
	d := &x.decoder
	defer d.Reset(nil)
	for d.Reset(batch); d.Next(); {
		switch d.Kind {
		case journal.KindPut:
			m := Locate(d, base)
			for _, p := range d.Placements {
				m.Seq = p.Seq
				x.Put(p.Lane, m, d.Weight)
			}
		case journal.KindSettle:
			x.Settle(d.Lane, d.From, d.To, d.Weight)
		case journal.KindDrop:
			x.Settle(d.Lane, 0, ^uint64(0), 0)
		case journal.KindAnnotate:
			if s := x.lanes[d.Lane]; s != nil {
				s.annotate(d.From, d.Note)
			}
		case journal.KindLevel:
			x.raisedTo = max(x.raisedTo, d.Level)
		case journal.KindSet:
			x.metadata.set(d.Key, d.Value)
		case journal.KindUnset:
			x.metadata.unset(d.Key)
		}
	}
	return d.Err()
}

// Put adds one message.
func (x *Index) Put(id journal.LaneID, m Message, weight int64) { x.put(id, m).weight += weight }

func (x *Index) put(id journal.LaneID, m Message) *lane {
	s := x.lanes[id]
	if s == nil {
		s = x.newLane(id)
	}
	if s.count == 0 || m.Seq > s.tail().last {
		s.add(m)
	} else if old, replaced := s.insert(m); replaced {
		x.usage.add(s, old, -1)
	}
	x.usage.add(s, m, 1)
	x.noteChange(id, s)
	return s
}

func (x *Index) newLane(id journal.LaneID) (s *lane) {
	if n := len(x.spare); n > 0 {
		s, x.spare = x.spare[n-1], x.spare[:n-1]
	} else {
		s = &lane{blocks: make([]block, 1)}
	}
	if x.lanes == nil {
		x.lanes = map[journal.LaneID]*lane{}
	}
	x.lanes[id] = s
	return s
}

// Settle does what the record of that name does.
func (x *Index) Settle(id journal.LaneID, from, to uint64, weight int64) {
	s := x.lanes[id]
	if s == nil {
		return
	}
	s.weight -= weight
	x.noteChange(id, s)
	if s.settle(from, to, &x.usage); s.count > 0 {
		return
	}
	delete(x.lanes, id)
	if len(x.spare) < maxSpareLanes {
		s.weight, s.changed = 0, false
		x.spare = append(x.spare, s)
	}
}

// Messages visits those with from <= seq <= to in order, until visit returns false.
func (x *Index) Messages(id journal.LaneID, from, to uint64, visit func(Message) bool) {
	s := x.lanes[id]
	if s == nil {
		return
	}
	for i := s.search(from); i < len(s.blocks); i++ {
		for c := s.blocks[i].cursor(); c.next(from); {
			if c.Seq > to || !visit(c.Message) || c.Seq == to {
				return
			}
		}
	}
}

// Holds reports whether a message is live, and is the one stored at a position.
func (x *Index) Holds(p journal.Placement, at Position) bool {
	s := x.lanes[p.Lane]
	if s == nil {
		return false
	}
	_, c, found := s.find(p.Seq)
	return found && c.At == at
}

// SortMoves puts moves in the order that Move needs.
func SortMoves(moves []Move) {
	slices.SortFunc(moves, func(a, b Move) int {
		return cmp.Or(cmp.Compare(a.Lane, b.Lane), cmp.Compare(a.Seq, b.Seq))
	})
}

// Move points messages at their copies, unless they have gone in the meantime.
func (x *Index) Move(moves []Move) {
	for len(moves) > 0 {
		n := 1
		for n < len(moves) && moves[n].Lane == moves[0].Lane {
			n++
		}
		if s := x.lanes[moves[0].Lane]; s != nil {
			s.move(moves[:n], &x.usage)
			x.noteChange(moves[0].Lane, s)
		}
		moves = moves[n:]
	}
}

// Lanes sums up every lane, in order of id.
func (x *Index) Lanes() []journal.LaneInfo {
	infos := make([]journal.LaneInfo, 0, len(x.lanes))
	for id, s := range x.lanes {
		infos = append(infos, s.info(id))
	}
	slices.SortFunc(infos, func(a, b journal.LaneInfo) int { return cmp.Compare(a.ID, b.ID) })
	return infos
}

// Notes visits the annotated messages of a lane in order.
func (x *Index) Notes(id journal.LaneID, visit func(seq uint64, note journal.Note)) {
	s := x.lanes[id]
	if s == nil {
		return
	}
	var items []item
	for i := range s.blocks {
		if len(s.blocks[i].notes) == 0 {
			continue
		}
		items = s.blocks[i].unpack(items[:0])
		for _, it := range items {
			if it.noted {
				visit(it.Seq, it.note)
			}
		}
	}
}

// Metadata freezes the metadata as they are.
func (x *Index) Metadata() Metadata { return slices.Clone(x.metadata.buckets) }

// RaisedTo is the highest feature level in the records applied, or zero.
func (x *Index) RaisedTo() journal.Level { return x.raisedTo }

// Count is the number of live messages.
func (x *Index) Count() int64 { return x.usage.count }

// LiveBytes is about what the live messages would take if copied to a new file.
func (x *Index) LiveBytes() int64 { return x.usage.total }

// LiveIn is the part of LiveBytes in one segment. It is zero only if nothing there is live.
func (x *Index) LiveIn(segment uint32) int64 { return x.usage.in(segment) }

// EncodedSize is about what a View would take to write.
func (x *Index) EncodedSize() int64 {
	return 8*x.usage.count + 48*int64(len(x.lanes)) + x.metadata.bytes
}

// usage counts the live bytes of each segment. Changes come in runs, so those
// to the latest segment are held back from the map.
type usage struct {
	bySegment    map[uint32]int64
	latest       uint32
	pending      int64
	count, total int64
}

func (u *usage) add(l *lane, m Message, sign int64) {
	// The most that a record takes around a payload. Counting it means that a
	// file of nothing but survivors never looks worth compacting again.
	const recordOverhead = 32
	if id := m.At.Segment(); id != u.latest {
		u.flush()
		u.latest = id
	}
	share := int64(m.Size)
	if m.Sharers > 0 {
		share /= int64(m.Sharers) + 1
	}
	share = sign * (share + recordOverhead)
	l.bytes += share
	l.unshared += sign * (int64(m.Size) + recordOverhead)
	u.pending += share
	u.total += share
	u.count += sign
}

func (u *usage) flush() {
	if u.bySegment == nil {
		u.bySegment = map[uint32]int64{}
	}
	if live := u.in(u.latest); live == 0 {
		delete(u.bySegment, u.latest)
	} else {
		u.bySegment[u.latest] = live
	}
	u.pending = 0
}

func (u *usage) in(segment uint32) int64 {
	if segment == u.latest {
		return u.bySegment[segment] + u.pending
	}
	return u.bySegment[segment]
}
