package core

import "github.com/warren-mq/warren/broker/budget"

// MaxMessageSizeFor is the largest body under a memory limit, unless another is chosen. Receiving a message,
// logging it, reading it back and dead-lettering it each take copies, and all of those may be under way at once.
func MaxMessageSizeFor(memoryLimit int64) int { return int(min(DefaultMaxMessageSize, memoryLimit/16)) }

// Alarm is nil unless some virtual host's publishers must wait for memory or disk.
func (b *Broker) Alarm() *budget.Alarm { return b.budget.Alarm() }

// Budget is the memory and disk that the virtual hosts share.
func (b *Broker) Budget() *budget.Budget { return b.budget }

// Account pays for the session. It is its virtual host's, or else the subscriber's.
func (s *Session) Account() *budget.Account { return s.account }

// Account returns a virtual host's account, or nil if there is no such host.
func (b *Broker) Account(vhost string) *budget.Account {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if v := b.vhosts[vhost]; v != nil {
		return v.account
	}
	return nil
}

func (b *Broker) newBudget() *budget.Budget {
	config := budget.Config{MemoryLimit: b.config.MemoryLimit, Measure: b.meter.measure, Logger: b.logger}
	if b.config.DiskSpace != nil {
		config.Disk = func() (free, reserve int64) {
			// What is on its way to the scratch files is as good as written.
			buffered := b.config.Scratch.Buffered()
			free, reserve = b.DiskSpace()
			return free - buffered, reserve
		}
	}
	return budget.New(config)
}

// runBudget keeps the alarms up to date until the broker closes.
func (b *Broker) runBudget() {
	b.meter.log, b.meter.scratch = b.log.Meter(), b.config.Scratch.Meter()
	b.meter.buffered = b.config.Scratch.Buffered
	defer b.meter.log.Close()
	defer b.meter.scratch.Close()
	b.budget.Run(b.closed)
}

// allowance is how much memory the queue's messages may take. It is a share of
// what is free, so however many queues fill theirs, some is left for the next.
func (q *Queue) allowance(now int64) int64 {
	// Messages that are fetched or dead-lettered as they come are read as surely as those that are consumed.
	if q.consumers > 0 || now-q.lastDelivery < atWork {
		return min(32<<20, q.account.Room(budget.Cache)/2)
	}
	return q.unreadAllowance()
}

// unreadAllowance keeps half of the cache for queues that somebody reads.
func (q *Queue) unreadAllowance() int64 {
	return min(256<<10, (q.account.Room(budget.Cache)-q.vhost.broker.budget.Capacity(budget.Cache)/2)/2)
}

// DiskSpace returns the free bytes, and the level at which every publisher is blocked.
func (b *Broker) DiskSpace() (free, reserve int64) {
	if b.config.DiskSpace == nil {
		return 0, 0
	}
	free, total := b.config.DiskSpace()
	return free, budget.Reserve(b.config.DiskReserve, total)
}
