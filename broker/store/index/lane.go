package index

import (
	"cmp"
	"slices"
	"sort"

	"github.com/warren-mq/warren/broker/journal"
)

// A lane is a run of blocks in order of seq. The last is open for adding, and
// owns its buffer. Others that fall empty wait in place to be swept together.
type lane struct {
	blocks          []block
	open            coder // of the last block
	count, weight   int64
	bytes, unshared int64
	changed         bool
	emptied         int // blocks since the last sweep
}

func (s *lane) tail() *block { return &s.blocks[len(s.blocks)-1] }

// search finds the first block that can hold seq or anything above it.
func (s *lane) search(seq uint64) int {
	if s.blocks[0].last >= seq {
		return 0
	}
	return sort.Search(len(s.blocks), func(i int) bool { return s.blocks[i].last >= seq })
}

// find returns the block that holds seq, and a cursor on the message.
func (s *lane) find(seq uint64) (int, cursor, bool) {
	i := s.search(seq)
	for i < len(s.blocks) && s.blocks[i].live.empty() {
		i++
	}
	if i == len(s.blocks) {
		return 0, cursor{}, false
	}
	c := s.blocks[i].cursor()
	found := c.next(seq) && c.Seq == seq
	return i, c, found
}

// add takes a message above every seq that the blocks have held.
func (s *lane) add(m Message) {
	if full := s.tail(); full.used == blockSlots {
		buffer := full.data[:0]
		full.trim()
		s.blocks, s.open = append(s.blocks, block{data: buffer}), coder{}
	}
	s.tail().add(&s.open, m)
	s.count++
}

func (s *lane) addItem(it item) {
	s.add(it.Message)
	if it.noted {
		s.tail().addNote(s.tail().used-1, it.note)
	}
}

// insert takes a message whose seq has been seen before, as happens when a new
// leader numbers on from the last live message. It returns any that it replaces.
func (s *lane) insert(m Message) (old Message, replaced bool) {
	first := s.search(m.Seq)
	var items []item
	for i := first; i < len(s.blocks); i++ {
		items = s.blocks[i].unpack(items)
	}
	clear(s.blocks[first:])
	s.blocks, s.open = s.blocks[:first+1], coder{}
	s.count -= int64(len(items))

	at, replaced := slices.BinarySearchFunc(items, m.Seq, func(it item, seq uint64) int { return cmp.Compare(it.Seq, seq) })
	if replaced {
		old, items[at] = items[at].Message, item{Message: m}
	} else {
		items = slices.Insert(items, at, item{Message: m})
	}
	for _, it := range items {
		s.addItem(it)
	}
	return old, replaced
}

func (s *lane) settle(from, to uint64, usage *usage) {
	for i := s.search(from); i < len(s.blocks); i++ {
		b := &s.blocks[i]
		if b.live.empty() {
			continue
		}
		for c := b.cursor(); c.next(from) && c.Seq <= to; {
			b.live.clear(c.slot)
			s.count--
			usage.add(s, c.Message, -1)
			if c.Seq == to {
				break
			}
		}
		s.shrink(i)
		if b.last >= to {
			break
		}
	}
	s.sweep()
}

// shrink keeps a block's memory in proportion to what is live in it.
func (s *lane) shrink(i int) {
	b := &s.blocks[i]
	live := b.live.count()
	switch {
	case live == 0 && b == s.tail():
		*b, s.open = block{last: b.last, data: b.data[:0]}, coder{}
	case live == 0:
		s.vacate(i)
	case live <= b.used/4 && i > 0 && b != s.tail():
		// The first block is spared, since it is usually about to empty.
		var buffer [blockSlots]item
		items := buffer[:0]
		if before := &s.blocks[i-1]; !before.live.empty() && before.live.count()+live <= blockSlots/2 {
			items = before.unpack(items)
			s.vacate(i - 1)
		}
		s.repack(i, b.unpack(items))
	}
}

func (s *lane) vacate(i int) {
	s.blocks[i] = block{last: s.blocks[i].last}
	s.emptied++
}

func (s *lane) repack(i int, items []item) {
	b, c := pack(items)
	b.last = s.blocks[i].last
	if s.blocks[i] = b; i == len(s.blocks)-1 {
		s.open = c
	}
}

// sweep drops empty blocks: at once from the front, and elsewhere when they are many.
func (s *lane) sweep() {
	for len(s.blocks) > 1 && s.blocks[0].live.empty() {
		s.blocks = s.blocks[1:]
	}
	if s.emptied > max(len(s.blocks)/2, 8) {
		tail := *s.tail()
		kept := slices.DeleteFunc(s.blocks[:len(s.blocks)-1], func(b block) bool { return b.live.empty() })
		s.blocks, s.emptied = slices.Concat(kept, []block{tail}), 0
	}
}

func (s *lane) annotate(seq uint64, note journal.Note) {
	const noteLimit = 32 // bytes a message: over the longest note, so only replaced notes reach it
	i, slot := len(s.blocks)-1, s.tail().used-1
	if slot < 0 || seq != s.open.Seq || !s.tail().live.has(slot) {
		at, c, found := s.find(seq)
		if !found {
			return
		}
		i, slot = at, c.slot
	}
	b := &s.blocks[i]
	if b.addNote(slot, note); len(b.notes) > noteLimit*b.used {
		var buffer [blockSlots]item
		s.repack(i, b.unpack(buffer[:0]))
	}
}

// move applies moves that are sorted by seq.
func (s *lane) move(moves []Move, usage *usage) {
	var buffer [blockSlots]item
	for len(moves) > 0 {
		i, _, found := s.find(moves[0].Seq)
		if !found {
			moves = moves[1:]
			continue
		}
		items := s.blocks[i].unpack(buffer[:0])
		for j := range items {
			it := &items[j]
			for ; len(moves) > 0 && moves[0].Seq <= it.Seq; moves = moves[1:] {
				if move := moves[0]; move.Seq == it.Seq && move.From == it.At {
					usage.add(s, it.Message, -1)
					it.At, it.Sharers = move.To, move.Sharers
					usage.add(s, it.Message, 1)
				}
			}
		}
		s.repack(i, items)
	}
}

func (s *lane) info(id journal.LaneID) journal.LaneInfo {
	first := s.blocks[0].cursor()
	first.next(0)
	info := journal.LaneInfo{ID: id, Count: s.count, Weight: s.weight, First: first.Seq}
	i := len(s.blocks) - 1
	for s.blocks[i].live.empty() {
		i--
	}
	for c := s.blocks[i].cursor(); c.next(0); {
		info.Last = c.Seq
	}
	return info
}
