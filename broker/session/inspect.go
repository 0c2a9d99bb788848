package session

import (
	"cmp"
	"slices"

	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/queue"
)

// ConsumerInfo describes a consumer.
type ConsumerInfo struct {
	// Session is the id of its session, which is on Member.
	Session uint64
	Member  Peer
	Channel int
	Tag     string
	core.ConsumerSpec
	// Active is false while another is the queue's single active consumer.
	Active bool
	// Timeout is in milliseconds.
	Timeout int64
	// StuckFor is how many milliseconds it has been stuck, or 0.
	StuckFor int64
	// SharedPrefetch is the limit of its whole channel.
	SharedPrefetch int
	Unacked        int
}

// Unacked counts the deliveries that the client has yet to settle. Any goroutine may call it.
func (s *Session) Unacked() (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, ch := range s.channels {
		n += ch.unacked.count
	}
	return n
}

// Peer is a member, as its leader can question it. The zero value is the leader's own.
type Peer struct{ stream *serving }

// IsLeader reports whether it is the leader's own member, which cannot be asked.
func (p Peer) IsLeader() bool { return p.stream == nil }

// Ask returns what the member's Inspect makes of a question, or nil if the member does not answer.
func (p Peer) Ask(question []byte) []byte { return p.stream.ask(question) }

// Peers lists the other members that are attached.
func (h *Host) Peers() (peers []Peer) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, a := range h.attachments {
		if a.stream != nil {
			peers = append(peers, Peer{a.stream})
		}
	}
	return peers
}

// ConsumersOf describes a queue's consumers, in order of tag.
func (h *Host) ConsumersOf(vhost, queue string) []ConsumerInfo {
	var outlets []*outlet
	for _, sink := range h.broker.Sinks(vhost, queue) {
		if o, ok := sink.(*outlet); ok {
			outlets = append(outlets, o)
		}
	}
	return describe(outlets)
}

// ConsumersOn describes the consumers of a session's channel, in order of tag.
func (h *Host) ConsumersOn(session uint64, channel int) []ConsumerInfo {
	var s *hosted
	h.mu.Lock()
	for _, a := range h.attachments {
		s = cmp.Or(s, a.sessions[session])
	}
	h.mu.Unlock()
	if s == nil {
		return nil
	}
	var outlets []*outlet
	s.mu.Lock()
	for _, ch := range s.channels {
		if ch.number != channel {
			continue
		}
		for _, o := range ch.outlets {
			outlets = append(outlets, o)
		}
	}
	s.mu.Unlock()
	return describe(outlets)
}

func describe(outlets []*outlet) []ConsumerInfo {
	infos := make([]ConsumerInfo, len(outlets))
	for i, o := range outlets {
		active, timeout, unacked := o.core.Status()
		s := o.channel.session
		infos[i] = ConsumerInfo{s.id, Peer{s.attachment.stream}, o.channel.number, o.consumer.Tag, o.consumer.Spec, active, timeout, o.core.StuckFor(), int(o.channel.sharedPrefetch.Load()), unacked}
	}
	slices.SortStableFunc(infos, func(a, b ConsumerInfo) int { return cmp.Compare(a.Tag, b.Tag) })
	return infos
}

// Unsettled halts every consumer, and visits each delivery that is still out and not in the log. It comes between Pause and the broker's Close.
// An entry whose message is only in memory has that message, which stays the queue's.
func (h *Host) Unsettled(visit func(from *core.Consumer, e queue.Entry)) {
	_, sessions := h.list()
	for _, s := range sessions {
		s.applying.Lock()
		s.halt()
		// The visitor may lock a queue, which must not be done under a session's lock.
		var out []core.Delivery
		s.unsettled(true, func(c *Consumer, e queue.Entry) {
			if c.outlet != nil && e.Seq != 0 && e.Home() != queue.InLog {
				out = append(out, core.Delivery{Consumer: c.outlet.core, Entry: e})
			}
		})
		s.applying.Unlock()
		for _, d := range out {
			visit(d.Consumer, d.Entry)
		}
	}
}

// listDeliveries is the broker's core.DeliveryLister. It waits for no request, since one may be its caller.
func (h *Host) listDeliveries(visit func(from *core.Consumer, e queue.Entry)) {
	_, sessions := h.list()
	for _, s := range sessions {
		s.unsettled(false, func(c *Consumer, e queue.Entry) {
			if c.outlet != nil && e.Seq != 0 {
				visit(c.outlet.core, e)
			}
		})
	}
}

// unsettled visits the session's deliveries. Those in requests that wait are included if the caller holds applying.
func (s *hosted) unsettled(applying bool, visit func(*Consumer, queue.Entry)) {
	after := func(ds *deliveries, tag uint64) {
		for d := ds.next(tag + 1); d != nil; d = ds.next(d.tag + 1) {
			visit(d.consumer, d.entry)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range s.fenced.Len() {
		for d, j := s.fenced.At(i).deliveries, 0; d != nil && !d.noAck && j < len(d.Items); j++ {
			visit(d.Consumer, d.Items[j].Entry.Out())
		}
	}
	for _, ch := range s.channels {
		after(&ch.held, 0)
	}
	own, local := s.events.(*sessionEvents)
	if !local {
		return
	}
	own.mu.Lock()
	defer own.mu.Unlock()
	for id, ch := range s.channels {
		if mine := own.channels[id]; mine != nil {
			after(&mine.unacked, ch.inherited)
		}
	}
	for i := 0; applying && i < own.pending.Len(); i++ {
		r := *own.pending.At(i)
		ch := s.channels[r.channel]
		if ch == nil || r.number <= s.progress.number {
			continue
		}
		if r.held != nil {
			after(r.held, ch.inherited)
		}
		for _, one := range r.settlements {
			if one.tag > ch.inherited {
				visit(one.consumer, one.entry)
			}
		}
	}
}
