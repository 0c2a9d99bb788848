package queue

import (
	"container/heap"
	"slices"

	"github.com/warren-mq/warren/broker/journal"
)

// delayHeap orders entries by when they are due.
type delayHeap []Entry

func (h delayHeap) Len() int      { return len(h) }
func (h delayHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h delayHeap) Less(i, j int) bool {
	return h[i].deadline < h[j].deadline || h[i].deadline == h[j].deadline && h[i].Seq < h[j].Seq
}

// Push and Pop would box each entry, so add and take use heap.Fix instead.
func (*delayHeap) Push(any) { panic("unused") }
func (*delayHeap) Pop() any { panic("unused") }

func (h *delayHeap) add(e Entry) {
	*h = append(*h, e)
	heap.Fix(h, len(*h)-1)
}

func (h *delayHeap) take() Entry {
	first, last := (*h)[0], len(*h)-1
	(*h)[0], (*h)[last] = (*h)[last], Entry{}
	if *h = (*h)[:last]; last == 0 {
		*h = nil
		return first
	}
	if last < cap(*h)/4 {
		*h = slices.Clone(*h) // gives back what a burst took
	}
	heap.Fix(h, 0)
	return first
}

// delay holds an entry back until it is due.
func (q *Queue) delay(s *Step, e Entry, due int64) {
	e.deadline = due
	q.annotate(s, &e, due)
	q.delayed.add(e)
}

func (q *Queue) annotate(s *Step, e *Entry, due int64) {
	if e.Home() == InLog {
		s.log.Annotate(Stream(q.id, e.Priority), e.Seq, journal.Note{Due: due, Attempts: uint32(e.Attempts), Weight: e.Size})
	}
}

// releaseDelayed moves on the entries that are due, and returns when the next one is.
func (q *Queue) releaseDelayed(s *Step) int64 {
	// A bounded share at a time, so that a million due at once do not hold the queue.
	const share = 4096
	var retries []Entry
	for n := 0; n < share && q.leaving.Len() < share && len(q.delayed) > 0 && q.delayed[0].deadline <= s.Now; n++ {
		// Only a retry has been delivered before.
		if e := q.delayed.take(); e.Attempts > 0 {
			retries = append(retries, e)
		} else {
			e.setReason(Due)
			q.leaving.push(e)
		}
	}
	q.putBack(retries)
	if len(q.delayed) == 0 {
		return Unlimited
	}
	return max(q.delayed[0].deadline, s.Now+1)
}
