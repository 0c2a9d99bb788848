package core

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/wire"
)

// lastRoute spares a run of messages to one address from being routed again.
// It holds while the batch holds the topology.
type lastRoute struct {
	exchange *Exchange
	// topics is nil unless the publisher may use only some of its routing keys.
	topics *auth.Rights
	// address is set if the same address must give the same queues, targets[from:to].
	address  wire.Address
	from, to int32
	// watched says that a tap or the firehose is to see the messages that take it.
	watched bool
	// Counts that the exchange has not been told yet.
	in, out, unroutable int64
}

func (l *lastRoute) end() {
	if x := l.exchange; x != nil {
		x.in.Add(l.in)
		x.out.Add(l.out)
		totals := &x.vhost.broker.totals
		totals.received.Add(l.in)
		if l.unroutable > 0 {
			x.countUnroutable(l.unroutable)
		}
		*l = lastRoute{}
	}
}

// NewEnvelope checks the form of what a publisher said of a message, and takes out its BCC header.
func NewEnvelope(address wire.Address, properties wire.Properties) (message.Envelope, error) {
	envelope := message.Envelope{Address: address, Properties: properties}
	if err := properties.Normalize(); err != nil {
		return envelope, err
	}
	if properties.Has(wire.Expiration) {
		text := properties.Get(wire.Expiration)
		if _, err := message.ParseExpiration(text); err != nil {
			return envelope, wire.Errorf(wire.PreconditionFailed, "invalid expiration '%s': %v", text, err)
		}
	}
	if !properties.Headers().MayHave("CC") {
		return envelope, nil
	}
	for name, value := range properties.Headers().All() {
		if string(name) != "CC" && string(name) != "BCC" {
			continue
		}
		if value.Kind != wire.KindArray {
			return envelope, wire.Errorf(wire.PreconditionFailed, "invalid message: {unacceptable_type_in_header,%q,%s}", name, value.Kind)
		}
		if string(name) == "BCC" {
			envelope.BCC = value.Data
		}
	}
	if envelope.BCC != nil {
		envelope.Properties = properties.With(wire.Headers, properties.Headers().Table().Without("BCC").Raw())
	}
	return envelope, nil
}

// checkUserID refuses a message that names another user as its publisher. A fault in the exchange comes first, as in RabbitMQ.
func (s *Session) checkUserID(m *message.Message) error {
	claimed := m.Properties().Get(wire.UserID)
	if string(claimed) == s.login.Name || s.grant.Load().impersonator {
		return nil
	}
	_, err := s.writableExchange(m.Address().Exchange())
	return cmp.Or(err, refuse("user_id property set to '%s' but authenticated user was '%s'", claimed, s.login.Name))
}

// Publish routes a session's message and adds it, reporting whether any queue but a subscriber's
// matched. The batch takes over the reference, unless there is an error. The
// topology is held from here until Pause or Commit.
func (b *Batch) Publish(s *Session, m *message.Message) (routed bool, err error) {
	b.holdTopology(s.vhost)
	if m.Properties().Has(wire.UserID) && !b.restoring {
		if err := s.checkUserID(m); err != nil {
			return false, err
		}
	}
	last, address := &b.last, m.Address()
	// Headers, ids and timestamps can all change a route.
	plain := !m.Properties().Has(wire.Headers)
	if !plain {
		if header, found := m.Properties().Headers().Get(control.MovedHeader); found {
			return b.publishMoved(s, m, header)
		}
	}
	var branches int32
	if !plain || !bytes.Equal(last.address, address) {
		if last.exchange == nil || last.exchange.spec.Name != string(address.Exchange()) {
			last.end()
			b.account, b.session = s.vhost.account, s
			if last.exchange, err = s.writableExchange(address.Exchange()); err != nil {
				return false, err
			}
			last.topics = s.topicRights(last.exchange)
		}
		b.router.addKeys(m)
		if last.topics != nil {
			if err := s.permitKeys(auth.Write, last.exchange, last.topics, b.router.message.Keys...); err != nil {
				return false, err
			}
		}
		last.from = int32(len(b.targets))
		branches = b.routeFresh(last.exchange)
		last.to, last.address = int32(len(b.targets)), nil
		b.involve(b.targets[last.from:]...)
		last.watched = len(b.router.taps) > 0 || s.vhost.firehose.Load() != nil
		if last.to == last.from && !isReply(address) {
			last.exchange.noteMiss(address.RoutingKey(), s.login.sender())
		}
		if plain && len(b.router.visits) == 1 && !last.exchange.hashes() {
			last.address = address
		}
	}
	routed = reachesOwner(b.targets[last.from:last.to]) || isReply(address)
	b.add(publication{message: m, from: last.from, to: last.to, branches: branches, fresh: true, unrouted: !routed})
	if last.watched {
		b.watch(s.login.sender(), s.vhost.firehose.Load())
	}
	last.in++
	last.out += int64(last.to - last.from)
	if !routed && last.to == last.from {
		last.unroutable++
	}
	return routed, nil
}

