package journal

import "cmp"

// DueKey orders a lane's delayed messages: by when they are due, and then by number.
type DueKey struct {
	Due int64 // Unix milliseconds
	Seq uint64
}

// Compare is negative if k comes before other, zero if they are equal, and otherwise positive.
func (k DueKey) Compare(other DueKey) int {
	if k.Due != other.Due {
		return cmp.Compare(k.Due, other.Due)
	}
	return cmp.Compare(k.Seq, other.Seq)
}

// Before reports whether k comes before other.
func (k DueKey) Before(other DueKey) bool {
	return k.Due < other.Due || k.Due == other.Due && k.Seq < other.Seq
}

// DelayReader reads the notes of delayed messages. It waits for the disk, as a Reader does.
type DelayReader interface {
	// Delayed visits the messages of a lane whose note has a Due, in order of DueKey
	// from that one on, until visit returns false.
	Delayed(lane LaneID, from DueKey, visit func(seq uint64, note Note) bool) error
}

// Source is all that a queue reads back from the log or from scratch.
type Source interface {
	Reader
	IDReader
	DelayReader
}
