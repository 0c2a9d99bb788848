//go:build rabbitmq

package differential

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/warren-mq/warren/broker/wire"
)

// script draws calls over a few names, so that they often meet. Each queue
// dead-letters to a grave of its own: RabbitMQ's order is not fixed where two
// queues feed a third at once.
type script struct {
	*rand.Rand
	// prefix keeps apart the sequences that share a broker.
	prefix string
	// transactions rules out length limits, which Warren applies to a commit as a whole.
	transactions bool
	sent         int
}

func pick[T any](s *script, choices ...T) T { return choices[s.IntN(len(choices))] }

func (s *script) oneIn(n int) bool { return s.IntN(n) == 0 }

func (s *script) names(kind string) []string {
	return []string{kind + s.prefix + "a", kind + s.prefix + "b", kind + s.prefix + "c"}
}

func (s *script) queues() []string { return s.names("q") }
func (s *script) graves() []string { return s.names("dead-q") }
func (s *script) queue() string    { return pick(s, s.queues()...) }

// source is a queue to take messages from.
func (s *script) source() string {
	if s.oneIn(4) {
		return pick(s, s.graves()...)
	}
	return s.queue()
}

func (s *script) exchange() string {
	if s.oneIn(30) {
		return pick(s, "", "amq.missing")
	}
	return pick(s, s.names("x")...)
}

func (s *script) key(words ...string) string {
	key := make([]string, pick(s, 0, 1, 1, 1, 2, 2, 3))
	for i := range key {
		key[i] = pick(s, words...)
	}
	return strings.Join(key, ".")
}

// fields sets about one in n of the names, each to one of its values.
func (s *script) fields(n int, options ...option) (t wire.Table) {
	for _, o := range options {
		if s.oneIn(n) {
			t = t.With(o.name, pick(s, o.values...))
		}
	}
	return t
}

type option struct {
	name   string
	values []wire.Value
}

func either(name string, values ...wire.Value) option { return option{name, values} }

var (
	str, number = wire.String, wire.Int
	smallOne    = wire.Value{Kind: wire.KindInt8, Data: []byte{1}}
	headers     = []option{either("h", number(1), smallOne, str("1"), wire.Void), either("x-h", str("y"), wire.Bool(true))}
)

func (s *script) declareQueue(name string) *wire.QueueDeclare {
	m := &wire.QueueDeclare{Queue: name, Durable: !s.oneIn(5), Exclusive: s.oneIn(15), AutoDelete: s.oneIn(10), Passive: s.oneIn(15)}
	m.Arguments = s.fields(3, either("x-max-length", number(0), smallOne, number(3), number(5)),
		either("x-overflow", str("drop-head"), str("reject-publish"), str("reject-publish-dlx")))
	m.Arguments = append(m.Arguments, s.fields(8, either("x-max-length-bytes", number(12)), either("x-max-priority", number(2)),
		either("x-message-ttl", number(3600000)), either("x-queue-type", str("classic")), either("x-own", number(1)),
		either("x-single-active-consumer", wire.Bool(true), wire.Bool(false)))...)
	if s.transactions {
		m.Arguments = m.Arguments.Without("x-max-length").Without("x-max-length-bytes")
	}
	if !s.oneIn(3) {
		m.Arguments = m.Arguments.With("x-dead-letter-exchange", str("")).With("x-dead-letter-routing-key", str("dead-"+name))
	}
	if s.oneIn(15) {
		m.Arguments = m.Arguments.With(pick(s, "x-max-length", "x-message-ttl", "x-overflow", "x-max-priority", "x-expires"),
			pick(s, number(-1), str("x"), wire.Float(1), wire.Bool(true)))
	}
	return m
}

func (s *script) declareExchange(name string) *wire.ExchangeDeclare {
	m := &wire.ExchangeDeclare{
		Exchange: name, Type: pick(s, "direct", "fanout", "topic", "topic", "headers"),
		Durable: !s.oneIn(5), AutoDelete: s.oneIn(8), Internal: s.oneIn(15), Passive: s.oneIn(15),
		Arguments: s.fields(4, either("alternate-exchange", str(pick(s, s.names("x")...)))),
	}
	if s.oneIn(30) {
		m.Type = "no-such-type"
	}
	return m
}

