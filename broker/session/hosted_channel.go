package session

import (
	"maps"
	"math"
	"slices"
	"sync/atomic"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/queue"
)

// hostedChannel is a channel on the leader.
type hostedChannel struct {
	session *hosted
	id      uint32
	number  int
	// inherited is the last tag that an earlier leader gave out.
	inherited uint64

	// These are guarded by the session's applying.
	failed      bool
	transaction hostedTransaction
	getter      *Consumer

	// sharedPrefetch bounds inFlight, the unacknowledged deliveries of all the consumers.
	sharedPrefetch, inFlight atomic.Int64

	// These are guarded by the session's mu.
	outlets map[uint32]*outlet
	replies *outlet
	stalled []*outlet
	lastTag uint64
	// held lists the deliveries that the session's own list does not describe to this leader:
	// all of another member's, and otherwise those that were inherited or refused.
	held       deliveries
	heldMemory int64
	// deleting says that a queue is being deleted, and cancelled lists the consumers that this has ended.
	deleting  bool
	cancelled []notice
}

func (s *hosted) openChannel(r *request) error {
	s.mu.Lock()
	err := s.memory.afford("channel", s.core.VHost(), channelMemory)
	s.mu.Unlock()
	if err == nil {
		err = s.core.OpenChannel()
	}
	if err != nil {
		s.failed = true
		return err
	}
	s.addChannel(r.channel, r.call.count)
	return nil
}

func (s *hosted) addChannel(id uint32, number int) *hostedChannel {
	ch := &hostedChannel{session: s, id: id, number: number}
	s.host.churn.channelsOpened.Add(1)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.channels[id] = ch
	s.memory.charge(channelMemory)
	return ch
}

func (ch *hostedChannel) listOutlets() []*outlet {
	ch.session.mu.Lock()
	defer ch.session.mu.Unlock()
	return slices.Collect(maps.Values(ch.outlets))
}

func (ch *hostedChannel) replyOutlet() *outlet {
	ch.session.mu.Lock()
	defer ch.session.mu.Unlock()
	return ch.replies
}

func (ch *hostedChannel) halt() {
	for _, o := range ch.listOutlets() {
		o.core.Halt()
	}
}

// close gives back all that the channel holds. The session's own list of deliveries is nil unless it is on this member.
func (ch *hostedChannel) close(how *Call, own *deliveries) {
	s := ch.session
	ch.halt()
	ch.discardTransaction()
	outcome := queue.Failed
	if how.blameless {
		outcome = queue.Interrupted
	}
	r := newRequest(settle, ch.id)
	defer r.recycle()
	unseen := newRequest(settle, ch.id)
	defer unseen.recycle()
	s.recall(ch, unseen)
	s.mu.Lock()
	held := ch.held
	ch.held = deliveries{}
	s.memory.charge(-channelMemory - ch.heldMemory)
	delete(s.channels, ch.id)
	s.mu.Unlock()
	// A later message must not be ready before an earlier one, so the last batch takes the lists' ends together.
	drain := func(ds *deliveries, first, last uint64) {
		for d := ds.next(first); d != nil && d.tag <= last; d = ds.next(d.tag + 1) {
			ds.settle(r, d, outcome)
			if len(r.settlements) == maxSettlements {
				s.requeue(r)
				ds.trim()
				s.host.log.Throttle()
			}
		}
	}
	drain(&held, 0, ch.inherited)
	if own != nil && !s.remote() {
		drain(own, ch.inherited+1, math.MaxUint64)
		outcome = queue.Interrupted // The client has never seen the rest.
	}
	drain(&held, 0, math.MaxUint64)
	r.settlements = append(r.settlements, unseen.settlements...)
	s.requeue(r)
	ch.cancelAll(how.interrupted)
	s.core.CloseChannel()
	s.host.churn.channelsClosed.Add(1)
}

