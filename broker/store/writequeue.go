package store

import (
	"sync"
	"sync/atomic"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/internal/chans"
)

// A writeQueue carries records from callers that must not wait to the one
// goroutine that writes them.
type writeQueue struct {
	size    atomic.Int64 // pushed and not yet done
	wake    chan struct{}
	closing chan struct{}

	mu              sync.Mutex
	chunks          [][]byte
	spare           []byte
	pushed, written int64
	progress        chan struct{} // closed when written next grows; nil if nobody waits
}

func (q *writeQueue) init() {
	q.wake, q.closing = make(chan struct{}, 1), make(chan struct{})
}

// push copies whole records to the end of the queue.
func (q *writeQueue) push(records []byte) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(records) == 0 || chans.Closed(q.closing) {
		return
	}
	if n := len(q.chunks); n == 0 || len(q.chunks[n-1])+len(records) > scratchChunkSize {
		q.chunks = append(q.chunks, q.spare)
		q.spare = nil
	}
	last := &q.chunks[len(q.chunks)-1]
	*last = append(*last, records...)
	q.pushed += int64(len(records))
	q.size.Add(int64(len(records)))
	chans.Signal(q.wake)
}

// next waits for the oldest chunk, which goes to done. It returns nil once the queue is closed.
func (q *writeQueue) next() []byte {
	for {
		q.mu.Lock()
		var chunk []byte
		if len(q.chunks) > 0 {
			chunk = q.chunks[0]
			q.chunks[0], q.chunks = nil, q.chunks[1:]
		}
		q.mu.Unlock()
		if chunk != nil {
			return chunk
		}
		select {
		case <-q.wake:
		case <-q.closing:
			return nil
		}
	}
}

func (q *writeQueue) done(chunk []byte) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.written += int64(len(chunk))
	q.size.Add(-int64(len(chunk)))
	if cap(chunk) <= 2*scratchChunkSize {
		q.spare = chunk[:0]
	}
	if q.progress != nil {
		close(q.progress)
		q.progress = nil
	}
}

// position counts the bytes that have been pushed, and those that are done.
func (q *writeQueue) position() journal.Progress {
	q.mu.Lock()
	defer q.mu.Unlock()
	return journal.Progress{Given: journal.Ticket(q.pushed), Visible: journal.Ticket(q.written)}
}

// flush waits until all that was pushed before it is done. It returns false if the queue is closed.
func (q *writeQueue) flush() bool { return q.wait(0, nil) }

func (q *writeQueue) throttle(done <-chan struct{}) {
	if q.size.Load() > maxScratchQueued {
		q.wait(maxScratchQueued, done)
	}
}

// wait reports whether it saw all but slack bytes of what was pushed before it done.
func (q *writeQueue) wait(slack int64, done <-chan struct{}) bool {
	q.mu.Lock()
	for goal := q.pushed - slack; q.written < goal; {
		if q.progress == nil {
			q.progress = make(chan struct{})
		}
		progress := q.progress
		q.mu.Unlock()
		select {
		case <-progress:
		case <-done:
			return false
		case <-q.closing:
			return false
		}
		q.mu.Lock()
	}
	q.mu.Unlock()
	return !chans.Closed(q.closing)
}

// close discards what is queued, and ends every wait.
func (q *writeQueue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !chans.Closed(q.closing) {
		q.chunks, q.spare = nil, nil
		close(q.closing)
	}
}