// binding draws from few values, so that an unbind often finds its binding.
func (s *script) binding() (string, wire.Table) {
	if s.oneIn(2) {
		return pick(s, "", "a", "#"), nil
	}
	mode := either("x-match", str("all"), str("any"), str("any"), str("all-with-x"), str("any-with-x"), str("some"))
	return s.key("a", "b", "*", "#"), s.fields(2, append(slices.Clone(headers), mode)...)
}

func (s *script) opening() (all []step) {
	for i := range 3 {
		all = append(all, call(0, &wire.QueueDeclare{Queue: s.graves()[i], Durable: true}),
			call(0, s.declareQueue(s.queues()[i])), call(0, s.declareExchange(s.names("x")[i])))
	}
	for range 6 {
		all = append(all, s.bind(0))
	}
	return all
}

// closing gives back what is unacknowledged, and reads all that is left.
func (s *script) closing() (all []step) {
	for who := range 3 {
		all = append(all, reconnect(who))
	}
	for _, name := range append(s.queues(), s.graves()...) {
		all = append(all, consume(0, 0, &wire.BasicConsume{Queue: name, ConsumerTag: "c", NoAck: true}), call(0, &wire.QueueDelete{Queue: name}))
	}
	return all
}

func (s *script) next(state *side) step {
	who := pick(s, 0, 0, 0, 1, 1, 2)
	c := state.clients[who]
	switch n := s.IntN(100); {
	case c.transactional && n >= 85:
		return s.endTransaction(who)
	case c.transactional && n < 33:
		// No other client acts in between: RabbitMQ fails a commit whose queue has been deleted.
		return together(s.publish(who, true), s.publish(who, true), s.endTransaction(who))
	case n < 33:
		return s.publish(who, false)
	case n < 48:
		return call(who, &wire.BasicGet{Queue: s.source(), NoAck: s.oneIn(5)})
	case n < 53:
		return consume(who, uint16(s.IntN(4)), &wire.BasicConsume{Queue: s.source(), ConsumerTag: "c", NoAck: s.oneIn(5), Exclusive: s.oneIn(6)})
	case n < 70 && (c.lastTag > 0 || s.oneIn(8)):
		return s.settlement(who, c)
	case n < 70:
		return call(who, &wire.BasicGet{Queue: s.source()})
	case n < 76:
		return call(who, s.declareQueue(s.queue()))
	case n < 81:
		return call(who, s.declareExchange(s.exchange()))
	case n < 91:
		return s.bind(who)
	default:
		return s.rare(who)
	}
}

func (s *script) endTransaction(who int) step {
	return call(who, pick[wire.Method](s, &wire.TxCommit{}, &wire.TxCommit{}, &wire.TxRollback{}))
}

func (s *script) bind(who int) step {
	key, args := s.binding()
	if s.oneIn(5) {
		return call(who, &wire.ExchangeBind{Destination: s.exchange(), Source: s.exchange(), RoutingKey: key, Arguments: args})
	}
	return call(who, &wire.QueueBind{Queue: s.queue(), Exchange: s.exchange(), RoutingKey: key, Arguments: args})
}

func (s *script) rare(who int) step {
	key, args := s.binding()
	if s.oneIn(10) {
		return reconnect(who)
	}
	return call(who, pick[wire.Method](s,
		&wire.QueueUnbind{Queue: s.queue(), Exchange: s.exchange(), RoutingKey: key, Arguments: args},
		&wire.QueueUnbind{Queue: s.queue(), Exchange: s.exchange(), RoutingKey: key},
		&wire.ExchangeUnbind{Destination: s.exchange(), Source: s.exchange(), RoutingKey: key, Arguments: args},
		&wire.QueueDelete{Queue: s.queue(), IfEmpty: s.oneIn(2), IfUnused: s.oneIn(2)},
		&wire.ExchangeDelete{Exchange: s.exchange(), IfUnused: s.oneIn(2)},
		&wire.QueuePurge{Queue: s.source()},
		&wire.BasicRecover{Requeue: !s.oneIn(8)},
		pick[wire.Method](s, &wire.TxSelect{}, &wire.TxCommit{}, &wire.QueueDeclare{Queue: "amq.q"}, &wire.BasicGet{}, &wire.BasicCancel{ConsumerTag: "none"}),
	))
}

