package queue

import (
	"iter"
	"unsafe"
)

// backlog is the messages of a group that are only in storage, at two or three bytes each.
type backlog struct {
	// pieces keep a long one from being copied whole as it grows.
	pieces        []*Packed
	count, memory int64
	// mortal says that some of them had a deadline, which is not kept.
	mortal bool
	// mixed says that they may have several priorities.
	mixed bool
}

func (b *backlog) len() int64 {
	if b == nil {
		return 0
	}
	return b.count
}

func (b *backlog) size() int64 {
	if b == nil {
		return 0
	}
	return int64(unsafe.Sizeof(*b)) + b.memory
}

func (b *backlog) push(e Entry) {
	const pieceLength = 1 << 14
	if len(b.pieces) == 0 || b.pieces[len(b.pieces)-1].Len() == pieceLength {
		b.pieces = append(b.pieces, new(Packed))
		b.memory += b.pieces[len(b.pieces)-1].Memory()
	}
	piece := b.pieces[len(b.pieces)-1]
	b.mortal = b.mortal || e.deadline != Unlimited
	b.mixed = b.mixed || piece.Len() > 0 && piece.last.Priority != e.Priority
	b.memory -= piece.Memory()
	piece.Push(e)
	b.memory += piece.Memory()
	b.count++
}

func (b *backlog) pop() Entry {
	piece := b.pieces[0]
	b.memory -= piece.Memory()
	e := piece.Pop()
	if piece.Len() > 0 {
		b.memory += piece.Memory()
	} else {
		b.pieces[0], b.pieces = nil, b.pieces[1:]
	}
	b.count--
	return e
}

// unpack moves the first of a group's backlog to its head.
func (q *Queue) unpack(g *group) {
	e := g.backlog.pop()
	// A message that may hold an id must be read before it can leave, and an unknown deadline sees to that.
	if !g.backlog.mortal && q.settings.MessageTTL == Unlimited && q.ids == nil {
		e.deadline = Unlimited
	}
	if e.Seq <= q.lane(e.Priority).horizon.inherited {
		e.flags |= redelivered
	}
	g.head.push(e)
	if g.backlog.count == 0 {
		g.backlog = nil
	}
}

// entriesFrom yields the group's ready entries in order, from a number on.
func (g *group) entriesFrom(seq uint64) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for i := g.head.search(seq); i < g.head.Len(); i++ {
			if !yield(*g.head.At(i)) {
				return
			}
		}
		for i := 0; g.backlog != nil && i < len(g.backlog.pieces); i++ {
			if g.backlog.pieces[i].last.Seq < seq {
				continue
			}
			for e := range g.backlog.pieces[i].All() {
				if e.Seq >= seq && !yield(e) {
					return
				}
			}
		}
	}
}

// entries yields the ready entries of one group after another.
func (gs *groups) entries(yield func(Entry) bool) {
	for _, g := range gs.all {
		for e := range g.entriesFrom(0) {
			if !yield(e) {
				return
			}
		}
	}
}
