package session

import (
	"sort"
	"unsafe"

	"github.com/warren-mq/warren/broker/internal/ring"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/wire"
)

// delivery is a message that awaits the client's word.
type delivery struct {
	consumer *Consumer
	entry    queue.Entry
	tag      uint64
	// sent is in Unix milliseconds, and timeout in milliseconds from then.
	sent    int64
	timeout uint32
	// held says that a transaction has settled it, with this outcome.
	held    bool
	outcome queue.Outcome
}

func (d *delivery) live() bool { return d.consumer != nil }

var deliveryPool ring.Pool[delivery]

// maxSettlements is how many deliveries one request settles. A frame that settles more takes several.
const maxSettlements = 8192

// MaxTransactionSettlements bounds a transaction's acknowledgements, which are committed as one batch.
const MaxTransactionSettlements = 500_000

// deliveries are a channel's unacknowledged messages, by tag.
type deliveries struct {
	// recent are those after the pages. Settling one leaves a hole, until tidy.
	recent ring.Ring[delivery]
	holes  int
	older  pages

	lastTag uint64
	count   int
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

// find returns the unsettled delivery with a tag, or nil. It is valid until the next call.
func (ds *deliveries) find(tag uint64) *delivery {
	if d := ds.next(tag); d != nil && d.tag == tag {
		return d
	}
	return nil
}

// Progress is how far a settlement got.
type Progress uint8

// The kinds of progress.
const (
	Settled Progress = iota
	UnknownTag
	// Unfinished says that a request is full. Once that has been sent, the same settlement goes on from there.
	Unfinished
	// TooMany says that the transaction is full.
	TooMany
)

// resolve applies a client's settlement, in which a multiple one with the tag 0
// stands for all up to newest. With no request it only marks, for a transaction.
func (ds *deliveries) resolve(r *request, s wire.Settlement, newest uint64) Progress {
	outcome := outcomeOf(s)
	if s.Multiple && s.Tag == 0 {
		return ds.resolveUpTo(r, newest, outcome)
	}
	switch d := ds.find(s.Tag); {
	case d == nil || d.held:
		return UnknownTag
	case s.Multiple:
		return ds.resolveUpTo(r, s.Tag, outcome)
	case r == nil && len(ds.held) >= MaxTransactionSettlements:
		return TooMany
	case r == nil:
		ds.hold(d, outcome)
	default:
		ds.settle(r, d, outcome)
	}
	return Settled
}

func outcomeOf(s wire.Settlement) queue.Outcome {
	switch {
	case s.Method == wire.IDBasicAck:
		return queue.Acknowledged
	case !s.Requeue:
		return queue.Discarded
	case s.Method == wire.IDBasicNack:
		return queue.Returned
	default:
		return queue.Failed
	}
}

func (ds *deliveries) resolveUpTo(r *request, last uint64, outcome queue.Outcome) Progress {
	if r != nil {
		return ds.settleUpTo(r, last, outcome, false)
	}
	for d := ds.next(ds.heldUpTo + 1); d != nil && d.tag <= last; d = ds.next(d.tag + 1) {
		if len(ds.held) >= MaxTransactionSettlements {
			return TooMany
		}
		ds.heldUpTo = d.tag
		if !d.held {
			ds.hold(d, outcome)
		}
	}
	return Settled
}

// settleUpTo moves deliveries into a request, with or without those that a transaction has settled.
func (ds *deliveries) settleUpTo(r *request, last uint64, outcome queue.Outcome, held bool) Progress {
	defer ds.trim()
	for d := ds.next(0); d != nil && d.tag <= last; d = ds.next(d.tag + 1) {
		if len(r.settlements) >= maxSettlements {
			return Unfinished
		}
		if held || !d.held {
			ds.settle(r, d, outcome)
		}
	}
	return Settled
}

func (ds *deliveries) hold(d *delivery, outcome queue.Outcome) {
	d.held, d.outcome, ds.held = true, outcome, append(ds.held, d.tag)
}

// endTransaction moves what it settled into a request or, with none, unsettles it.
func (ds *deliveries) endTransaction(r *request) {
	for _, tag := range ds.held {
		d := ds.next(tag)
		d.held = false
		if r != nil {
			ds.settle(r, d, d.outcome)
		}
	}
	ds.held, ds.heldUpTo = nil, 0
}

func (ds *deliveries) settle(r *request, d *delivery, outcome queue.Outcome) {
	r.settlements = append(r.settlements, settlement{d.consumer, d.entry, d.tag, outcome})
	ds.remove(d)
	if outcome == queue.Acknowledged {
		ds.acknowledged++
	}
}

func (ds *deliveries) remove(d *delivery) {
	d.consumer, d.entry = nil, queue.Entry{}
	ds.count--
	if !ds.older.covers(d.tag) {
		ds.holes++
	}
}

func (ds *deliveries) trim() {
	for ds.holes > 0 && !ds.recent.At(0).live() {
		ds.recent.PopFront()
		ds.holes--
	}
}

// tidy closes the holes if there are many.
func (ds *deliveries) tidy() {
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
