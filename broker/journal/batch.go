package journal

import "encoding/binary"

// Batch is a run of encoded records. Each is a kind byte and then its fields:
// numbers are unsigned varints, and strings are a varint length and the bytes.
type Batch struct {
	Data []byte
}

// The kinds of record. The numbers are part of the on-disk format.
const (
	KindSet      = 1 // key, value
	KindUnset    = 2 // key
	KindPut      = 3 // weight, count, count × (lane, seq), payload
	KindSettle   = 4 // lane, from, to - from, weight
	KindAnnotate = 5 // lane, seq, due, attempts, weight
	KindDrop     = 6 // lane
	KindLevel    = 7 // level
)

// Set sets the value of a key.
func (b *Batch) Set(key string, value []byte) {
	b.add(KindSet, uint64(len(key)))
	b.Data = append(b.Data, key...)
	b.Data = append(binary.AppendUvarint(b.Data, uint64(len(value))), value...)
}

// Unset removes a key, if it is there.
func (b *Batch) Unset(key string) {
	b.add(KindUnset, uint64(len(key)))
	b.Data = append(b.Data, key...)
}

// Put stores one payload in one or more lanes. The weight is its body size.
func (b *Batch) Put(payload []byte, weight uint32, placements ...Placement) {
	b.PutHeader(len(payload), weight, placements...)
	b.Data = append(b.Data, payload...)
}

// PutHeader is Put without the payload's bytes, which must come next.
func (b *Batch) PutHeader(size int, weight uint32, placements ...Placement) {
	b.add(KindPut, uint64(weight), uint64(len(placements)))
	for _, p := range placements {
		b.Data = binary.AppendUvarint(binary.AppendUvarint(b.Data, uint64(p.Lane)), p.Seq)
	}
	b.Data = binary.AppendUvarint(b.Data, uint64(size))
}

// Settle removes whatever messages have from <= seq <= to, and their notes.
func (b *Batch) Settle(lane LaneID, from, to uint64, weight int64) {
	b.add(KindSettle, uint64(lane), from, to-from, uint64(weight))
}

// Annotate replaces the note on a message, if the message is there.
func (b *Batch) Annotate(lane LaneID, seq uint64, note Note) {
	b.add(KindAnnotate, uint64(lane), seq, uint64(note.Due), uint64(note.Attempts), uint64(note.Weight))
}

// Drop removes a whole lane.
func (b *Batch) Drop(lane LaneID) {
	b.add(KindDrop, uint64(lane))
}

// SetLevel raises the feature level. It must come before any record of that level.
func (b *Batch) SetLevel(level Level) {
	b.add(KindLevel, uint64(level))
}

func (b *Batch) add(kind byte, numbers ...uint64) {
	data := append(b.Data, kind)
	for _, n := range numbers {
		data = binary.AppendUvarint(data, n)
	}
	b.Data = data
}
