package amqp

import (
	"sort"
	"time"

	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/internal/ring"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/wire"
)

// delivery is a message that awaits the client's word.
type delivery struct {
	core.Delivery
	tag uint64
	// sent is in Unix milliseconds, and timeout in milliseconds from then.
	sent    int64
	timeout uint32
	// prefetched says that it counts towards the shared prefetch.
	prefetched bool
	// held says that a transaction has settled it, with this outcome.
	held    bool
	outcome queue.Outcome
}

func (d *delivery) live() bool { return d.Consumer != nil }

var deliveryPool ring.Pool[delivery]

// deliveries are a channel's unacknowledged messages, by tag. Settling one leaves a hole, until tidy.
type deliveries struct {
	ring.Ring[delivery]
	lastTag uint64
	holes   int
	// freed counts the prefetched ones that were settled since tidy.
	freed int64
	// acknowledged is a running total.
	acknowledged int64
	// held lists the tags that a transaction has settled, which include all up to heldUpTo.
	held     []uint64
	heldUpTo uint64
}

func (ds *deliveries) count() int { return ds.Len() - ds.holes }

// search returns the place of the first delivery at or after a tag.
func (ds *deliveries) search(tag uint64) int {
	if ds.Len() == 0 {
		return 0
	}
	// Tags are consecutive, unless some deliveries needed no ack.
	if i := tag - ds.At(0).tag; i < uint64(ds.Len()) && ds.At(int(i)).tag == tag {
		return int(i)
	}
	return sort.Search(ds.Len(), func(i int) bool { return ds.At(i).tag >= tag })
}

// find returns the place of a tag that can be settled, or -1.
func (ds *deliveries) find(tag uint64) int {
	i := ds.search(tag)
	if i == ds.Len() {
		return -1
	}
	if d := ds.At(i); d.tag != tag || !d.live() || d.held {
		return -1
	}
	return i
}

// resolve applies a client's settlement, and reports whether its tag was known. With no batch it only marks.
func (ds *deliveries) resolve(batch *core.Batch, s wire.Settlement) bool {
	last := ds.Len() - 1
	if !s.Multiple || s.Tag != 0 {
		if last = ds.find(s.Tag); last < 0 {
			return false
		}
	}
	first, outcome := last, outcomeOf(s)
	if s.Multiple {
		first = 0
	}
	if s.Multiple && batch == nil && last >= 0 {
		first, ds.heldUpTo = ds.search(ds.heldUpTo+1), max(ds.heldUpTo, ds.At(last).tag)
	}
	for i := first; i <= last; i++ {
		switch d := ds.At(i); {
		case !d.live() || d.held:
		case batch == nil:
			d.held, d.outcome, ds.held = true, outcome, append(ds.held, d.tag)
		default:
			ds.settle(batch, d, outcome)
		}
	}
	ds.trim()
	return true
}

// endTransaction moves what it settled into a batch or, with none, unsettles it.
func (ds *deliveries) endTransaction(batch *core.Batch) {
	for _, tag := range ds.held {
		d := ds.At(ds.search(tag))
		if d.held = false; batch != nil {
			ds.settle(batch, d, d.outcome)
		}
	}
	ds.held, ds.heldUpTo = nil, 0
}

func (ds *deliveries) settle(batch *core.Batch, d *delivery, outcome queue.Outcome) {
	batch.Settle(&d.Delivery, outcome)
	d.Delivery = core.Delivery{}
	ds.holes++
	if d.prefetched {
		ds.freed++
	}
	if outcome == queue.Acknowledged {
		ds.acknowledged++
	}
}

func (ds *deliveries) trim() {
	for ds.holes > 0 && !ds.At(0).live() {
		ds.PopFront()
		ds.holes--
	}
}

// tidy closes the holes if there are many, and returns how much of the shared prefetch was freed.
func (ds *deliveries) tidy() (freed int64) {
	if ds.trim(); ds.holes > 64 && ds.holes > ds.Len()/2 {
		kept := 0
		for i := range ds.Len() {
			if d := ds.At(i); d.live() {
				*ds.At(kept) = *d
				kept++
			}
		}
		ds.Truncate(kept)
		ds.holes = 0
	}
	freed, ds.freed = ds.freed, 0
	return freed
}

// deadlineTimer fires no later than the earliest time that it was given.
type deadlineTimer struct {
	timer *time.Timer
	at    int64 // Unix milliseconds, or 0 if it is not set
}

func (t *deadlineTimer) stop() {
	if t.timer != nil {
		t.timer.Stop()
	}
}

// watch sees to it that a delivery's timeout is noticed. The outbox is locked.
func (c *connection) watch(sent int64, timeout uint32) {
	t, at := &c.timeouts, sent+int64(timeout)
	if timeout == noTimeout || t.at != 0 && t.at <= at {
		return
	}
	const slack = 100 * time.Millisecond // so that neighbours are checked together
	t.stop()
	t.at, t.timer = at, time.AfterFunc(time.Until(time.UnixMilli(at))+slack, func() { c.act(c.checkTimeouts) })
}

// noTimeout stands for any timeout of 49 days or more.
const noTimeout = 1<<32 - 1

// checkTimeouts closes the channels that have sat on a delivery for too long, which requeues it.
func (c *connection) checkTimeouts() {
	now := time.Now().UnixMilli()
	overdue := map[*channel]uint32{}
	c.out.mu.Lock()
	c.timeouts.at = 0
	for _, ch := range c.channels {
		for i := range ch.unacked.Len() {
			if d := ch.unacked.At(i); !d.live() || d.timeout == noTimeout {
				continue
			} else if d.sent+int64(d.timeout) <= now {
				overdue[ch] = d.timeout
			} else {
				c.watch(d.sent, d.timeout)
			}
		}
	}
	c.out.mu.Unlock()
	for ch, timeout := range overdue {
		ch.fail(wire.Errorf(wire.PreconditionFailed, "delivery acknowledgement on channel %d timed out. Timeout value used: %d ms. "+
			"This timeout value can be configured, see consumers doc guide to learn more", ch.id, timeout), 0)
	}
}
