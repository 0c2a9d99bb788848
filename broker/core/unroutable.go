package core

import (
	"bytes"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/wire"
)

// unroutable is what an exchange knows of the messages that reached no queue from it.
type unroutable struct {
	count, lastAt atomic.Int64
	// revision is the one at which the change log last listed the exchange for this.
	revision atomic.Uint64
	// recent is nil until there has been one, and while the account has no room.
	recent atomic.Pointer[misses]
}

// misses are the latest messages of the last few keys and senders, newest first.
type misses struct {
	mu   sync.Mutex
	last [10]miss
}

type miss struct {
	time int64
	key  []byte
	from sender
}

// missesSize allows for the longest keys, and for the names of the senders.
const missesSize = int64(unsafe.Sizeof(misses{})) + int64(len(misses{}.last))*(wire.MaxShortString+128)

// sender is a user at an address or, for a dead letter, a queue.
type sender struct{ user, address, queue string }

func (l *Login) sender() sender { return sender{user: l.Name, address: l.Address} }

func (q *Queue) sender() sender {
	if q.role == holding {
		return sender{} // Who published a delayed message is not kept.
	}
	return sender{queue: q.name}
}

func (s sender) shown() control.Sender {
	return control.Sender{User: s.user, Connection: s.address, FromQueue: s.queue}
}

// countUnroutable adds to the exchange's count and the broker's, and has the next report include it.
func (x *Exchange) countUnroutable(count int64) {
	u, changes := &x.unroutable, &x.vhost.broker.changes
	x.vhost.broker.totals.unroutable.Add(count)
	u.count.Add(count)
	if u.revision.Load() != changes.revision.Load() {
		u.revision.Store(changes.add(x.objectID()))
	}
}

// noteMiss remembers a message that reached no queue. It needs the topology's lock.
func (x *Exchange) noteMiss(key []byte, from sender) {
	time := now()
	x.unroutable.lastAt.Store(time)
	recent := x.recentMisses()
	if recent == nil {
		return
	}
	recent.mu.Lock()
	defer recent.mu.Unlock()
	// It takes the place of an earlier one of its kind, so that a flood of one key hides no other.
	last, at := recent.last[:], 0
	for at < len(last)-1 && (last[at].from != from || !bytes.Equal(last[at].key, key)) {
		at++
	}
	room := last[at].key[:0]
	copy(last[1:at+1], last)
	last[0] = miss{time, append(room, key...), from}
}

func (x *Exchange) recentMisses() *misses {
	recent, account := &x.unroutable.recent, x.vhost.account
	if recent.Load() == nil && takeSpare(account, missesSize) && !recent.CompareAndSwap(nil, new(misses)) {
		account.Charge(budget.State, -missesSize)
	}
	return recent.Load()
}

// forgetMisses is for an exchange that has been deleted.
func (x *Exchange) forgetMisses() {
	if x.unroutable.recent.Swap(nil) != nil {
		x.vhost.account.Charge(budget.State, -missesSize)
	}
}

// takeSpare charges for what the broker could do without, if that leaves the account far from blocking its publishers.
func takeSpare(account *budget.Account, bytes int64) bool {
	const margin = 4 << 20
	return account.Room(budget.State) > bytes+margin && account.Take(budget.State, bytes)
}

func (u *unroutable) shown() control.Unroutable {
	return control.Unroutable{Count: u.count.Load(), LastAt: u.lastAt.Load()}
}

// Misses lists an exchange's last unroutable messages, as far as the session could have read them.
func (s *Session) Misses(exchange string) ([]control.Miss, error) {
	x, err := s.readableExchange(exchange)
	if err != nil {
		return nil, err
	}
	all := []control.Miss{}
	recent := x.unroutable.recent.Load()
	if recent == nil {
		return all, nil
	}
	recent.mu.Lock()
	last := recent.last
	for i := range last {
		last[i].key = bytes.Clone(last[i].key)
	}
	recent.mu.Unlock()
	for _, m := range last {
		if m.time != 0 && s.mayReadKey(x, m.key) {
			all = append(all, control.Miss{Time: m.time, RoutingKey: string(m.key), Sender: m.from.shown()})
		}
	}
	return all, nil
}

// readableExchange finds an exchange that the session could bind a queue to.
func (s *Session) readableExchange(name string) (*Exchange, error) {
	if err := s.permit(auth.Read, exchangeKind, name); err != nil {
		return nil, err
	}
	s.vhost.mu.RLock()
	defer s.vhost.mu.RUnlock()
	if x := s.vhost.exchanges[name]; x != nil {
		return x, nil
	}
	return nil, notFound(exchangeKind, name, s.vhost)
}

// mayReadKey reports whether the session could get the messages that pass a readable exchange with a key.
// Nothing can be bound to the default exchange, so there it takes the right to read the queue of that name.
func (s *Session) mayReadKey(x *Exchange, key []byte) bool {
	s.vhost.mu.RLock()
	defer s.vhost.mu.RUnlock()
	if x.spec.Name != "" {
		return s.permitKeys(auth.Read, x, s.topicRights(x), key) == nil
	}
	if bytes.HasPrefix(key, []byte(replyPrefix)) || s.permit(auth.Read, queueKind, string(key)) != nil {
		return false
	}
	q := s.vhost.queues[string(key)]
	return q == nil || q.usableBy(s) && s.checkForeign(q) == nil
}
