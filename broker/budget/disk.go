package budget

import (
	"math"
	"sync"
	"sync/atomic"
)

const (
	unlimited = math.MaxInt64 / 2
	// reviewEvery is how many written bytes start a review that nobody waits for.
	reviewEvery = 2 << 20
)

// Size is what some messages take on disk. One that several queues were given is stored once.
type Size struct {
	// Shared divides each message among the queues that were given it, and Whole counts it in full.
	Shared, Whole int64
}

// disk estimates what an account takes on the volume. The sum of its queues' shares is too
// low once some have let a message go, but no queue takes more than the account does.
type disk struct {
	used atomic.Int64

	mu                sync.Mutex
	shared            int64
	largest, itsQueue int64
}

// Store notes that what a queue has on disk has changed.
func (a *Account) Store(queue uint64, before, after Size) {
	a.AddStorage(after.Whole - before.Whole)
	d := &a.disk
	d.mu.Lock()
	defer d.mu.Unlock()
	d.shared += after.Shared - before.Shared
	if after.Whole >= d.largest || int64(queue) == d.itsQueue && before.Whole == d.largest {
		d.largest, d.itsQueue = after.Whole, int64(queue)
	}
	d.used.Store(max(d.shared, d.largest))
}

// AddStorage counts against the quota what is not a message on disk.
func (a *Account) AddStorage(bytes int64) { a.storage.Add(bytes) }

// Overdrawn reports whether the account is low on disk, or well past its quota. Its dead letters
// must then slow down too, since each is larger than its original and may reach many queues.
func (a *Account) Overdrawn() bool { return a.overdrawn.Load() }

// Spend notes messages that are on their way to disk: their size, and their size counted once for each queue.
// It reports whether that used up the room that the last review found. The writer must then wait
// for its messages to be stored, and for a Review, before it looks at its Alarm and writes more.
func (a *Account) Spend(bytes, copies int64) (exhausted bool) {
	b := a.budget
	written := b.written.Add(bytes)
	if written/reviewEvery != (written-bytes)/reviewEvery {
		b.Review()
	}
	return a.quotaLeft.Add(-copies) <= 0 || written > b.writeLimit.Load()
}

// TryWrite sets room aside for a write, unless what the last review found has been used up.
// Without that, many writers at once could each go past it by a large message.
func (b *Budget) TryWrite(bytes int64) bool {
	if b.written.Add(bytes)-bytes > b.writeLimit.Load() {
		b.written.Add(-bytes)
		return false
	}
	return true
}

// DiskExhausted reports whether the volume has room only for the records that free some.
func (b *Budget) DiskExhausted() bool { return b.diskExhausted.Load() }

// volume is the disk as one review found it.
//
// Above the reserve lies a margin, at the top of which the heaviest account is blocked alone. As the others
// use the margin up, ever lighter ones join it. What was let in before can take much of the margin at
// once, so bystanders go on into the first half of the reserve.
type volume struct {
	free, reserve, margin int64
	heaviest              int64
}

func (b *Budget) measureVolume() volume {
	if b.config.Disk == nil {
		return volume{free: unlimited}
	}
	free, reserve := b.config.Disk()
	// Messages that have been let in will be written, whatever alarm is raised now.
	return volume{free: free - b.Used(Receiving), reserve: reserve, margin: min(reserve/2, 256<<20)}
}

// blocks reports whether an account that stores that much must wait. One that
// is waiting goes on a little later, so that its alarm does not flap.
func (v volume) blocks(stored int64, waiting bool) bool {
	left := v.free - v.reserve
	if waiting {
		left -= v.margin / 4
	}
	switch {
	case left >= v.margin:
		return false
	case left <= 0:
		return left <= -v.reserve/2 || !isBystander(stored, v.heaviest, v.reserve/2)
	}
	return stored > 0 && float64(stored)/float64(v.heaviest) >= float64(left)/float64(v.margin)
}

// isBystander reports whether an account holds next to nothing, while the heaviest holds enough to have caused a shortage.
func isBystander(holds, heaviest, enough int64) bool {
	return heaviest >= enough && holds <= heaviest/16
}

// writable is how much may be written before the volume must be measured again.
func (v volume) writable() int64 {
	left := v.free - v.reserve
	return max((left-v.margin)/2, min(left, v.margin)/8, 64<<10)
}

// Reserve is the configured reserve or, if that is zero, one to suit a volume of this size.
func Reserve(configured, volume int64) int64 {
	if configured > 0 {
		return configured
	}
	return min(volume/5, 256<<20)
}
