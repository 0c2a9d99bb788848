package replica

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren-mq/warren/broker/internal/buffers"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/internal/chans"
)

const (
	// lazyDelay is how long records that nobody waits for may gather.
	lazyDelay = 2 * time.Millisecond
	// eagerSize is the size at which a batch is worth a sync although nobody waits.
	eagerSize = 256 << 10
	// Publishers pause when the gathering batch, or all that is uncommitted, passes these.
	maxBatchSize       = 1536 << 10
	maxUncommittedSize = 4 << 20
	// usualBufferSize holds a full batch, and what publishers add before they pause.
	usualBufferSize = 2 << 20
	// floodRoom is about the most that one publisher adds at a time.
	floodRoom = 320 << 10
)

// Leadership is the journal.Log of one period as leader. A ticket is the number
// of a batch, and each batch becomes one Raft entry.
type Leadership struct {
	storedState
	journal.LevelGate

	wakeWriter chan<- struct{}
	done       chan struct{}
	draining   chan struct{}
	drain      func()
	release    func()
	copyAhead  atomic.Pointer[func(context.Context)]

	batchMu sync.Mutex
	batch   journal.Batch
	cut     journal.Ticket // the last batch taken; the next is gathering
	lazy    *time.Timer
	lazyFor journal.Ticket // the batch that set the timer, or 0 while it is idle

	ended     atomic.Bool
	wanted    atomic.Uint64
	committed atomic.Uint64
	gathered  atomic.Int64
	inFlight  atomic.Int64

	linger linger

	waitMu  sync.Mutex
	waiters []waiter
	room    sync.Cond
}

type waiter struct {
	ticket journal.Ticket
	wake   chan<- struct{}
}

var _ journal.Log = (*Leadership)(nil)

func newLeadership(state storedState, wakeWriter chan<- struct{}) *Leadership {
	l := &Leadership{storedState: state, wakeWriter: wakeWriter, done: make(chan struct{}), draining: make(chan struct{})}
	l.drain = sync.OnceFunc(func() { close(l.draining) })
	l.room.L = &l.waitMu
	l.linger.reached = make(chan struct{}, 1)
	l.lazy = time.AfterFunc(time.Hour, l.lazyExpired)
	l.lazy.Stop()
	return l
}

// Begin implements journal.Log.
func (l *Leadership) Begin() *journal.Batch {
	l.batchMu.Lock()
	if len(l.batch.Data) >= eagerSize {
		// Left to append, floods that arrive together would make garbage of every batch.
		l.batch.Data = buffers.Grow(l.batch.Data, floodRoom)
	}
	return &l.batch
}

// End implements journal.Log.
func (l *Leadership) End() journal.Ticket {
	defer l.batchMu.Unlock()
	size, ticket := len(l.batch.Data), l.cut+1
	switch {
	case l.ended.Load():
		l.batch.Data = l.batch.Data[:0]
		return ticket
	case size == 0:
		return l.cut
	case size >= eagerSize:
		l.want(ticket)
	case l.lazyFor == 0:
		l.lazyFor = ticket
		l.lazy.Reset(lazyDelay)
	}
	l.gathered.Store(int64(size))
	l.linger.gathered(int64(size))
	return ticket
}

// lazyExpired commits the batch that set the timer. The timer is left to run out
// when that batch is taken early, as setting it anew for each would cost more.
func (l *Leadership) lazyExpired() {
	l.batchMu.Lock()
	defer l.batchMu.Unlock()
	if l.lazyFor <= l.cut && len(l.batch.Data) > 0 {
		l.lazyFor = l.cut + 1
		l.lazy.Reset(lazyDelay)
		return
	}
	l.want(l.lazyFor)
	l.lazyFor = 0
}

// want has the writer take the batch with that ticket as soon as the disk is free.
func (l *Leadership) want(t journal.Ticket) {
	for wanted := l.wanted.Load(); wanted < uint64(t); wanted = l.wanted.Load() {
		if l.wanted.CompareAndSwap(wanted, uint64(t)) {
			chans.Signal(l.wakeWriter)
		}
	}
}

