package budget

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/warren-mq/warren/internal/chans"
)

// The reasons for an Alarm, in RabbitMQ's words. An account at its quota has one that names the limit.
const (
	LowOnMemory = "low on memory"
	LowOnDisk   = "low on disk"
)

// Alarm says why publishers are blocked. It never changes, and nil is no alarm.
type Alarm struct {
	Reasons []string
	// Over is closed when the reasons change or end.
	Over chan struct{}
}

// Has reports whether this is one of the reasons.
func (a *Alarm) Has(reason string) bool { return a != nil && slices.Contains(a.Reasons, reason) }

func (a *Alarm) String() string { return strings.Join(a.Reasons, " & ") }

// Alarm is nil unless the account's publishers must wait.
func (a *Account) Alarm() *Alarm {
	if broker := a.partner.Load(); broker != nil && a.borrowsAlarm.Load() {
		return broker.alarm.Load()
	}
	return a.alarm.Load()
}

// Alarm is nil unless some account waits for memory or disk. Quotas do not count.
func (b *Budget) Alarm() *Alarm { return b.alarm.Load() }

// replaceAlarm reports whether the reasons changed.
func replaceAlarm(alarm *atomic.Pointer[Alarm], reasons []string) bool {
	old := alarm.Load()
	if old == nil && reasons == nil || old != nil && slices.Equal(old.Reasons, reasons) {
		return false
	}
	if reasons == nil {
		alarm.Store(nil)
	} else {
		alarm.Store(&Alarm{reasons, make(chan struct{})})
	}
	if old != nil {
		close(old.Over)
	}
	return true
}

// Review asks for the alarms to be brought up to date, and returns a channel that is closed when they are.
func (b *Budget) Review() <-chan struct{} {
	done := *b.reviewed.Load()
	chans.Signal(b.reviewSoon)
	return done
}

// Run keeps the alarms up to date until done is closed.
func (b *Budget) Run(done <-chan struct{}) {
	defer func() { close(*b.reviewed.Load()) }()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-done:
			return
		case <-b.reviewSoon:
		case <-timer.C:
		}
		reviewed := b.reviewed.Swap(new(make(chan struct{})))
		interval := time.Second
		if b.review() {
			interval /= 10
		}
		close(*reviewed)
		timer.Reset(interval)
	}
}

// Freeze leaves the alarms as they are from now on. A broker that is closing gives back what
// it has been charged, but its successor will hold the same, so publishers must not go on.
func (b *Budget) Freeze() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.frozen = true
}

// review raises and ends alarms, and reports whether any account has one.
func (b *Budget) review() (alarmed bool) {
	written := b.written.Load()
	if b.config.Measure != nil {
		b.config.Measure()
	}
	h := b.heap.check(b.config.MemoryLimit, written)
	v := b.measureVolume()
	b.writeLimit.Store(written + v.writable())
	b.diskExhausted.Store(v.free < v.reserve/2)

	b.mu.Lock()
	defer b.mu.Unlock()
	if b.frozen {
		return false
	}
	groups := map[*Account]int64{}
	for a := range b.accounts {
		v.heaviest = max(v.heaviest, a.disk.used.Load())
		h.heaviest = max(h.heaviest, a.Usage().Memory)
		if group := a.group.Load(); group != nil {
			groups[group] += a.storage.Load()
		}
	}
	for a := range b.accounts {
		a.members.Store(groups[a])
	}
	var memory, disk bool
	for a := range b.accounts {
		a.review(h, v)
		alarm := a.Alarm()
		memory, disk, alarmed = memory || alarm.Has(LowOnMemory), disk || alarm.Has(LowOnDisk), alarmed || alarm != nil
	}
	replaceAlarm(&b.alarm, shortages(memory, disk))

	// Room in one pool can come from another, which wakes nobody.
	for kind := range kinds {
		if b.pools[kind].awaited.Load() {
			b.wake(kind)
		}
	}
	return alarmed
}

func shortages(memory, disk bool) (reasons []string) {
	if memory {
		reasons = append(reasons, LowOnMemory)
	}
	if disk {
		reasons = append(reasons, LowOnDisk)
	}
	return reasons
}

func (a *Account) review(h heapState, v volume) {
	lowOnDisk := v.blocks(a.disk.used.Load(), a.Alarm().Has(LowOnDisk))
	reasons := shortages(h.blocks(a.Usage().Memory) || a.Room(State) <= 0, lowOnDisk)
	overdrawn := lowOnDisk
	quotaLeft := int64(unlimited)
	for _, bound := range [...]*Account{a, a.group.Load()} {
		if bound == nil || bound.quota.Load() == NoQuota {
			continue
		}
		quota := bound.quota.Load()
		left := quota - bound.Usage().Storage
		quotaLeft = min(quotaLeft, left)
		overdrawn = overdrawn || -left > quota/4
		if left <= 0 {
			reasons = append(reasons, fmt.Sprintf("at the storage limit of %s (%d bytes)", bound.name, quota))
		}
	}
	// What is on its way to the disk has not been measured, so room is granted anew only once the last is used up.
	if granted := a.quotaLeft.Load(); granted <= 0 || quotaLeft < granted {
		a.quotaLeft.Store(quotaLeft)
	}
	a.overdrawn.Store(overdrawn)
	if !replaceAlarm(&a.alarm, reasons) {
		return
	}
	if logger := a.budget.config.Logger; reasons == nil {
		logger.Info("publishers may go on", "of", a.name)
	} else {
		logger.Warn("publishers are blocked", "of", a.name, "reasons", reasons)
	}
}