func (s *script) publish(who int, transactional bool) step {
	exchange, key, fields := s.exchange(), s.key("a", "b", ""), s.fields(2, headers...)
	if s.oneIn(3) {
		exchange, key = "", s.queue()
	}
	fields = append(fields, s.fields(4, either(pick(s, "CC", "BCC"), wire.Array(str("a"), number(1), str(s.queue()))))...)
	properties := wire.NoProperties
	if len(fields) > 0 {
		properties = properties.With(wire.Headers, fields.Raw())
	}
	if s.oneIn(2) {
		properties = properties.With(wire.DeliveryMode, []byte{byte(1 + s.IntN(2))}).With(wire.Priority, []byte{byte(s.IntN(4))})
	}
	if s.oneIn(8) {
		properties = properties.With(wire.Expiration, []byte(pick(s, "3600000", "3600000", "3600000", "soon", "-1", "1x", ""))).
			With(wire.UserID, []byte(pick(s, "guest", "guest", "guest", "other")))
	}
	s.sent++
	p, body := wire.Publish{Address: wire.NewAddress(exchange, key), Mandatory: s.oneIn(2)}, fmt.Sprint("m", s.sent)
	text := fmt.Sprintf("publish %s to %q key %q mandatory %v properties %q headers %s",
		body, exchange, key, p.Mandatory, []byte(properties.Without(wire.Headers)), showTable(fields))
	return step{who, text, func(c *client, _ func()) {
		if c.conn.Publish(1, p, properties, []byte(body)); transactional {
			c.sync()
		} else {
			c.listen()
		}
	}}
}

func (s *script) settlement(who int, c *client) step {
	m := wire.Settlement{
		Method: pick(s, wire.IDBasicAck, wire.IDBasicNack, wire.IDBasicReject),
		Tag:    c.lastTag - min(c.lastTag, pick[uint64](s, 0, 0, 0, 0, 1, 2, 100)), Multiple: s.oneIn(3), Requeue: s.oneIn(2),
	}
	// Messages die one at a time: RabbitMQ orders those of one nack or commit by consumer.
	kills := m.Method != wire.IDBasicAck && !m.Requeue
	m.Multiple = m.Multiple && !kills
	settle := step{who, fmt.Sprintf("settle by method %d: %+v", m.Method&0xFFFF, m), func(c *client, _ func()) {
		c.conn.Settle(1, m)
		c.sync()
	}}
	if kills && c.transactional {
		return together(settle, s.endTransaction(who))
	}
	return settle
}

// consume takes what a consumer gets with that prefetch, and cancels it.
func consume(who int, prefetch uint16, m *wire.BasicConsume) step {
	return step{who, fmt.Sprintf("%s with prefetch %d", show(m), prefetch), func(c *client, settle func()) {
		if !c.call(&wire.QueueDeclare{Queue: m.Queue, Passive: true}) || !c.call(&wire.BasicQos{PrefetchCount: prefetch}) || !c.call(m) {
			return
		}
		due := c.ready
		if prefetch > 0 && !m.NoAck {
			due = min(due, uint32(prefetch))
		}
		for range due {
			c.note(c.conn.ExpectID(wire.IDBasicDeliver))
		}
		settle() // in case there are more
		c.call(&wire.BasicCancel{ConsumerTag: m.ConsumerTag})
	}}
}

func reconnect(who int) step {
	return step{who, "reconnect", func(c *client, _ func()) {
		c.conn.Call(0, &wire.ConnectionClose{Code: wire.ReplySuccess}, &wire.ConnectionCloseOk{})
		c.connect()
	}}
}
