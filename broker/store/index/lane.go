package index

import (
	"cmp"
	"slices"
	"sort"

	"github.com/warren-mq/warren/broker/journal"
)

// A lane is a run of blocks in order of seq, none of them empty.
type lane struct {
	*resident // nil while every block is paged out
	id        journal.LaneID
	key       uint64 // names its blocks in the tree; a lane that is emptied and filled again gets another

	// The lowest and highest seq. Each is up to date only while the block at that end is paged out.
	first, last uint64

	count, weight   int64
	bytes, unshared int64 // as in journal.LaneUsage
	changed         bool
	detached        bool // it has been settled in bulk, and waits for Reclaim
}

// resident is the part of a lane that is given up when it is paged out.
type resident struct {
	blocks []block
	coder  coder
	open   bool   // the last block can be added to with coder, and nothing else uses its data
	buffer []byte // for the next open block

	older, newer *lane
}

func (l *lane) lastBlock() *block { return &l.blocks[len(l.blocks)-1] }

// search finds the first block that can hold seq or anything above it.
func search(blocks []block, seq uint64) int {
	if len(blocks) == 0 || blocks[0].last >= seq {
		return 0
	}
	return sort.Search(len(blocks), func(i int) bool { return blocks[i].last >= seq })
}

// bounds returns the lowest and highest seq of a lane that is not empty.
func (l *lane) bounds() (first, last uint64) {
	first, last = l.first, l.last
	if l.resident == nil {
		return first, last
	}
	if c := l.blocks[0].cursor(); c.next(0) {
		first = c.Seq
	}
	for c := l.lastBlock().cursor(); c.next(0); {
		last = c.Seq
	}
	return first, last
}

// append takes a message above every seq that the lane's blocks have held.
func (x *Index) append(l *lane, m Message) {
	if !l.open || l.lastBlock().used == blockSlots {
		x.openBlock(l)
	}
	b := l.lastBlock()
	x.account(b, -1)
	b.add(&l.coder, m)
	x.account(b, 1)
	x.charge(l, m, 1)
}

func (x *Index) openBlock(l *lane) {
	if l.open {
		full := l.lastBlock()
		l.buffer = full.data
		x.account(full, -1)
		full.trim()
		x.account(full, 1)
	}
	l.blocks = append(l.blocks, block{data: l.buffer[:0]})
	l.coder, l.open, l.buffer = coder{}, true, nil
	x.account(l.lastBlock(), 1)
	x.resident.noteLength(l)
}

// splice replaces the blocks from i up to j.
func (x *Index) splice(l *lane, i, j int, blocks ...block) {
	if j == len(l.blocks) {
		l.open = false
	}
	for k := i; k < j; k++ {
		x.account(&l.blocks[k], -1)
	}
	for k := range blocks {
		x.account(&blocks[k], 1)
	}
	l.blocks = slices.Replace(l.blocks, i, j, blocks...)
	x.resident.noteLength(l)
}

// repack replaces the blocks from i up to j with one that holds entries.
func (x *Index) repack(l *lane, i, j int, entries []Entry) {
	b, c := pack(entries)
	x.splice(l, i, j, b)
	if i == len(l.blocks)-1 {
		l.coder, l.open = c, true
	}
}

// insert takes a message whose seq has been seen before, as happens when a new
// leader numbers on from the last live message. It replaces any with that seq.
func (x *Index) insert(l *lane, m Message) error {
	i, err := x.seek(l, m.Seq)
	if err != nil {
		return err
	}
	entries := l.blocks[i].unpack(nil)
	at, found := slices.BinarySearchFunc(entries, m.Seq, func(e Entry, seq uint64) int { return cmp.Compare(e.Seq, seq) })
	if found {
		x.charge(l, entries[at].Message, -1)
		x.changeDelay(removeDelay, l, m.Seq, entries[at].Note)
		entries[at] = Entry{Message: m}
	} else {
		entries = slices.Insert(entries, at, Entry{Message: m})
	}
	x.charge(l, m, 1)
	if len(entries) > blockSlots {
		lower, _ := pack(entries[:blockSlots/2])
		x.splice(l, i, i, lower)
		i, entries = i+1, entries[blockSlots/2:]
	}
	x.repack(l, i, i+1, entries)
	return nil
}

// remove takes out the messages with from <= seq <= to.
func (x *Index) remove(l *lane, from, to uint64) error {
	for {
		i, err := x.seek(l, from)
		if err != nil || i == len(l.blocks) {
			return err
		}
		b := &l.blocks[i]
		if b.delayed != (slots{}) {
			x.removeDelays(l, b, from, to)
		}
		for c := b.cursor(); c.next(from) && c.Seq <= to; {
			b.live.clear(c.slot)
			x.charge(l, c.Message, -1)
			if c.Seq == to {
				break
			}
		}
		last := b.last
		if err := x.shrink(l, i); err != nil || last >= to || l.count == 0 {
			return err
		}
		if err := x.pace(); err != nil {
			return err
		}
		from = last + 1
	}
}

// shrink keeps a block's size in proportion to what is live in it.
func (x *Index) shrink(l *lane, i int) error {
	b := &l.blocks[i]
	live, isFirst, isLast := b.live.count(), i == 0, i == len(l.blocks)-1
	switch {
	case live == 0:
		if isLast && l.open {
			l.buffer = b.data
		}
		x.splice(l, i, i+1)
		return x.mendEnds(l, isFirst, isLast)
	case live <= b.used/4 && !isFirst && !isLast:
		// The first block is spared, since it is usually about to empty.
		var buffer [blockSlots]Entry
		entries, start := buffer[:0], i
		if before := &l.blocks[i-1]; !before.paged && before.live.count()+live <= blockSlots/2 {
			entries, start = before.unpack(entries), i-1
		}
		x.repack(l, start, i+1, b.unpack(entries))
	}
	return nil
}

// mendEnds follows the removal of a lane's first or last block.
func (x *Index) mendEnds(l *lane, first, last bool) (err error) {
	if l.count == 0 {
		x.splice(l, 0, len(l.blocks)) // Stubs may be left that stand for nothing.
		return nil
	}
	if first {
		_, err = x.seek(l, 0)
	}
	if last && err == nil {
		err = x.pageInLast(l)
	}
	return err
}

// find returns the block and slot of a message. The slot is negative if it is not there.
func (x *Index) find(l *lane, seq uint64) (i, slot int, err error) {
	if l.resident != nil && l.open && l.coder.Seq == seq && l.lastBlock().live.has(l.lastBlock().used-1) {
		return len(l.blocks) - 1, l.lastBlock().used - 1, nil
	}
	i, err = x.seek(l, seq)
	if err != nil || i == len(l.blocks) {
		return 0, -1, err
	}
	if c := l.blocks[i].cursor(); c.next(seq) && c.Seq == seq {
		return i, c.slot, nil
	}
	return 0, -1, nil
}
