package journal

import (
	"encoding/binary"
	"fmt"
	"math"
)

// Record is one decoded record. Only the fields of its kind are meaningful.
type Record struct {
	Kind       byte
	Key        []byte      // Set, Unset
	Value      []byte      // Set's value, or Put's payload
	Placements []Placement // Put
	Lane       LaneID      // Settle, Annotate, Drop
	From, To   uint64      // Settle; both are the seq of an Annotate
	Weight     int64       // Put, Settle
	Note       Note        // Annotate
	Level      Level       // Level
}

// Decoder walks the records of a batch without allocating. Key and Value point
// into the batch, and Placements is reused by the next record.
type Decoder struct {
	Record
	data   []byte
	offset int
	err    error
}

// Reset starts on the Data of a batch.
func (d *Decoder) Reset(data []byte) {
	*d = Decoder{data: data, Record: Record{Placements: d.Placements[:0]}}
}

// Next decodes a record. It returns false at the end, or if Err is set.
func (d *Decoder) Next() bool {
	if d.offset == len(d.data) {
		return false
	}
	d.Kind = d.data[d.offset]
	d.offset++
	switch d.Kind {
	case KindSet:
		d.Key = d.bytes()
		d.Value = d.bytes()
	case KindUnset:
		d.Key = d.bytes()
	case KindPut:
		d.Weight = int64(d.number())
		d.Placements = d.Placements[:0]
		for n := d.number(); n > 0 && d.err == nil; n-- {
			d.Placements = append(d.Placements, Placement{LaneID(d.number()), d.number()})
		}
		d.Value = d.bytes()
	case KindSettle:
		d.Lane, d.From = LaneID(d.number()), d.number()
		d.To = d.From + d.number() // wraps back to the value given, even one below From
		d.Weight = int64(d.number())
	case KindAnnotate:
		d.Lane, d.From = LaneID(d.number()), d.number()
		d.To = d.From
		d.Note = Note{Due: int64(d.number()), Attempts: d.number32(), Weight: d.number32()}
	case KindDrop:
		d.Lane = LaneID(d.number())
	case KindLevel:
		d.Level = Level(d.number32())
	default:
		d.fail("is of an unknown kind")
	}
	return d.err == nil
}

// ValueOffset is where the current record's Value starts in the batch.
func (d *Decoder) ValueOffset() int { return d.offset - len(d.Value) }

// Offset is where the next record starts in the batch.
func (d *Decoder) Offset() int { return d.offset }

// Err reports a malformed record.
func (d *Decoder) Err() error { return d.err }

func (d *Decoder) number() uint64 {
	n, size := binary.Uvarint(d.data[d.offset:])
	if size <= 0 {
		d.fail("has a broken number")
		return 0
	}
	d.offset += size
	return n
}

func (d *Decoder) number32() uint32 {
	n := d.number()
	if n > math.MaxUint32 {
		d.fail("has a number out of range")
	}
	return uint32(n)
}

func (d *Decoder) bytes() []byte {
	n := d.number()
	if n > uint64(len(d.data)-d.offset) {
		d.fail("is cut short")
		return nil
	}
	start := d.offset
	d.offset += int(n)
	return d.data[start:d.offset:d.offset]
}

func (d *Decoder) fail(problem string) {
	if d.err == nil {
		d.err = fmt.Errorf("record of kind %d %s, at byte %d of its batch", d.Kind, problem, d.offset)
	}
	d.offset = len(d.data)
}
