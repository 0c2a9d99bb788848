package queue

import (
	"encoding/binary"
	"iter"
	"slices"
	"unsafe"

	"github.com/warren-mq/warren/broker/message"
)

// Packed is a first-in, first-out list of entries, each kept as its difference from the
// one before. Neighbours take two or three bytes each. Their deadlines are not kept.
type Packed struct {
	// first is whole, and last is what the next to be added is compared with.
	first, last Entry
	data        []byte
	// read is how much of data has been taken.
	read int
	// messages are those of the entries in data that hold one.
	messages []*message.Message
	count    int
	bytes    int64
}

// holdsMessage is the bit of Entry.flags that says so in packed form.
const holdsMessage = 0x80

// Len is the number of entries.
func (p *Packed) Len() int { return p.count }

// Memory is the bytes that the list takes, messages aside.
func (p *Packed) Memory() int64 {
	return int64(unsafe.Sizeof(*p)) + int64(cap(p.data)) + 8*int64(cap(p.messages))
}

// Push adds an entry at the back.
func (p *Packed) Push(e Entry) {
	e.deadline = unknownDeadline
	p.count++
	p.bytes += int64(e.Size)
	before := p.last
	p.last = e
	if p.count == 1 {
		p.first = e
		return
	}
	// The lowest bit says that the rarely changing fields follow.
	head := int64(e.Seq-before.Seq) << 1
	changed := e.Attempts != before.Attempts || e.Priority != before.Priority || e.packedFlags() != before.packedFlags()
	if changed {
		head |= 1
	}
	p.data = binary.AppendVarint(binary.AppendVarint(p.data, head), int64(e.Size)-int64(before.Size))
	if changed {
		p.data = append(binary.LittleEndian.AppendUint16(p.data, e.Attempts), e.Priority, e.packedFlags())
	}
	if e.Message != nil {
		p.messages = append(p.messages, e.Message)
	}
}

func (e *Entry) packedFlags() uint8 {
	if e.Message != nil {
		return e.flags | holdsMessage
	}
	return e.flags
}

// Pop removes and returns the first entry.
func (p *Packed) Pop() Entry {
	first := p.first
	p.bytes -= int64(first.Size)
	p.count--
	if p.count == 0 {
		*p = Packed{}
		return first
	}
	p.decodeNext()
	// The few that are left of a long list must not keep its memory.
	if p.read > 4096 && p.read > len(p.data)/2 {
		p.data, p.read, p.messages = slices.Clone(p.data[p.read:]), 0, slices.Clone(p.messages)
	}
	return first
}

// decodeNext replaces first with the entry after it.
func (p *Packed) decodeNext() {
	head, n := binary.Varint(p.data[p.read:])
	size, m := binary.Varint(p.data[p.read+n:])
	p.read += n + m
	e := &p.first
	e.Seq += uint64(head >> 1)
	e.Size += uint32(size)
	flags := e.packedFlags()
	if head&1 != 0 {
		fields := p.data[p.read:]
		e.Attempts, e.Priority, flags = binary.LittleEndian.Uint16(fields), fields[2], fields[3]
		p.read += 4
	}
	e.flags, e.Message = flags&^holdsMessage, nil
	if flags&holdsMessage != 0 {
		e.Message, p.messages = p.messages[0], p.messages[1:]
	}
}

// All yields the entries in order, and removes none.
func (p *Packed) All() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		rest := *p
		for left := rest.count; left > 0 && yield(rest.first); left-- {
			if left > 1 {
				rest.decodeNext()
			}
		}
	}
}
