package session

import (
	"slices"
	"time"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/internal/chans"
)

// sessionEvents is a Session as its leader sees it.
type sessionEvents Session

func (e *sessionEvents) send(alone bool) { e.client.Send(alone) }

func (e *sessionEvents) relieved() { chans.Signal(e.room) }

func (e *sessionEvents) answer(a answer) {
	s := (*Session)(e)
	s.mu.Lock()
	defer s.mu.Unlock()
	results := a.results
	for ; len(results) > 0 && results[0].last <= s.answered; results = results[1:] {
		// The client has had this answer from an earlier leader, but this one has stopped the channel.
		if ch := s.channels[results[0].channel]; ch != nil && results[0].Err != nil {
			ch.failPublishing(results[0].Err)
		}
	}
	for s.answered < a.applied && s.unanswered < s.pending.Len() {
		r := *s.pending.At(s.unanswered)
		last := min(r.last(), a.applied)
		if len(r.publications) > 0 {
			results = s.answerPublications(r, last, results)
		} else {
			results = s.answerCall(r, results)
		}
		s.answered = last
		if last == r.last() && !s.over {
			s.unanswered++
		}
	}
	s.confirmAccepted()
	s.dropSafe(a.safe)
}

// answerPublications deals with a request's messages up to a number, and returns the results that are left.
func (s *Session) answerPublications(r *request, last uint64, results []Result) []Result {
	ch := r.owner
	for next := s.answered + 1; next <= last; {
		if len(results) == 0 || results[0].first > last {
			ch.accept(r, last+1-next)
			break
		}
		result := &results[0]
		from, to := max(result.first, next), min(result.last, last)
		ch.accept(r, from-next)
		switch {
		case result.Err != nil:
			ch.failPublishing(result.Err)
		case result.unroutable:
			for _, p := range r.publications[from-r.number : to+1-r.number] {
				ch.client.Return(p.message)
			}
			ch.accept(r, to+1-from)
		case r.confirmed:
			ch.confirmAccepted()
			for range to + 1 - from {
				ch.client.Confirm(1, false)
			}
		}
		next = to + 1
		if result.last <= last {
			results = results[1:]
		}
	}
	return results
}

// accept notes publishes to confirm. They are confirmed together, with as few frames as can be.
func (ch *Channel) accept(r *request, count uint64) {
	if !r.confirmed || count == 0 || ch.failure != nil {
		return
	}
	if ch.accepted == 0 {
		ch.session.confirming = append(ch.session.confirming, ch)
	}
	ch.accepted += count
}

func (ch *Channel) confirmAccepted() {
	if ch.accepted > 0 {
		ch.client.Confirm(ch.accepted, true)
		ch.accepted = 0
	}
}

func (s *Session) confirmAccepted() {
	for i, ch := range s.confirming {
		ch.confirmAccepted()
		s.confirming[i] = nil
	}
	s.confirming = s.confirming[:0]
}

// fail notes that the leader takes no more requests from the channel, or from the session if the error is that grave.
func (ch *Channel) fail(err error) {
	ch.failure = err
	if wire.AsError(err).Code.ClosesChannel() {
		return
	}
	for _, other := range ch.session.channels {
		other.failure = err
	}
}

func (ch *Channel) failPublishing(err error) {
	if ch.failure == nil {
		ch.session.confirmAccepted()
		ch.fail(err)
		ch.client.Failed(err, wire.IDBasicPublish)
	}
}

// answerCall deals with a request that has one number, and returns the results that are left.
func (s *Session) answerCall(r *request, results []Result) []Result {
	var result Result
	if len(results) > 0 && results[0].first == r.number {
		result, results = results[0], results[1:]
	}
	if r.verb == settle {
		return results
	}
	s.confirmAccepted()
	switch ch := r.owner; {
	case ch == nil:
	case ch.failure != nil:
		result.Err = ch.failure
	case result.Err != nil:
		ch.fail(result.Err)
	case r.verb == commit:
		ch.returnUnroutable(r.staged, result.returned)
	}
	if r.done != nil {
		r.done(result)
	}
	if r.verb == closeSession {
		s.end()
	}
	return results
}

// dropSafe lets go of the answered requests that no later leader will need.
func (s *Session) dropSafe(safe uint64) {
	var size int64
	for s.unanswered > 0 && (*s.pending.At(0)).last() <= safe {
		r := s.pending.PopFront()
		s.unanswered--
		size += r.size
		s.uncharge(r.staged)
		for _, staged := range r.staged {
			staged.recycle()
		}
		// A stage goes with the end of its transaction, and a control call may have to be made again.
		if r.verb != stage && r.verb != callControl {
			r.recycle()
		}
	}
	if size > 0 {
		s.charge(-size)
		chans.Signal(s.room)
	}
}

func (e *sessionEvents) deliver(d *Deliveries) bool {
	s := (*Session)(e)
	s.mu.Lock()
	defer s.mu.Unlock()
	ch := s.recipient(d)
	if ch == nil || s.over || ch.closing && !d.noAck {
		return false
	}
	d.Consumer.place.position = d.position
	if !d.noAck {
		kept := delivery{consumer: d.Consumer, sent: time.Now().UnixMilli(), timeout: d.timeout}
		s.watch(kept.sent, kept.timeout)
		ch.unacked.addAll(&kept, d)
		s.memory.chargeDeliveries(&ch.unacked, &ch.unackedMemory)
	}
	ch.unacked.lastTag = d.FirstTag + uint64(len(d.Items)) - 1
	s.unsent.Add(d.Cost)
	if d.Cost.Large != 0 {
		s.account.Charge(budget.Sending, d.Cost.Large)
	}
	ch.client.Deliver(d)
	return true
}

// addAll keeps deliveries, which are like the pattern but for their tags and entries.
func (ds *deliveries) addAll(pattern *delivery, d *Deliveries) {
	for i := range d.Items {
		pattern.tag, pattern.entry = d.FirstTag+uint64(i), d.Items[i].Entry.Out()
		if d.borrowed {
			pattern.entry.Message = nil
		}
		ds.add(pattern)
	}
}

// recipient returns the channel of some deliveries, or nil, and gives them their Consumer if they came with only its id.
func (s *Session) recipient(d *Deliveries) *Channel {
	if d.Consumer != nil && d.Consumer.channel != nil {
		return d.Consumer.channel
	}
	ch := s.channels[d.channel]
	switch {
	case ch == nil || d.Consumer != nil:
	case d.consumerID != 0:
		d.Consumer = ch.consumers[d.consumerID]
	default:
		if ch.getter == nil || ch.getter.place.queue != d.queue {
			ch.getter = &Consumer{place: place{queue: d.queue}}
		}
		d.Consumer = ch.getter
	}
	if d.Consumer == nil {
		return nil
	}
	return ch
}

func (e *sessionEvents) notify(n notice) {
	s := (*Session)(e)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch n.kind {
	case cancelled:
		ch := s.channels[n.channel]
		if ch == nil || ch.consumers[uint32(n.id)] == nil {
			return
		}
		c := ch.consumers[uint32(n.id)]
		c.remove()
		if c.freeTag() && !ch.closing {
			ch.client.Cancelled(c)
		}
	case evicted:
		s.client.Evicted(n.reason)
	case crowded:
		s.client.Crowded()
	case replied:
		s.calls = slices.DeleteFunc(s.calls, func(r *request) bool { return r.number == n.id })
	}
}
