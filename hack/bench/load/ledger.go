package load

import (
	"sync"

	"github.com/warren-mq/warren/hack/bench/light"
)

// ledger compares what was published with what arrived, and holds publishers to their lead.
type ledger struct {
	lead   int64
	copies int

	mu   sync.Mutex
	room sync.Cond
	// owed is the number of deliveries that publishers have reserved, of at most limit.
	owed, limit int64
	// expected is complete only once the publishers have ended.
	expected, arrived light.Tally
}

func newLedger(shape Shape) *ledger {
	l := &ledger{lead: shape.Lead, copies: shape.copies(), limit: Unbounded}
	l.room.L = &l.mu
	return l
}

// reserve waits for leave to publish up to n messages. It returns 0 when publishing is over.
func (l *ledger) reserve(n int) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.owed < l.limit && l.owed-l.arrived.Count >= l.lead {
		l.room.Wait()
	}
	n = int(max(0, min(int64(n), (l.limit-l.owed)/int64(l.copies))))
	l.owed += int64(n * l.copies)
	if l.owed >= l.limit || l.owed-l.arrived.Count < l.lead {
		l.room.Signal() // Waking one at a time spares a crowd of publishers a stampede.
	}
	return n
}

// allow ends publishing after that many more messages.
func (l *ledger) allow(messages int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.limit = l.owed + messages*int64(l.copies)
	l.room.Broadcast()
}

func (l *ledger) published(sent light.Tally) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.expected.Merge(sent, l.copies)
}

func (l *ledger) received(got light.Tally) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.arrived.Merge(got, 1)
	l.room.Signal()
}

// progress counts the deliveries that are owed and that have arrived.
func (l *ledger) progress() (owed, arrived int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.owed, l.arrived.Count
}

func (l *ledger) check() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.expected.Check(l.arrived)
}