// requeue applies and empties a request's settlements, which have this leader's entries.
func (s *hosted) requeue(r *request) {
	b := s.host.broker.NewBatch()
	defer b.Close()
	for _, one := range r.settlements {
		if o := one.consumer.outlet; o != nil {
			b.Settle(&core.Delivery{Consumer: o.core, Entry: one.entry}, one.outcome)
		}
	}
	s.core.Wrote(b.Commit())
	clear(r.settlements)
	r.settlements = r.settlements[:0]
}

func (ch *hostedChannel) cancelAll(interrupted bool) {
	var ended []*core.Consumer
	for _, o := range ch.listOutlets() {
		ch.takeOutlet(o.consumer.id)
		ended = append(ended, o.core)
	}
	if b := ch.session.host.broker; interrupted {
		b.Interrupt(ended...)
	} else {
		b.Cancel(ended...)
	}
}

func (ch *hostedChannel) consume(c *Consumer) {
	s := ch.session
	s.mu.Lock()
	err := s.memory.afford("consumer", s.core.VHost(), consumerMemory)
	s.mu.Unlock()
	if err == nil {
		spec := c.Spec
		spec.SharesPrefetch = ch.sharedPrefetch.Load() != 0
		if s.progress.number <= s.progress.inherited {
			// The last leader started it, and may have logged later publishes that it must not miss.
			spec.Position = s.progress.recall(s.progress.number).place.position
		}
		_, err = s.core.Consume(spec, ch.newOutlet(c)) // The outlet answers, before its first delivery.
	}
	if err != nil {
		s.conclude(ch, failure(err), true)
	}
}

func (ch *hostedChannel) cancel(id uint32) {
	if o := ch.takeOutlet(id); o != nil {
		ch.session.host.broker.Cancel(o.core)
	}
}

func (ch *hostedChannel) takeOutlet(id uint32) *outlet {
	ch.session.mu.Lock()
	defer ch.session.mu.Unlock()
	o := ch.outlets[id]
	if o != nil {
		o.remove()
	}
	return o
}

// deferCancels keeps back the notice of each of the channel's consumers that ends, until send is called.
// Some clients fail if it comes before the answer to their own queue.delete.
func (ch *hostedChannel) deferCancels() (send func()) {
	s := ch.session
	s.mu.Lock()
	defer s.mu.Unlock()
	ch.deleting = true
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for i := range ch.cancelled {
			s.emitLocked(event{notice: &ch.cancelled[i]})
		}
		ch.deleting, ch.cancelled = false, nil
	}
}

func (ch *hostedChannel) get(call *Call) *Result {
	s := ch.session
	// The size is known only when the message is out, so room is found for one like the others.
	if usual := s.core.UsualSize(call.Name); s.host.isLarge(usual) {
		if !s.getRoom.take(s, usual, nil) {
			return &Result{Retry: true}
		}
		defer s.account.Charge(budget.Sending, -usual)
	}
	found, err := s.core.Get(call.Name, call.noAck, func(from *core.Consumer, e *queue.Entry, left int64, fence journal.Ticket) {
		if ch.getter == nil || ch.getter.outlet.core != from {
			ch.getter = &Consumer{place: place{queue: from.Queue().ID()}, outlet: &outlet{core: from}}
		}
		d := ch.newDeliveries(ch.getter, call.noAck)
		d.Items, d.Left = append(d.Items, Item{*e, from.Properties(e)}), left
		s.mu.Lock()
		defer s.mu.Unlock()
		if size := int64(e.Size); s.host.isLarge(size) {
			d.Cost.Large = size
			s.large.Add(size)
			s.chargeLarge(size)
		}
		s.emitLocked(event{fence: fence, deliveries: d, to: ch})
	})
	return &Result{Found: found, Err: err}
}

// newDeliveries needs the queue's lock.
func (ch *hostedChannel) newDeliveries(c *Consumer, noAck bool) *Deliveries {
	d, from := deliveriesPool.Get().(*Deliveries), c.outlet.core
	d.Consumer, d.channel, d.consumerID, d.noAck = c, ch.id, c.id, noAck
	d.queue, d.position, d.timeout = from.Queue().ID(), from.Position(), uint32(min(from.Timeout(), noTimeout))
	return d
}
