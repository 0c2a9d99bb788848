package session

import (
	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/internal/ring"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/queue"
)

// event is an answer, some deliveries or a notice. It waits behind its fence, and later
// events behind it, so that nobody learns of anything that a change of leader could undo.
type event struct {
	fence      journal.Ticket
	answer     answer
	deliveries *Deliveries
	// to is the channel of the deliveries.
	to     *hostedChannel
	notice *notice
}

var eventPool ring.Pool[event]

// unsafeRun says that the requests up to a number are safe once a ticket is committed.
type unsafeRun struct {
	number uint64
	ticket journal.Ticket
}

var unsafeRunPool ring.Pool[unsafeRun]

// emit passes an event on as soon as it may go. It takes over the deliveries, whose messages are only lent.
func (s *hosted) emit(e event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.emitLocked(e)
}

func (s *hosted) emitLocked(e event) {
	log := s.host.log
	committed := log.Committed()
	if s.fenced.Len() == 0 && e.fence <= committed {
		s.dispatch(&e, committed)
		if e.deliveries != nil {
			e.deliveries.recycle()
		}
		return
	}
	if d := e.deliveries; d != nil {
		for i := range d.Items {
			d.Items[i].Entry.Message.Retain()
		}
	}
	s.fenced.PushBack(&eventPool, e)
	s.await()
	if e.fence > s.lastFence {
		s.lastFence = e.fence
		log.Notify(e.fence, s.host.committed)
	}
}

// await puts the locked session on its host's list.
func (s *hosted) await() {
	if !s.awaiting && !s.finished {
		s.awaiting = true
		s.host.await(s)
	}
}

// tell sends a notice. It may be called with any lock held but the session's.
func (s *hosted) tell(n notice) {
	s.emit(event{notice: &n})
	s.events.send(false)
}

// reply answers the requests that have been applied. What they did is safe at a ticket, which the answer waits for if it is fenced.
func (s *hosted) reply(ticket journal.Ticket, fenced bool) {
	e := event{answer: answer{applied: s.progress.number, results: s.progress.unreported()}}
	if fenced {
		e.fence = ticket
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := s.unsafe.Len(); n > 0 && s.unsafe.At(n-1).ticket >= ticket {
		s.unsafe.At(n - 1).number = e.answer.applied
	} else {
		s.unsafe.PushBack(&unsafeRunPool, unsafeRun{e.answer.applied, ticket})
	}
	s.emitLocked(e)
	if s.unsafe.Len() > 0 {
		s.await()
	}
}

// noteSafe brings safe up to date, and reports whether it has moved.
func (s *hosted) noteSafe(committed journal.Ticket) (moved bool) {
	for s.unsafe.Len() > 0 && s.unsafe.At(0).ticket <= committed {
		s.safe, moved = s.unsafe.PopFront().number, true
	}
	return moved
}

func (s *hosted) dispatch(e *event, committed journal.Ticket) {
	switch {
	case s.finished:
	case e.deliveries != nil:
		s.deliver(e.to, e.deliveries)
	case e.notice != nil:
		s.events.notify(*e.notice)
	case e.answer.applied != 0:
		s.noteSafe(committed)
		e.answer.safe = s.safe
		s.events.answer(e.answer)
	}
}

func (s *hosted) deliver(ch *hostedChannel, d *Deliveries) {
	d.FirstTag = ch.lastTag + 1
	ch.lastTag += uint64(len(d.Items))
	taken := s.events.deliver(d)
	if !d.noAck && (s.remote() || !taken) {
		ch.held.addAll(&delivery{consumer: d.Consumer}, d)
		s.memory.chargeDeliveries(&ch.held, &ch.heldMemory)
	}
	if !s.remote() {
		s.chargeLarge(-d.Cost.Large) // the member has charged the same account
	}
	if !taken {
		s.free(d.Cost)
	}
}

// chargeLarge follows large deliveries on the leader's account. The session is locked.
func (s *hosted) chargeLarge(bytes int64) {
	if bytes != 0 && !s.finished {
		s.chargedLarge += bytes
		s.account.Charge(budget.Sending, bytes)
	}
}

// releaseAnswers passes on the committed events that come before any delivery, and reports whether there were any.
func (s *hosted) releaseAnswers() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.releaseUpTo(s.host.log.Committed(), false)
}

// releaseUpTo passes on the locked session's events whose fences are committed, and reports whether there were any.
func (s *hosted) releaseUpTo(committed journal.Ticket, withDeliveries bool) (released bool) {
	for s.fenced.Len() > 0 && s.fenced.At(0).fence <= committed && (withDeliveries || s.fenced.At(0).deliveries == nil) {
		e := s.fenced.PopFront()
		s.dispatch(&e, committed)
		if d := e.deliveries; d != nil {
			d.releaseMessages()
			d.recycle()
		}
		released = true
	}
	return released
}

// release passes on the events that are committed, and reports whether there were any.
// If lazily is set, it also tells the member which requests have become safe.
func (s *hosted) release(lazily bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.awaiting = false
	committed := s.host.log.Committed()
	released := s.releaseUpTo(committed, true)
	if lazily && !s.finished && s.noteSafe(committed) {
		s.events.answer(answer{safe: s.safe})
		released = true
	}
	if s.fenced.Len() > 0 || s.unsafe.Len() > 0 {
		s.await()
	}
	return released
}

// recall takes back a channel's deliveries that are still behind a fence, and adds their settlements to a request.
func (s *hosted) recall(ch *hostedChannel, r *request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range s.fenced.Len() {
		e := s.fenced.At(i)
		d := e.deliveries
		if e.to != ch || d.noAck {
			continue
		}
		for j := range d.Items {
			r.settlements = append(r.settlements, settlement{consumer: d.Consumer, entry: d.Items[j].Entry.Out(), outcome: queue.Interrupted})
		}
		s.chargeLarge(-d.Cost.Large)
		s.free(d.Cost)
		d.releaseMessages()
		d.recycle()
		*e = event{fence: e.fence}
	}
}

// finish passes on the last events, and reports whether all that was applied has been answered and is safe.
func (s *hosted) finish() (clean bool) {
	idle := s.paused.Load()
	s.release(true)
	s.mu.Lock()
	clean = idle && s.fenced.Len() == 0 && s.unsafe.Len() == 0
	s.silence()
	s.mu.Unlock()
	s.events.send(false)
	return clean
}

// silence ends the locked session's events, and gives back the memory that it takes on the leader.
func (s *hosted) silence() {
	if s.finished {
		return
	}
	s.chargeLarge(-s.chargedLarge)
	if s.chargedTransactions != 0 {
		s.account.Charge(budget.Transactions, -s.chargedTransactions)
	}
	s.memory.release()
	s.finished = true
	close(s.gone)
}
