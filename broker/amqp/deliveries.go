package amqp

import (
	"sort"
	"unsafe"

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

// maxSettlements is how many deliveries one batch settles. A frame that settles more takes several.
const maxSettlements = 8192

// deliveries are a channel's unacknowledged messages, by tag.
type deliveries struct {
	// recent are those after the pages. Settling one leaves a hole, until tidy.
	recent ring.Ring[delivery]
	holes  int
	older  pages

	lastTag uint64
	count   int
	// freed counts the prefetched ones that were settled since tidy.
	freed int64
	// acknowledged is a running total.
	acknowledged int64
	// held lists the tags that a transaction has settled, which include all up to heldUpTo.
	held     []uint64
	heldUpTo uint64
}

func (ds *deliveries) memory() int64 {
	return int64(ds.recent.Cap()+cap(ds.older.unpacked))*int64(unsafe.Sizeof(delivery{})) + ds.older.packedMemory + 8*int64(cap(ds.held))
}

// add keeps a delivery whose tag is the highest yet.
func (ds *deliveries) add(d *delivery) {
	if ds.recent.Len() == maxUnpacked {
		p := new(page)
		for range pageLength {
			old := ds.recent.PopFront()
			p.last = old.tag
			if old.live() {
				p.add(old)
			} else {
				ds.holes--
			}
		}
		ds.older.append(p)
	}
	ds.recent.PushBack(&deliveryPool, *d)
	ds.count++
}

// next returns the first unsettled delivery at or after a tag, or nil. It is valid until the next call.
func (ds *deliveries) next(tag uint64) *delivery {
	if ds.older.covers(tag) {
		if d := ds.older.next(tag); d != nil {
			return d
		}
	}
	for i := ds.search(tag); i < ds.recent.Len(); i++ {
		if d := ds.recent.At(i); d.live() {
			return d
		}
	}
	return nil
}

// search returns the place in recent of the first delivery at or after a tag.
func (ds *deliveries) search(tag uint64) int {
	recent := &ds.recent
	if recent.Len() == 0 || tag <= recent.At(0).tag {
		return 0
	}
	// Tags are consecutive, unless some deliveries needed no ack.
	if i := tag - recent.At(0).tag; i < uint64(recent.Len()) && recent.At(int(i)).tag == tag {
		return int(i)
	}
	return sort.Search(recent.Len(), func(i int) bool { return recent.At(i).tag >= tag })
}

// resolution is how far resolve got.
type resolution uint8

const (
	resolved resolution = iota
	unknownTag
	// unfinished says that the batch or the transaction is full. With a new batch, resolve goes on from there.
	unfinished
)

// resolve applies a client's settlement, in which a multiple one with the tag 0
// stands for all up to newest. With no batch it only marks, for a transaction.
func (ds *deliveries) resolve(batch *core.Batch, s wire.Settlement, newest uint64) resolution {
	outcome := outcomeOf(s)
	if s.Multiple && s.Tag == 0 {
		return ds.resolveUpTo(batch, newest, outcome)
	}
	switch d := ds.next(s.Tag); {
	case d == nil || d.tag != s.Tag || d.held:
		return unknownTag
	case s.Multiple:
		return ds.resolveUpTo(batch, s.Tag, outcome)
	case batch == nil && len(ds.held) >= maxTransactionSettlements:
		return unfinished
	case batch == nil:
		ds.hold(d, outcome)
	default:
		ds.settle(batch, d, outcome)
	}
	return resolved
}

func (ds *deliveries) resolveUpTo(batch *core.Batch, last uint64, outcome queue.Outcome) resolution {
	if batch != nil {
		return ds.settleUpTo(batch, last, outcome, false)
	}
	for d := ds.next(ds.heldUpTo + 1); d != nil && d.tag <= last; d = ds.next(d.tag + 1) {
		if len(ds.held) >= maxTransactionSettlements {
			return unfinished
		}
		ds.heldUpTo = d.tag
		if !d.held {
			ds.hold(d, outcome)
		}
	}
	return resolved
}

// settleUpTo moves deliveries into a batch, with or without those that a transaction has settled.
func (ds *deliveries) settleUpTo(batch *core.Batch, last uint64, outcome queue.Outcome, held bool) resolution {
	defer ds.trim()
	for d := ds.next(0); d != nil && d.tag <= last; d = ds.next(d.tag + 1) {
		if batch.Settlements() >= maxSettlements {
			return unfinished
		}
		if held || !d.held {
			ds.settle(batch, d, outcome)
		}
	}
	return resolved
}

func (ds *deliveries) hold(d *delivery, outcome queue.Outcome) {
	d.held, d.outcome, ds.held = true, outcome, append(ds.held, d.tag)
}

// endTransaction moves what it settled into a batch or, with none, unsettles it.
func (ds *deliveries) endTransaction(batch *core.Batch) {
	for _, tag := range ds.held {
		d := ds.next(tag)
		d.held = false
		if batch != nil {
			ds.settle(batch, d, d.outcome)
		}
	}
	ds.held, ds.heldUpTo = nil, 0
}

func (ds *deliveries) settle(batch *core.Batch, d *delivery, outcome queue.Outcome) {
	batch.Settle(&d.Delivery, outcome)
	d.Delivery = core.Delivery{}
	ds.count--
	if !ds.older.covers(d.tag) {
		ds.holes++
	}
	if d.prefetched {
		ds.freed++
	}
	if outcome == queue.Acknowledged {
		ds.acknowledged++
	}
}

func (ds *deliveries) trim() {
	for ds.holes > 0 && !ds.recent.At(0).live() {
		ds.recent.PopFront()
		ds.holes--
	}
}

// tidy closes the holes if there are many, and returns how much of the shared prefetch was freed.
func (ds *deliveries) tidy() (freed int64) {
	ds.trim()
	recent := &ds.recent
	if ds.holes > 64 && ds.holes > recent.Len()/2 {
		kept := 0
		for i := range recent.Len() {
			if d := recent.At(i); d.live() {
				*recent.At(kept) = *d
				kept++
			}
		}
		recent.Truncate(kept)
		ds.holes = 0
	}
	if ds.older.list != nil && ds.count == recent.Len()-ds.holes {
		ds.older = pages{}
	}
	freed, ds.freed = ds.freed, 0
	return freed
}

// sendings visits a delivery for each time that some were sent.
func (ds *deliveries) sendings(visit func(*delivery)) {
	ds.older.repack()
	for _, p := range ds.older.list {
		for i := range p.runs {
			visit(&p.runs[i].first)
		}
	}
	for i := range ds.recent.Len() {
		if d := ds.recent.At(i); d.live() {
			visit(d)
		}
	}
}
