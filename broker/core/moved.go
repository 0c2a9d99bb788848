package core

import (
	"cmp"
	"slices"

	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/wire"
)

// A shovel brings messages from another broker with a control.Origin each. With it a
// message stays as it was there, enters in order, and enters only once.

// moved is the part of a publication that only a moved message has.
type moved struct {
	control.Origin
	// sent is the message as it arrived, which the connection may still have to return.
	sent *message.Message
}

// publishMoved is Publish for a message that has control.MovedHeader.
func (b *Batch) publishMoved(s *Session, sent *message.Message, header wire.Value) (routed bool, err error) {
	origin, err := control.ParseOrigin(header.Data)
	if err != nil {
		return false, wire.Errorf(wire.PreconditionFailed, "%v", err)
	}
	m := message.Of(s.restoreEnvelope(sent.Envelope(), &origin), sent.Body())
	if origin.KeepAddress {
		routed, err = b.publishToQueue(s, m, sent.Address())
	} else {
		b.restoring = true
		routed, err = b.Publish(s, m)
		b.restoring = false
	}
	if err != nil {
		m.Release()
		return false, err
	}
	p := &b.publications[len(b.publications)-1]
	// It was no duplicate where it came from, so the queue's own deduplication does not apply.
	p.moved, p.fresh = &moved{origin, sent}, false
	b.bytes += sent.Footprint()
	b.ids.mayRepeat = b.ids.mayRepeat || origin.MayRepeat
	return routed, nil
}

// restoreEnvelope gives a message back what a publisher cannot say of it.
func (s *Session) restoreEnvelope(envelope message.Envelope, origin *control.Origin) message.Envelope {
	headers := envelope.Properties.Headers().Table().Without(control.MovedHeader)
	switch {
	case origin.UserID == "":
	case origin.UserID == s.login.Name || s.grant.Load().impersonator || s.administrator:
		envelope.Properties = envelope.Properties.With(wire.UserID, []byte(origin.UserID))
	default:
		headers = headers.With(control.MovedUserHeader, wire.String(origin.UserID))
	}
	if len(headers) == 0 {
		envelope.Properties = envelope.Properties.Without(wire.Headers)
	} else {
		envelope.Properties = envelope.Properties.With(wire.Headers, headers.Raw())
	}
	history, _ := headers.Get("x-death")
	envelope.Died = history.Kind == wire.KindArray
	if origin.KeepAddress {
		envelope.Address = wire.NewAddress(origin.Exchange, origin.RoutingKey)
	}
	return envelope
}

// publishToQueue adds a message for the one queue that was named through the default exchange.
// Consumers trust the address that the message keeps, so the session must be allowed to publish there too.
func (b *Batch) publishToQueue(s *Session, m *message.Message, through wire.Address) (routed bool, err error) {
	if len(through.Exchange()) > 0 {
		return false, wire.Errorf(wire.PreconditionFailed, "a moved message keeps its address only through the default exchange")
	}
	b.last.end()
	b.account, b.session = s.vhost.account, s
	claimed := string(m.Address().Exchange())
	original := s.vhost.exchanges[claimed]
	b.router.addKeys(m)
	x, err := s.writableExchange(nil)
	err = cmp.Or(err, s.permit(auth.Write, exchangeKind, claimed), s.permitKeys(auth.Write, original, s.topicRights(original), b.router.message.Keys...))
	if err != nil {
		return false, err
	}
	from := int32(len(b.targets))
	b.last = lastRoute{exchange: x, in: 1, unroutable: 1}
	if q := s.vhost.queues[string(through.RoutingKey())]; q != nil && q.subscriber == nil {
		routed, b.last.out, b.last.unroutable = true, 1, 0
		b.targets = append(b.targets, q)
		b.involve(q)
	}
	b.add(publication{message: m, from: from, to: int32(len(b.targets)), unrouted: !routed})
	if !routed {
		x.noteMiss(through.RoutingKey(), s.login.sender())
	}
	b.watch(s.login.sender(), s.vhost.firehose.Load())
	return routed, nil
}

// admitMoved returns those of its locked targets that a moved message is to enter. Either
// all take it or none does, and a refusal has no effect, since the mover will try again.
func (b *Batch) admitMoved(op *operation, p *publication, targets []*Queue) []*Queue {
	s, m, origin := b.session, p.message, &p.moved.Origin
	if origin.MayRepeat {
		targets = slices.DeleteFunc(slices.Clone(targets), func(q *Queue) bool {
			repeat := !q.ended && q.state.HasMoved(&op.step, m, journal.Digest(origin.ID))
			if repeat {
				// Its confirm vouches for the original, which may not be committed yet.
				op.ticket = max(op.ticket, q.ticket)
			}
			return repeat
		})
	}
	refuses := func(q *Queue) bool { return q.ended || !q.state.Accepts(&op.step, 1, int64(len(m.Body()))) }
	p.refused = s.moveStopped && !origin.Restart || slices.ContainsFunc(targets, refuses)
	s.moveStopped = p.refused || p.unrouted
	if p.refused {
		return nil
	}
	if origin.FromStream {
		targets = slices.DeleteFunc(slices.Clone(targets), func(q *Queue) bool {
			op.ticket = max(op.ticket, q.ticket) // as for any other repeat
			return q.stream != nil && !q.stream.AdmitCopy(m)
		})
	}
	for _, q := range targets {
		q.state.RememberMoved(&op.step, m, journal.Digest(origin.ID), journal.Digest(origin.Forget))
	}
	return targets
}
