package core

import (
	"time"

	"github.com/warren-mq/warren/broker/queue"
)

// Backoff is how long a publisher should wait. The zero value is not at all.
type Backoff struct {
	longest time.Duration
	// caughtUp, unless it is nil, is closed when the wait may end early.
	caughtUp <-chan struct{}
}

// Wait waits. No lock may be held.
func (b Backoff) Wait() {
	if b.longest > 0 {
		select {
		case <-b.caughtUp:
		case <-time.After(b.longest):
		}
	}
}

// Then adds a later batch's backoff.
func (b Backoff) Then(next Backoff) Backoff {
	if next.longest == 0 {
		return b
	}
	return Backoff{b.longest + next.longest, next.caughtUp}
}

// Backoff says how the publisher of a committed batch should wait, having first
// waited for the log to keep up.
func (b *Batch) Backoff() Backoff {
	// inAFlood is the wait for each byte.
	const inAFlood = 3 * time.Nanosecond
	b.paceRequeues()
	if len(b.publications) == 0 {
		return Backoff{}
	}
	if b.session != nil && b.heavy() {
		b.session.pace.heavyAt = b.appliedAt
	}
	b.throttle()
	if debt := b.cpuDebt(); debt > 0 {
		return Backoff{longest: debt}
	}
	// Left alone, a flood takes the CPU that its consumers need, and then spills to disk.
	// The lightest of its batches are not worth a timer.
	for i := 0; b.bytes >= 2*heavyBatch && i < len(b.queues); i++ {
		if caughtUp := b.queues[i].lagging(); caughtUp != nil {
			return Backoff{min(time.Duration(b.bytes)*inAFlood, atWork*time.Millisecond), caughtUp}
		}
	}
	return Backoff{}
}

// atWork is how many milliseconds after a delivery the consumers still count as working.
const atWork = 20

func backlogged(counts queue.Counts) bool { return counts.ReadyBytes+counts.Ready*256 > 4<<20 }

// lagging returns nil, unless consumers are at work on the queue and yet it grows.
// The channel is then closed when they catch up.
func (q *Queue) lagging() <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !backlogged(q.reported) || q.stream != nil || q.state.Settings().Subscriber || now()-q.lastDelivery >= atWork {
		return nil
	}
	if q.caughtUp == nil {
		q.caughtUp = make(chan struct{})
	}
	return q.caughtUp
}

// noticeCatchingUp ends the waits that lagging began. The queue is locked.
func (q *Queue) noticeCatchingUp() {
	if q.caughtUp != nil && !backlogged(q.reported) {
		close(q.caughtUp)
		q.caughtUp = nil
	}
}
