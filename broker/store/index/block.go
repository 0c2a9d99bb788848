package index

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/warren-mq/warren/broker/journal"
)

const blockSlots = 128

// A block describes up to blockSlots messages of one lane, in order.
//
// Each takes a byte of flags and its payload's checksum, and then a varint for
// each of these that differs from the message before: the step in seq, the gap
// from the end of that payload, the size, and the number of sharers. A steady
// lane thus costs five bytes a message. Settling only clears a bit.
//
// The bytes of data and notes are never changed once written, except in a
// lane's last block, so a View need not copy them.
type block struct {
	last  uint64 // no seq that is live in it is higher, and every one in the next block is
	live  slots
	noted slots
	// delayed marks the slots that have ever had a note with a time.
	delayed slots
	data    []byte
	notes   []byte // slot, due, attempts, weight; a later one replaces an earlier
	used    int
	paged   bool // it is a stub for blocks that are paged out: see paging.go
}

const (
	newStep = 1 << iota
	newGap
	newSize
	newSharers
)

type slots [blockSlots / 64]uint64

func (s *slots) has(slot int) bool { return s[slot/64]&(1<<(slot%64)) != 0 }
func (s *slots) set(slot int)      { s[slot/64] |= 1 << (slot % 64) }
func (s *slots) clear(slot int)    { s[slot/64] &^= 1 << (slot % 64) }
func (s *slots) count() int        { return bits.OnesCount64(s[0]) + bits.OnesCount64(s[1]) }

// coder is the message last encoded or decoded, and what the next is assumed to repeat.
type coder struct {
	Message
	step, gap uint64
}

func (b *block) add(c *coder, m Message) {
	start := len(b.data)
	data := binary.LittleEndian.AppendUint32(append(b.data, 0), m.Sum)
	step, gap := m.Seq-c.Seq, uint64(m.At-c.End())
	if step != c.step {
		data[start] |= newStep
		data = binary.AppendUvarint(data, step)
	}
	if gap != c.gap {
		data[start] |= newGap
		data = binary.AppendUvarint(data, gap)
	}
	if m.Size != c.Size {
		data[start] |= newSize
		data = binary.AppendUvarint(data, uint64(m.Size))
	}
	if m.Sharers != c.Sharers {
		data[start] |= newSharers
		data = binary.AppendUvarint(data, uint64(m.Sharers))
	}
	c.Message, c.step, c.gap = m, step, gap
	b.live.set(b.used)
	b.data, b.last = data, m.Seq
	b.used++
}

// cursor decodes a block's live messages.
type cursor struct {
	coder
	slot  int
	live  slots
	input numbers
}

func (b *block) cursor() cursor { return cursor{slot: -1, live: b.live, input: b.data} }

// next moves to the next live message whose seq is at least from.
func (c *cursor) next(from uint64) bool {
	for len(c.input) >= 5 && c.slot < blockSlots-1 {
		entry := c.input
		c.input = entry[5:]
		end := c.End()
		if entry[0] != 0 {
			c.change(entry[0])
		}
		c.slot++
		c.Seq += c.step
		c.At = end + Position(c.gap)
		if c.Seq >= from && c.live.has(c.slot) {
			c.Sum = binary.LittleEndian.Uint32(entry[1:])
			return true
		}
	}
	return false
}

func (c *cursor) change(flags byte) {
	if flags&newStep != 0 {
		c.step = c.input.next()
	}
	if flags&newGap != 0 {
		c.gap = c.input.next()
	}
	if flags&newSize != 0 {
		c.Size = uint32(c.input.next())
	}
	if flags&newSharers != 0 {
		c.Sharers = uint32(c.input.next())
	}
}

func (b *block) addNote(slot int, note journal.Note) {
	b.markNote(slot, note)
	for _, n := range [...]uint64{uint64(slot), uint64(note.Due), uint64(note.Attempts), uint64(note.Weight)} {
		b.notes = binary.AppendUvarint(b.notes, n)
	}
}