// isReply tells a direct reply, which counts as routed even if the caller has gone.
func isReply(address wire.Address) bool {
	return len(address.Exchange()) == 0 && bytes.HasPrefix(address.RoutingKey(), []byte(replyPrefix))
}

// replaceDeleted routes again the messages that were to go to a queue that has since been deleted.
func (b *Batch) replaceDeleted() {
	if len(b.queues) == 0 {
		return
	}
	b.holdTopology(b.queues[0].vhost)
	if !slices.ContainsFunc(b.queues, (*Queue).deleted) {
		return
	}
	for i := range b.publications {
		p := &b.publications[i]
		old, address := b.targets[p.from:p.to], p.message.Address()
		// A moved message is refused instead, since its address may not be the way that it came.
		if p.moved != nil || !slices.ContainsFunc(old, (*Queue).deleted) {
			continue
		}
		p.from = int32(len(b.targets))
		if x := old[0].vhost.exchanges[string(address.Exchange())]; x != nil && !x.spec.Internal {
			b.router.addKeys(p.message)
			p.branches = b.routeFresh(x)
		}
		p.to = int32(len(b.targets))
		p.unrouted = !reachesOwner(b.targets[p.from:p.to]) && !isReply(address)
		b.involve(b.targets[p.from:]...)
	}
}

// CheckPublish says why the session cannot publish to an exchange, if it cannot.
func (s *Session) CheckPublish(exchange []byte) error {
	if string(exchange) == control.Exchange {
		return nil
	}
	s.vhost.mu.RLock()
	defer s.vhost.mu.RUnlock()
	_, err := s.writableExchange(exchange)
	return err
}

func (s *Session) writableExchange(name []byte) (*Exchange, error) {
	x := s.vhost.exchanges[string(name)]
	if x == nil {
		if err := s.permit(auth.Write, exchangeKind, string(name)); err != nil {
			return nil, err
		}
		return nil, notFound(exchangeKind, string(name), s.vhost)
	}
	if err := s.permit(auth.Write, exchangeKind, x.spec.Name); err != nil {
		return nil, err
	}
	if x.spec.Internal {
		return nil, wire.Errorf(wire.AccessRefused, "cannot publish to internal %s", x)
	}
	return x, nil
}

// replyPrefix starts the name of a direct reply-to consumer's queue.
const replyPrefix = control.ReplyQueue + "."

// Reply sends a message of the broker's own to a direct reply-to consumer, and takes over the reference.
func (c *Consumer) Reply(m *message.Message) {
	c.queue.stopCounting()
	b := c.queue.vhost.broker.NewBatch()
	defer b.Close()
	b.targets = append(b.targets, c.queue)
	b.involve(c.queue)
	b.add(publication{message: m, to: 1})
	b.Commit()
}
