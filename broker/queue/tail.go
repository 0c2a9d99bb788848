package queue

import (
	"sort"

	"github.com/warren-mq/warren/broker/journal"
)

// tail is the messages of a lane that have no entry: all that are stored in
// a range of numbers. It takes the same memory however many they are.
type tail struct {
	from, last   uint64
	count, bytes int64
	spilledBytes int64
	logged       bool
	spilled      bool
	// except lists, in order, stored messages in the range that are not part of
	// the tail, because they have an entry elsewhere.
	except []span
	// interrupted says that such messages follow the last.
	interrupted bool
	everSpilled bool
}

// span is the numbers from one to another, both included.
type span struct{ from, to uint64 }

func (t *tail) add(e *Entry) {
	if t.count == 0 {
		t.from = e.Seq
	}
	if t.interrupted {
		t.skip(span{t.last + 1, e.Seq - 1})
	}
	t.last, t.interrupted = e.Seq, false
	t.count++
	t.bytes += int64(e.Size)
	if e.Home() == InLog {
		t.logged = true
	} else {
		t.spilled = true
		t.spilledBytes += int64(e.Size)
	}
}

// widen adds the restored messages of one home.
func (t *tail) widen(numbers span, home Home, count, bytes int64) {
	if t.count == 0 {
		t.from = numbers.from
	}
	t.from, t.last = min(t.from, numbers.from), max(t.last, numbers.to)
	t.count += count
	t.bytes += bytes
	if home == InLog {
		t.logged = true
	} else {
		t.spilled = true
		t.spilledBytes += bytes
	}
}

// exclude notes a stored message that did not join the tail.
func (t *tail) exclude() { t.interrupted = t.count > 0 }

func (t *tail) skip(numbers span) {
	if last := len(t.except) - 1; last >= 0 && t.except[last].to+1 == numbers.from {
		t.except[last].to = numbers.to
	} else {
		t.except = append(t.except, numbers)
	}
}

// exceptFrom returns the exceptions that end at or after seq.
func (t *tail) exceptFrom(seq uint64) []span {
	return t.except[sort.Search(len(t.except), func(i int) bool { return t.except[i].to >= seq }):]
}

// has reports whether a stored message in the range is part of the tail.
func (t *tail) has(seq uint64) bool {
	later := t.exceptFrom(seq)
	return len(later) == 0 || seq < later[0].from
}

// contains is has for a number that may lie outside the range.
func (t *tail) contains(seq uint64) bool {
	return t.count > 0 && t.from <= seq && seq <= t.last && t.has(seq)
}

// homes lists where the tail's messages are.
func (t *tail) homes() (homes []Home) {
	if t.logged {
		homes = append(homes, InLog)
	}
	if t.spilled {
		homes = append(homes, InScratch)
	}
	return homes
}

// subtract takes a message out of the counts, and leaves the range as it is.
func (t *tail) subtract(e *Entry) {
	t.count--
	t.bytes -= int64(e.Size)
	if e.Home() == InScratch {
		t.spilledBytes -= int64(e.Size)
	}
}

// advance takes a loaded entry off the front. After the last, it returns the bytes that no entry accounted for.
func (t *tail) advance(e *Entry) (unexplained int64) {
	t.from = e.Seq + 1
	t.except = t.exceptFrom(t.from)
	t.subtract(e)
	if t.count == 0 {
		unexplained = t.bytes
		t.reset()
	}
	return unexplained
}

func (t *tail) reset() { *t = tail{everSpilled: t.everSpilled} }

// settle removes the whole tail from storage.
func (t *tail) settle(s *Step, lane journal.LaneID) {
	from, weight := t.from, t.bytes
	for _, skipped := range append(t.except, span{from: t.last + 1}) {
		if end := skipped.from; end > from {
			if t.logged {
				s.log.Settle(lane, from, end-1, weight-t.spilledBytes)
			}
			if t.spilled {
				s.batch(InScratch).Settle(lane, from, end-1, 0)
			}
			weight, t.spilledBytes = 0, 0
		}
		from = skipped.to + 1
	}
	t.reset()
}
