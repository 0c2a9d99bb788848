package budget

import (
	"slices"
	"sync"
	"sync/atomic"
)

// Kind is a use of memory. Each has a pool of its own, so that none can starve another.
type Kind uint8

// The kinds of memory.
const (
	// Cache is the messages that queues keep in memory. Past it they are kept only on disk.
	Cache Kind = iota
	// State is what cannot be paged out: topology, channels, consumers and unacknowledged
	// deliveries. An account that has no room for more has an alarm.
	State
	// Connections is what each takes just by being open.
	Connections
	// Buffers are the enlarged read buffers of busy connections.
	Buffers
	// Receiving is messages that have arrived in part.
	Receiving
	// Sending is large messages on their way to consumers.
	Sending
	// Transactions is the messages of open transactions.
	Transactions
	kinds
)

// The pools' shares of the memory limit, in percent. They are seldom full together, so they
// add up to more than totalShare, which bounds their sum. The rest is for the log's buffers,
// the store's cache, reads under way, garbage, the program and the kernel's socket buffers.
var shares = [kinds]int64{Cache: 12, State: 55, Buffers: 6, Receiving: 13, Sending: 20, Transactions: 28}

// ConnectionSize is the least that a connection takes of the Connections pool.
// It covers its stacks, and its session's first few channels and consumers.
const ConnectionSize = 24 << 10

const (
	totalShare = 58
	maxCache   = 1 << 30
	// fixedUse is about what the log's buffers, Go's runtime and the like take under load, however low the limit.
	fixedUse = 40 << 20
)

// connectionsCapacity leaves an account that is alone one connection for each 64 KiB of the limit.
func connectionsCapacity(memoryLimit int64) int64 {
	return memoryLimit / (64 << 10) * ConnectionSize / threshold * (threshold + 1)
}

// totalCapacity bounds the pools together, so that full pools leave the heap short of its own alarm.
func totalCapacity(memoryLimit int64) int64 {
	return min(memoryLimit/100*totalShare, max(HeapLimit(memoryLimit)-fixedUse, connectionsCapacity(memoryLimit)+1<<20))
}

// An account may hold at most this many times what is still free in a pool: the dynamic threshold
// of network switches. So the heaviest runs out first, and always leaves some for the others.
const threshold = 8

type pool struct {
	capacity int64
	used     atomic.Int64

	// awaited says that waiters is not empty.
	awaited atomic.Bool
	mu      sync.Mutex
	waiters []waiter
	// waking says that a goroutine is going through the waiters, and again that it must do so once more.
	waking, again bool
}

type waiter struct {
	account *Account
	bytes   int64
	ready   func()
}

// MemoryLimit is what the whole process may use.
func (b *Budget) MemoryLimit() int64 { return b.config.MemoryLimit }

// Unused is what all the pools together can still give.
func (b *Budget) Unused() int64 {
	unused := b.capacity - b.usedInAll()
	if partner := b.partner.Load(); partner != nil {
		unused -= partner.usedInAll()
	}
	return unused
}

func (b *Budget) usedInAll() (used int64) {
	for kind := range b.pools {
		used += b.pools[kind].used.Load()
	}
	return used
}

// Used is what all accounts hold of one kind.
func (b *Budget) Used(kind Kind) int64 {
	used := b.pools[kind].used.Load()
	if partner := b.partner.Load(); partner != nil {
		used += partner.pools[kind].used.Load()
	}
	return used
}

// Capacity is the most that all accounts may hold of one kind.
func (b *Budget) Capacity(kind Kind) int64 { return b.pools[kind].capacity }

func (b *Budget) free(kind Kind) int64 { return min(b.Capacity(kind)-b.Used(kind), b.Unused()) }

// Holds is how much of a kind the account has.
func (a *Account) Holds(kind Kind) int64 {
	held := a.memory[kind].Load()
	if partner := a.partner.Load(); partner != nil {
		held += partner.memory[kind].Load()
	}
	return held
}

// Room is how much more of a kind the account may take. It is negative when the account has too much.
func (a *Account) Room(kind Kind) int64 {
	return (threshold*a.budget.free(kind) - a.Holds(kind)) / (threshold + 1)
}

// Affords reports whether the account may take that much more. One that holds none
// of a kind may take any size while the pool has room, or the largest message could never pass.
func (a *Account) Affords(kind Kind, bytes int64) bool {
	return bytes <= a.Room(kind) || a.Holds(kind) == 0 && (a.budget.free(kind) > 0 || a.budget.Used(kind) == 0)
}

// Take charges the account if it can afford that, and reports whether it did.
func (a *Account) Take(kind Kind, bytes int64) bool {
	p := &a.budget.pools[kind]
	p.mu.Lock()
	defer p.mu.Unlock()
	if !a.Affords(kind, bytes) {
		return false
	}
	a.Charge(kind, bytes)
	return true
}

// Charge adds to what the account holds, whether or not it can afford that. A negative size gives memory back.
func (a *Account) Charge(kind Kind, bytes int64) {
	b := a.budget
	a.memory[kind].Add(bytes)
	b.pools[kind].used.Add(bytes)
	switch {
	case bytes < 0 && b.pools[kind].awaited.Load():
		b.wake(kind)
	case kind == State && (a.Room(State) <= 0) != a.Alarm().Has(LowOnMemory):
		b.Review()
		if partner := b.partner.Load(); partner != nil {
			partner.Review()
		}
	}
}

// Notify calls ready once the account can afford that much. Waiters are called one
// at a time, oldest first, so each can take what it waited for before the next is asked.
func (a *Account) Notify(kind Kind, bytes int64, ready func()) {
	p := &a.budget.pools[kind]
	p.mu.Lock()
	p.waiters = append(p.waiters, waiter{a, bytes, ready})
	p.awaited.Store(true)
	p.mu.Unlock()
	a.budget.wake(kind)
}

// wake has a pool's waiters looked at. It may be called with any lock of the caller's held.
func (b *Budget) wake(kind Kind) {
	p := &b.pools[kind]
	p.mu.Lock()
	defer p.mu.Unlock()
	p.again = true
	if !p.waking {
		p.waking = true
		go p.callWaiters(kind)
	}
}

func (p *pool) callWaiters(kind Kind) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.again {
		p.again = false
		// Within an account, small requests must not overtake a large one for ever.
		refused := map[*Account]bool{}
		for i := 0; i < len(p.waiters); {
			w := p.waiters[i]
			if refused[w.account] || !w.account.Affords(kind, w.bytes) {
				refused[w.account] = true
				i++
				continue
			}
			p.waiters = slices.Delete(p.waiters, i, i+1)
			p.mu.Unlock()
			w.ready()
			p.mu.Lock()
		}
	}
	p.waking = false
	p.awaited.Store(len(p.waiters) > 0)
}