func (b *block) markNote(slot int, note journal.Note) {
	b.noted.set(slot)
	if note.Due > 0 {
		b.delayed.set(slot)
	}
}

// eachNote visits the notes of some slots, in the order in which they were added.
func (b *block) eachNote(wanted slots, visit func(slot int, note journal.Note)) {
	for input := numbers(b.notes); len(input) > 0; {
		slot := int(input[0] % blockSlots) // A slot's varint is one byte.
		input = input[1:]
		if wanted.has(slot) {
			visit(slot, journal.Note{Due: int64(input.next()), Attempts: uint32(input.next()), Weight: uint32(input.next())})
		} else {
			input.skip(3)
		}
	}
}

// unpack appends the block's live messages to entries.
func (b *block) unpack(entries []Entry) []Entry {
	return b.lookup(entries, 0, math.MaxUint64, math.MaxInt)
}

// lookup appends the live messages with from <= seq <= to to found, until it holds limit.
func (b *block) lookup(found []Entry, from, to uint64, limit int) []Entry {
	start := len(found)
	var wanted slots
	var placeOf [blockSlots]uint8
	for c := b.cursor(); len(found) < limit && c.next(from) && c.Seq <= to; {
		if b.noted.has(c.slot) {
			wanted.set(c.slot)
			placeOf[c.slot] = uint8(len(found) - start)
		}
		found = append(found, Entry{Message: c.Message})
	}
	if wanted != (slots{}) {
		b.eachNote(wanted, func(slot int, note journal.Note) {
			e := &found[start+int(placeOf[slot])]
			e.Note, e.Noted = note, true
		})
	}
	return found
}

// encode appends varints for the live bits, and then the data and the notes, each after its length.
func (b *block) encode(out []byte) []byte {
	out = binary.AppendUvarint(binary.AppendUvarint(out, b.live[0]), b.live[1])
	out = append(binary.AppendUvarint(out, uint64(len(b.data))), b.data...)
	return append(binary.AppendUvarint(out, uint64(len(b.notes))), b.notes...)
}

// decodeBlock is the reverse of encode. The block's bytes are part of the input.
func decodeBlock(input *numbers) (block, error) {
	b := block{live: slots{input.next(), input.next()}}
	var hasData, hasNotes bool
	b.data, hasData = input.bytes()
	b.notes, hasNotes = input.bytes()
	if !hasData || !hasNotes {
		return block{}, errMalformedBlock
	}
	b.eachNote(b.live, b.markNote)
	return b, nil
}

// pack is the reverse of unpack. It also returns the coder with which to add more.
func pack(entries []Entry) (b block, c coder) {
	b.data = make([]byte, 0, 5*len(entries)+24)
	for slot, e := range entries {
		b.add(&c, e.Message)
		if e.Noted {
			b.addNote(slot, e.Note)
		}
	}
	b.trim()
	return b, c
}

// trim gives the block bytes of its own, with no spare capacity to speak of.
func (b *block) trim() { b.data, b.notes = slices.Clone(b.data), slices.Clone(b.notes) }

// numbers is a run of varints. Past its end, or a broken one, it yields zeros.
type numbers []byte

func (s *numbers) next() uint64 {
	n, size := binary.Uvarint(*s)
	if size <= 0 {
		size = len(*s)
	}
	*s = (*s)[size:]
	return n
}

func (s *numbers) skip(count int) {
	input, i := *s, 0
	for ; count > 0 && i < len(input); i++ {
		if input[i] < 0x80 {
			count--
		}
	}
	*s = input[i:]
}

func (s *numbers) bytes() ([]byte, bool) {
	present := len(*s) > 0
	n := s.next()
	if !present || n > uint64(len(*s)) {
		return nil, false
	}
	data := (*s)[:n]
	*s = (*s)[n:]
	return data, true
}
