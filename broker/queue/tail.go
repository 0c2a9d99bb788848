package queue

import (
	"slices"

	"github.com/warren-mq/warren/broker/journal"
)

// tail is the messages of a lane that have no entry: all that are stored from
// some number on. It takes the same memory however many they are.
type tail struct {
	from         uint64
	count, bytes int64
	spilledBytes int64
	logged       bool
	spilled      bool
	// except lists, in order, stored messages in the range that are not part of
	// the tail, because they have an entry elsewhere.
	except      []uint64
	everSpilled bool
}

func (t *tail) add(e *Entry) {
	if t.count == 0 {
		t.from = e.Seq
	}
	t.count++
	t.bytes += int64(e.Size)
	if e.Home() == InLog {
		t.logged = true
	} else {
		t.spilled = true
		t.spilledBytes += int64(e.Size)
	}
}

// exclude notes a stored message that did not join the tail.
func (t *tail) exclude(seq uint64) {
	if t.count > 0 {
		t.except = append(t.except, seq)
	}
}

// advance takes a loaded entry off the front.
func (t *tail) advance(e *Entry) {
	t.from = e.Seq + 1
	t.bytes -= int64(e.Size)
	if e.Home() == InScratch {
		t.spilledBytes -= int64(e.Size)
	}
	passed, _ := slices.BinarySearch(t.except, t.from)
	t.except = t.except[passed:]
	if t.count--; t.count == 0 {
		t.reset()
	}
}

func (t *tail) reset() { *t = tail{everSpilled: t.everSpilled} }

// settle removes the whole tail from storage.
func (t *tail) settle(s *Step, stream journal.StreamID, last uint64) {
	from, weight := t.from, t.bytes
	for _, end := range append(t.except, last+1) {
		if end > from {
			if t.logged {
				s.log.Settle(stream, from, end-1, weight-t.spilledBytes)
			}
			if t.spilled {
				s.scratch.Settle(stream, from, end-1, 0)
			}
			weight, t.spilledBytes = 0, 0
		}
		from = end + 1
	}
	t.reset()
}
