package queue

import (
	"iter"
	"maps"
	"slices"
)

// Obstacle is what keeps messages from leaving for their exchange: the id of a
// queue that has no room for them, or one of the values below.
type Obstacle uint64

const (
	// NoRoute stops the messages that reach no queue.
	NoRoute Obstacle = 0
	// Untried has the messages that Retry has lined up to be routed again.
	Untried Obstacle = 1 << 63
)

// waiting is the messages that could not leave, in a line for each obstacle,
// so that those for one full queue hold up none for another.
type waiting struct {
	lines map[Obstacle]*line
	tally
}

// tally is a number of messages, and the size of their bodies.
type tally struct{ count, bytes int64 }

func (t *tally) add(e *Entry)    { t.count, t.bytes = t.count+1, t.bytes+int64(e.Size) }
func (t *tally) remove(e *Entry) { t.count, t.bytes = t.count-1, t.bytes-int64(e.Size) }

// line is messages in the order that they died. Those in front have been tried again, in vain.
type line struct {
	front []Entry
	rest  []*Packed
}

func (l *line) empty() bool { return len(l.front) == 0 && len(l.rest) == 0 }

func (l *line) first() *Entry {
	if len(l.front) > 0 {
		return &l.front[0]
	}
	return &l.rest[0].first
}

func (l *line) push(e Entry) {
	// A long line is in pieces, so that growing it never copies much.
	const pieceLength = 1 << 16
	if len(l.rest) == 0 || l.rest[len(l.rest)-1].Len() == pieceLength {
		l.rest = append(l.rest, new(Packed))
	}
	l.rest[len(l.rest)-1].Push(e)
}

func (l *line) pop() (e Entry) {
	if len(l.front) > 0 {
		e, l.front = l.front[0], l.front[1:]
		return e
	}
	e = l.rest[0].Pop()
	if l.rest[0].Len() == 0 {
		l.rest[0], l.rest = nil, l.rest[1:]
	}
	return e
}

func (w *waiting) line(obstacle Obstacle) *line {
	if w.lines[obstacle] == nil {
		if w.lines == nil {
			w.lines = map[Obstacle]*line{}
		}
		w.lines[obstacle] = new(line)
	}
	return w.lines[obstacle]
}

func (w *waiting) memory() (bytes int64) {
	// Packed entries take less, but their lists grow by doubling.
	const perEntry, perLine = 6, 256
	return w.count*perEntry + int64(len(w.lines))*perLine
}

// all yields the entries, one line after another.
func (w *waiting) all() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for _, obstacle := range w.obstacles() {
			l := w.lines[obstacle]
			for _, e := range l.front {
				if !yield(e) {
					return
				}
			}
			for _, piece := range l.rest {
				for e := range piece.All() {
					if !yield(e) {
						return
					}
				}
			}
		}
	}
}

func (w *waiting) obstacles() []Obstacle { return slices.Sorted(maps.Keys(w.lines)) }

// Obstacles lists what the queue's messages wait for.
func (q *Queue) Obstacles() []Obstacle { return q.waiting.obstacles() }

// WaitsFor returns the body size of the first message that waits for an obstacle, if any does.
func (q *Queue) WaitsFor(obstacle Obstacle) (size int64, waits bool) {
	if l := q.waiting.lines[obstacle]; l != nil {
		return int64(l.first().Size), true
	}
	return 0, false
}

// leave lines up an entry that is in no list for the queue's exchange.
func (q *Queue) leave(e Entry, reason Reason) {
	e.setReason(reason)
	q.leaving.push(e)
	q.leavingBytes += int64(e.Size)
}

// stopMoving takes back an entry that was handed out to be forwarded.
func (q *Queue) stopMoving(e *Entry) {
	q.moving--
	q.leavingBytes -= int64(e.Size)
}

// Leaving is the number of messages that are due at an exchange, and have not been tried.
func (q *Queue) Leaving() int { return q.leaving.Len() }

// TakeLeaving hands out messages that are due at an exchange.
// Each must come back through Forwarded, Wait or WaitAgain.
func (q *Queue) TakeLeaving(limit int) []Entry {
	taken := q.leaving.take(limit)
	q.moving += int64(len(taken))
	return taken
}

// TakeWaiting is TakeLeaving for the oldest of the messages that wait for an obstacle.
// It takes at least one if there is any, and beyond that no more than the limits.
func (q *Queue) TakeWaiting(obstacle Obstacle, count, bytes int64) (taken []Entry) {
	l := q.waiting.lines[obstacle]
	if l == nil {
		return nil
	}
	for bytes = min(bytes, maxLoadBytes); !l.empty(); {
		bytes -= int64(l.first().Size)
		if len(taken) > 0 && (bytes < 0 || int64(len(taken)) >= count) {
			break
		}
		e := l.pop()
		q.waiting.remove(&e)
		q.leavingBytes += int64(e.Size)
		taken = append(taken, e)
	}
	if l.empty() {
		delete(q.waiting.lines, obstacle)
	}
	q.moving += int64(len(taken))
	return taken
}

// Forwarded ends a message that has left.
func (q *Queue) Forwarded(s *Step, e Entry) {
	q.stopMoving(&e)
	q.remove(s, &e)
}

// Wait puts a message that could not leave at the back of its obstacle's line.
func (q *Queue) Wait(obstacle Obstacle, e Entry) {
	q.stopMoving(&e)
	q.shed(&e)
	q.waiting.add(&e)
	q.waiting.line(obstacle).push(e)
}

// WaitAgain returns messages to the front of the line that they were taken from.
func (q *Queue) WaitAgain(obstacle Obstacle, entries []Entry) {
	if len(entries) == 0 {
		return
	}
	for i := range entries {
		q.stopMoving(&entries[i])
		q.waiting.add(&entries[i])
	}
	l := q.waiting.line(obstacle)
	l.front = slices.Concat(entries, l.front)
}

// Retry lines up as Untried all that wait for an obstacle, unless that line is in use. It reports whether it did.
func (q *Queue) Retry(obstacle Obstacle) bool {
	lines := q.waiting.lines
	if lines[obstacle] == nil || lines[Untried] != nil {
		return false
	}
	lines[Untried] = lines[obstacle]
	delete(lines, obstacle)
	return true
}
