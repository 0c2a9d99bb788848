package core

import (
	"runtime"
	"runtime/metrics"
	"slices"
	"sync/atomic"
	"time"

	"github.com/warren-mq/warren/internal/chans"
)

// The reasons for an Alarm, in RabbitMQ's words.
const (
	LowOnMemory = "low on memory"
	LowOnDisk   = "low on disk"
)

// Alarm says why publishers are blocked.
type Alarm struct {
	Reasons []string
	// Over is closed when the reasons change or end.
	Over chan struct{}
}

// Shares of the memory limit, in percent. What lies above the alarm is for
// garbage, the program itself and the kernel's socket buffers.
const (
	messageShare = 12
	slowShare    = 45
	alarmShare   = 55
)

// pressure shares memory among the queues, and holds publishers back when memory or disk runs low.
type pressure struct {
	broker *Broker
	// budget is for the messages that queues keep in memory, of which there are resident bytes.
	budget   int64
	resident atomic.Int64
	// readers bounds the reads from storage that are under way.
	readers chan struct{}

	published atomic.Int64
	recheck   chan struct{}
	slow      atomic.Bool
	alarm     atomic.Pointer[Alarm]
}

func (p *pressure) init(b *Broker) {
	p.broker = b
	p.budget = min(b.config.MemoryLimit/100*messageShare, 1<<30)
	p.readers = make(chan struct{}, min(max(b.config.MemoryLimit/8/int64(b.config.MaxMessageSize), 2), 8))
	p.recheck = make(chan struct{}, 1)
	p.check()
}

// Alarm is nil unless publishers must wait.
func (b *Broker) Alarm() *Alarm { return b.pressure.alarm.Load() }

// allowance is how much memory one queue's messages may take. It is a share of
// what is free, so however many queues fill theirs, some is left for the next.
func (p *pressure) allowance(consumed bool) int64 {
	most := int64(256 << 10)
	if consumed {
		most = 32 << 20
	}
	return min(most, (p.budget-p.resident.Load())/2)
}

// spend notes published bytes, so that a fast publisher is not left to the next timed check.
func (p *pressure) spend(bytes int64) {
	const checkEvery = 2 << 20
	if total := p.published.Add(bytes); total/checkEvery != (total-bytes)/checkEvery {
		chans.Signal(p.recheck)
	}
}

func (p *pressure) watch() {
	var trims trimmer
	for {
		interval := time.Second
		if p.alarm.Load() != nil {
			interval /= 4
		}
		select {
		case <-p.broker.closed:
			return
		case <-p.recheck:
		case <-time.After(interval):
		}
		p.check()
		trims.run(p.published.Load())
	}
}

func (p *pressure) check() {
	var reasons []string
	config, old := &p.broker.config, p.alarm.Load()
	memory, percent := MemoryInUse(), config.MemoryLimit/100
	if memory > alarmShare*percent {
		// Pooled buffers outlive one collection.
		runtime.GC()
		runtime.GC()
		if memory = MemoryInUse(); memory > alarmShare*percent {
			reasons = append(reasons, LowOnMemory)
		}
	}
	slow := memory > slowShare*percent
	if config.DiskSpace != nil {
		free, reserve := p.broker.DiskSpace()
		slow = slow || free < reserve+reserve/2
		// Resume a little above the reserve, so as not to flap.
		if free < reserve || free < reserve+reserve/8 && old != nil && slices.Contains(old.Reasons, LowOnDisk) {
			reasons = append(reasons, LowOnDisk)
		}
	}
	p.slow.Store(slow)
	if old == nil && reasons == nil || old != nil && slices.Equal(old.Reasons, reasons) {
		return
	}
	if reasons == nil {
		p.alarm.Store(nil)
		p.broker.logger.Info("publishers may go on")
	} else {
		p.alarm.Store(&Alarm{reasons, make(chan struct{})})
		p.broker.logger.Warn("publishers are blocked", "reasons", reasons)
	}
	if old != nil {
		close(old.Over)
	}
}

// DiskSpace returns the free bytes, and the level at which publishers are blocked.
func (b *Broker) DiskSpace() (free, reserve int64) {
	if b.config.DiskSpace == nil {
		return 0, 0
	}
	free, total := b.config.DiskSpace()
	return free, DiskReserve(b.config.DiskReserve, total)
}

// DiskReserve is the configured reserve or, if that is zero, one to suit a volume of this size.
func DiskReserve(configured, volume int64) int64 {
	if configured > 0 {
		return configured
	}
	return min(volume/5, 256<<20)
}

// MemoryAlarmLevel is the MemoryInUse at which publishers are blocked.
func (b *Broker) MemoryAlarmLevel() int64 { return b.config.MemoryLimit / 100 * alarmShare }

// MemoryInUse is the process's memory that the last garbage collection could not free.
func MemoryInUse() int64 {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() + samples[1].Value.Uint64())
}
