package index

import (
	"cmp"
	"slices"

	"github.com/warren-mq/warren/broker/journal"
)

// Move says that a payload has been copied.
type Move struct {
	journal.Placement
	From, To Position
	Sharers  uint32
}

// SortMoves puts moves in the order that Move needs.
func SortMoves(moves []Move) {
	slices.SortFunc(moves, func(a, b Move) int {
		return cmp.Or(cmp.Compare(a.Lane, b.Lane), cmp.Compare(a.Seq, b.Seq))
	})
}

// Move points messages at their copies, unless they have gone in the meantime. It is the writer's.
func (x *Index) Move(moves []Move) error {
	return x.write(func() (err error) {
		for len(moves) > 0 && err == nil {
			moves, err = x.moveBlock(moves)
			if err == nil {
				err = x.pace()
			}
		}
		return err
	})
}

// moveBlock makes the first move and those that fall in the same block, and returns the rest.
func (x *Index) moveBlock(moves []Move) ([]Move, error) {
	id := moves[0].Lane
	l := x.lanes[id]
	if l == nil {
		return moves[1:], nil
	}
	i, slot, err := x.find(l, moves[0].Seq)
	if slot < 0 {
		return moves[1:], err
	}
	var buffer [blockSlots]Entry
	entries := l.blocks[i].unpack(buffer[:0])
	for j := range entries {
		e := &entries[j]
		for ; len(moves) > 0 && moves[0].Lane == id && moves[0].Seq <= e.Seq; moves = moves[1:] {
			if move := moves[0]; move.Seq == e.Seq && move.From == e.At {
				x.charge(l, e.Message, -1)
				e.At, e.Sharers = move.To, move.Sharers
				x.charge(l, e.Message, 1)
			}
		}
	}
	x.repack(l, i, i+1, entries)
	x.noteChange(id, l)
	return moves, nil
}
