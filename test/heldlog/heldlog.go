// Package heldlog is a log for tests of the broker.
package heldlog

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store"
	"github.com/warren-mq/warren/internal/chans"
)

// Log is a journal.Log whose commits a test can hold back. It keeps messages, and no definitions.
type Log struct {
	*store.Scratch
	journal.LevelGate
	done      chan struct{}
	committed atomic.Uint64

	mu      sync.Mutex
	batch   journal.Batch
	last    journal.Ticket
	holding bool
	waiting []chan<- struct{}
}

// New returns a log at the highest feature level, which lasts as long as the test.
func New(tb testing.TB) *Log { return NewAtLevel(tb, journal.MaxLevel) }

// NewAtLevel returns a log that stays at a feature level until the test calls RaiseLevel.
func NewAtLevel(tb testing.TB, level journal.Level) *Log {
	l := &Log{Scratch: NewScratch(tb), done: make(chan struct{})}
	l.RaiseLevel(level)
	return l
}

// NewScratch returns scratch files that last as long as the test.
func NewScratch(tb testing.TB) *store.Scratch {
	scratch, err := store.OpenScratch(tb.TempDir(), store.Options{})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = scratch.Close() })
	return scratch
}

// Depose ends the leadership.
func (l *Log) Depose() { close(l.done) }

// Definitions implements journal.Log.
func (*Log) Metadata(func(string, []byte)) {}

// Lanes implements journal.Log.
func (*Log) Lanes() []journal.LaneInfo { return nil }

// FindIDs implements journal.Log.
func (l *Log) FindIDs(set journal.IDSet, digests []journal.Digest, visit func(int, journal.ID)) error {
	// What is committed must be visible, and a scan waits for that.
	if err := l.ScanIDs(journal.IDSet{}, journal.Digest{}, func(journal.ID) bool { return false }); err != nil {
		return err
	}
	return l.Scratch.FindIDs(set, digests, visit)
}

// Throttle implements journal.Log.
func (*Log) Throttle() {}

// Done implements journal.Log.
func (l *Log) Done() <-chan struct{} { return l.done }

// Committed implements journal.Log.
func (l *Log) Committed() journal.Ticket { return journal.Ticket(l.committed.Load()) }

// Begin implements journal.Log.
func (l *Log) Begin() *journal.Batch {
	l.mu.Lock()
	return &l.batch
}

// End implements journal.Log.
func (l *Log) End() journal.Ticket {
	defer l.mu.Unlock()
	l.last++
	if !l.holding {
		l.commit()
	}
	return l.last
}

func (l *Log) commit() {
	l.Apply(&l.batch)
	l.batch.Data = l.batch.Data[:0]
	l.committed.Store(uint64(l.last))
	for _, wake := range l.waiting {
		chans.Signal(wake)
	}
	l.waiting = nil
}

// Hold keeps records from being committed, or commits them and goes on.
func (l *Log) Hold(holding bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.holding = holding
	if !holding {
		l.commit()
	}
}

// Notify implements journal.Log.
func (l *Log) Notify(t journal.Ticket, wake chan<- struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if t <= l.Committed() {
		chans.Signal(wake)
	} else {
		l.waiting = append(l.waiting, wake)
	}
}

// Wait implements journal.Log.
func (l *Log) Wait(t journal.Ticket) error {
	wake := make(chan struct{}, 1)
	l.Notify(t, wake)
	select {
	case <-wake:
		return nil
	case <-l.done:
		return journal.ErrClosed
	}
}
