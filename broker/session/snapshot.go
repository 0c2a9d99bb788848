package session

import (
	"cmp"
	"slices"

	"github.com/warren-mq/warren/broker/queue"
)

// state describes the locked session to a new leader.
func (s *Session) state() *state {
	st := &state{id: s.id, user: s.user, configured: s.configured}
	if !s.opened {
		return st
	}
	st.vhost = s.vhost
	settled := map[*Channel][]claim{}
	for i := range s.pending.Len() {
		r := *s.pending.At(i)
		if r.doubtful {
			r.held = nil // The lost leader may have counted these as failed already, so they are simply ready again.
		}
		if r.held != nil && r.number > s.answered {
			settled[r.owner] = r.owner.claimAll(settled[r.owner], r.held)
		}
		for _, one := range r.settlements {
			settled[r.owner] = append(settled[r.owner], r.owner.claim(one.consumer, one.tag, one.entry, r.number))
		}
	}
	for _, ch := range s.channels {
		if ch.opened {
			st.channels = append(st.channels, ch.state(settled[ch]))
		}
	}
	return st
}

func (ch *Channel) state(claims []claim) channelState {
	ch.offeredUpTo = ch.unacked.lastTag
	claims = ch.claimAll(claims, &ch.unacked)
	slices.SortFunc(claims, func(a, b claim) int { return cmp.Compare(a.tag, b.tag) })
	st := channelState{
		id: ch.id, number: ch.number, sharedPrefetch: ch.sharedPrefetch, lastTag: ch.unacked.lastTag,
		failed: ch.failure != nil, closing: ch.closing || ch.session.halted, claims: claims,
	}
	for _, c := range ch.consumers {
		if c.running {
			st.consumers = append(st.consumers, c)
		}
	}
	return st
}

func (ch *Channel) claimAll(claims []claim, held *deliveries) []claim {
	claims = slices.Grow(claims, held.count)
	for d := held.next(0); d != nil; d = held.next(d.tag + 1) {
		claims = append(claims, ch.claim(d.consumer, d.tag, d.entry, 0))
	}
	return claims
}

func (ch *Channel) claim(c *Consumer, tag uint64, e queue.Entry, settledBy uint64) claim {
	e.Message = nil
	if e.Home() != queue.InLog && tag <= ch.lostUpTo {
		e = queue.Entry{} // its number may have gone to another message since
	}
	return claim{consumer: c, tag: tag, settledBy: settledBy, Claim: queue.Claim{Entry: e}}
}

// unsafeRequests lists what the locked session must send to a new leader. The effect
// of an answered call is in its state, or else it was committed before it was answered.
func (s *Session) unsafeRequests() []*request {
	var all []*request
	for i := range s.pending.Len() {
		r := *s.pending.At(i)
		all = append(all, r.staged...)
		if r.last() > s.answered || r.verb == publish || r.verb == settle || r.verb == commit || r.verb == rollback {
			all = append(all, r)
		}
	}
	for _, ch := range s.channels {
		all = append(all, ch.staged...)
	}
	all = append(all, s.calls...)
	slices.SortFunc(all, func(a, b *request) int { return cmp.Compare(a.number, b.number) })
	return slices.Compact(all)
}
