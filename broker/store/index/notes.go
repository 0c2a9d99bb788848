package index

import "github.com/warren-mq/warren/broker/journal"

// noteLimit bounds a block's notes, in bytes a message. It is over the longest note, so only replaced notes reach it.
const noteLimit = 32

// A delayChange is what Delays has yet to be told, since that may need I/O.
type delayChange struct {
	kind delayChangeKind
	lane journal.LaneID
	seq  uint64
	note journal.Note
}

type delayChangeKind uint8

const (
	addDelay delayChangeKind = iota
	removeDelay
	dropDelays
)

func (x *Index) annotate(id journal.LaneID, seq uint64, note journal.Note) error {
	l := x.lanes[id]
	if l == nil {
		return nil
	}
	i, slot, err := x.find(l, seq)
	if slot < 0 {
		return err
	}
	b := &l.blocks[i]
	if b.delayed.has(slot) {
		x.removeDelays(l, b, seq, seq)
	}
	x.changeDelay(addDelay, l, seq, note)
	x.account(b, -1)
	b.addNote(slot, note)
	x.account(b, 1)
	if len(b.notes) > noteLimit*b.used {
		var buffer [blockSlots]Entry
		x.repack(l, i, i+1, b.unpack(buffer[:0]))
	}
	return nil
}

// removeDelays is for the notes of a block with from <= seq <= to, which are about to go.
func (x *Index) removeDelays(l *lane, b *block, from, to uint64) {
	x.entries = b.lookup(x.entries[:0], from, to, blockSlots)
	for _, e := range x.entries {
		x.changeDelay(removeDelay, l, e.Seq, e.Note)
	}
}

func (x *Index) changeDelay(kind delayChangeKind, l *lane, seq uint64, note journal.Note) {
	if note.Due > 0 && !l.detached {
		x.delayChanges = append(x.delayChanges, delayChange{kind, l.id, seq, note})
	}
}

func (x *Index) updateDelays() error {
	if len(x.delayChanges) == 0 {
		return nil
	}
	changes := x.delayChanges
	x.delayChanges = changes[:0]
	return x.unlocked(func() (err error) {
		for i := 0; i < len(changes) && err == nil; i++ {
			switch c := changes[i]; c.kind {
			case addDelay:
				err = x.Delays.Add(c.lane, c.seq, c.note)
			case removeDelay:
				err = x.Delays.Remove(c.lane, c.seq, c.note)
			case dropDelays:
				err = x.Delays.Drop(c.lane)
			}
		}
		return err
	})
}
