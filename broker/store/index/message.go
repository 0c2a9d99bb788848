package index

import (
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

// Entry is a message and its note.
type Entry struct {
	Message
	Note  journal.Note
	Noted bool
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
