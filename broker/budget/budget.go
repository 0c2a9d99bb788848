// Package budget shares a broker's memory and disk among accounts, one for each
// virtual host, and decides whose publishers must wait.
//
// It owns the numbers and the rules. It knows nothing of queues or connections:
// they charge an account for what they take, and ask it whether there is room.
package budget

import (
	"log/slog"
	"sync"
	"sync/atomic"
)

// Config is what a Budget is made from.
type Config struct {
	// MemoryLimit is what the whole process may use, in bytes.
	MemoryLimit int64
	// Disk returns the volume's free bytes, and the level at which every publisher is blocked.
	// It is nil if they are not known.
	Disk func() (free, reserve int64)
	// Measure brings the accounts' stored bytes up to date. It may be nil.
	Measure func()
	Logger  *slog.Logger
}

// Budget is all the memory and disk of one broker.
type Budget struct {
	config Config
	pools  [kinds]pool
	// capacity bounds the pools together.
	capacity int64

	// written counts the bytes that Spend has been told of. A review is due
	// before they reach writeLimit.
	written, writeLimit atomic.Int64
	// diskExhausted says that even the broker's own moves must stop.
	diskExhausted atomic.Bool
	alarm         atomic.Pointer[Alarm]
	reviewSoon    chan struct{}
	// reviewed is closed by the next review to start.
	reviewed atomic.Pointer[chan struct{}]
	heap     heap
	partner  atomic.Pointer[Budget]

	mu       sync.Mutex
	accounts map[*Account]struct{}
	frozen   bool
}

// New returns a budget with no accounts. Alarms are raised only while Run runs.
func New(config Config) *Budget {
	b := &Budget{
		config: config, capacity: totalCapacity(config.MemoryLimit),
		reviewSoon: make(chan struct{}, 1), accounts: map[*Account]struct{}{},
	}
	for kind, share := range shares {
		b.pools[kind].capacity = config.MemoryLimit / 100 * share
	}
	b.pools[Cache].capacity = min(b.pools[Cache].capacity, maxCache)
	b.pools[Connections].capacity = connectionsCapacity(config.MemoryLimit)
	b.reviewed.Store(new(make(chan struct{})))
	return b
}

// Account is what one virtual host, or one group of them, uses. It is safe for concurrent use.
type Account struct {
	budget *Budget
	name   string
	memory [kinds]atomic.Int64
	disk   disk
	// storage is what it holds as a quota counts it.
	storage atomic.Int64
	// overdrawn says that even the broker's own moves must slow down.
	overdrawn atomic.Bool

	quota atomic.Int64
	group atomic.Pointer[Account]
	// quotaLeft is what may be published before the quota must be looked at again.
	quotaLeft atomic.Int64
	// members is the storage of the accounts in this group, at the last review.
	members atomic.Int64
	alarm   atomic.Pointer[Alarm]

	partner atomic.Pointer[Account]
	// borrowsAlarm says that its alarm is its partner's.
	borrowsAlarm atomic.Bool
}

// NoQuota is the quota of an account that has none.
const NoQuota = -1

// Open returns a new account. The name, such as "vhost 'shop'", is used in its alarms.
func (b *Budget) Open(name string) *Account {
	a := &Account{budget: b, name: name}
	a.quota.Store(NoQuota)
	a.quotaLeft.Store(unlimited)
	b.mu.Lock()
	b.accounts[a] = struct{}{}
	b.mu.Unlock()
	b.Review()
	return a
}

// Close ends the account's alarms. What it was charged must still be given back.
func (a *Account) Close() {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	delete(a.budget.accounts, a)
	replaceAlarm(&a.alarm, nil)
}

// SetQuota bounds the account's storage, and that of the accounts in its group.
func (a *Account) SetQuota(bytes int64) {
	if a.quota.Swap(bytes) != bytes {
		a.quotaLeft.Store(0)
		a.budget.Review()
	}
}

// SetGroup counts the account's storage against another's quota too. Nil ends that. Groups do not nest.
func (a *Account) SetGroup(group *Account) {
	if a.group.Swap(group) != group {
		a.quotaLeft.Store(0)
		a.budget.Review()
	}
}

// Usage is what an account uses, in bytes.
type Usage struct {
	Memory int64
	// Disk counts a message once, however many queues hold it.
	Disk int64
	// Storage is what a quota bounds. It counts each message once for each queue, on disk
	// or in memory, and also deduplication ids and the accounts in its group.
	Storage int64
}

// Usage says what the account uses.
func (a *Account) Usage() Usage {
	usage := Usage{Disk: a.disk.used.Load(), Storage: a.storage.Load() + a.members.Load()}
	for kind := range kinds {
		usage.Memory += a.Holds(kind)
	}
	return usage
}