// Committed implements journal.Log.
func (l *Leadership) Committed() journal.Ticket { return journal.Ticket(l.committed.Load()) }

// Notify implements journal.Log.
func (l *Leadership) Notify(t journal.Ticket, wake chan<- struct{}) {
	l.waitMu.Lock()
	switch w := (waiter{t, wake}); {
	case t <= l.Committed():
		chans.Signal(wake)
	case chans.Closed(l.done), len(l.waiters) > 0 && l.waiters[len(l.waiters)-1] == w:
	default:
		l.waiters = append(l.waiters, w)
	}
	l.waitMu.Unlock()
	l.want(t)
}

// Wait implements journal.Log.
func (l *Leadership) Wait(t journal.Ticket) error {
	if t <= l.Committed() {
		return nil
	}
	wake := make(chan struct{}, 1)
	l.Notify(t, wake)
	select {
	case <-wake:
	case <-l.done:
	}
	if t > l.Committed() {
		return journal.ErrClosed
	}
	return nil
}

// Throttle implements journal.Log.
func (l *Leadership) Throttle() {
	if !l.full() {
		return
	}
	l.waitMu.Lock()
	defer l.waitMu.Unlock()
	for l.full() && !chans.Closed(l.done) {
		l.room.Wait()
	}
}

func (l *Leadership) full() bool {
	gathered := l.gathered.Load()
	return gathered > maxBatchSize || gathered+l.inFlight.Load() > maxUncommittedSize
}

// Done implements journal.Log.
func (l *Leadership) Done() <-chan struct{} { return l.done }

// Draining is closed when the member wants to hand over, or has ceased to lead. The
// holder should send its clients away, commit its last records if it can, and call Release.
func (l *Leadership) Draining() <-chan struct{} { return l.draining }

// Release ends the leadership, if it has not ended, and tells the member that
// the holder has stopped using it.
func (l *Leadership) Release() { l.release() }

// hasWanted says that the gathering batch is due to be taken. Only the caller of take may ask.
func (l *Leadership) hasWanted() bool { return l.wanted.Load() > uint64(l.cut) }

// take returns the gathering batch if it is wanted, and starts the next.
func (l *Leadership) take() []byte {
	l.batchMu.Lock()
	data := l.batch.Data
	if len(data) == 0 || l.ended.Load() || !l.hasWanted() {
		l.batchMu.Unlock()
		return nil
	}
	switch usual := min(cap(data), usualBufferSize); {
	case len(data) < usual/4:
		// A few records must not hold a large buffer while they wait for followers.
		data, l.batch.Data = append(buffers.Take(len(data)), data...), data[:0]
	case len(data) > usual && len(data) <= buffers.Largest:
		l.batch.Data = buffers.Take(len(data)) // Large messages tend to come in runs.
	default:
		l.batch.Data = buffers.Take(usual)
	}
	l.cut++
	l.inFlight.Add(int64(len(data)))
	throttled := l.gathered.Swap(0) > maxBatchSize
	l.batchMu.Unlock()

	if throttled {
		l.waitMu.Lock()
		l.room.Broadcast()
		l.waitMu.Unlock()
	}
	return data
}

// commit records that the oldest batch in flight, of that size, has been applied.
func (l *Leadership) commit(size int) {
	l.waitMu.Lock()
	defer l.waitMu.Unlock()
	committed := journal.Ticket(l.committed.Add(1))
	l.inFlight.Add(-int64(size))
	l.linger.busy.start()
	l.waiters = slices.DeleteFunc(l.waiters, func(w waiter) bool {
		if w.ticket <= committed {
			chans.Signal(w.wake)
		}
		return w.ticket <= committed
	})
	l.room.Broadcast()
}

// end does not wait for batchMu, whose holder may be stuck.
func (l *Leadership) end() {
	l.ended.Store(true)
	l.waitMu.Lock()
	defer l.waitMu.Unlock()
	close(l.done)
	l.drain()
	l.waiters = nil
	l.room.Broadcast()
}

// storedState is the part of a journal.Log that the store provides.
type storedState interface {
	journal.State
	journal.Metered
}
