package amqp

import (
	"math"
	"strings"

	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/wire"
)

// changeTopology handles the methods of the exchange and queue classes.
func (ch *channel) changeTopology(method wire.Method) error {
	var (
		session = ch.c.session
		answer  wire.Method
		noWait  bool
		err     error
	)
	switch m := method.(type) {
	case *wire.ExchangeDeclare:
		answer, noWait = &wire.ExchangeDeclareOk{}, m.NoWait
		if m.Passive {
			err = session.CheckExchange(oneLine(m.Exchange))
		} else {
			_, err = session.DeclareExchange(core.ExchangeSpec{
				Name: oneLine(m.Exchange), Type: m.Type, Durable: m.Durable, AutoDelete: m.AutoDelete, Internal: m.Internal, Arguments: m.Arguments,
			})
		}
	case *wire.ExchangeDelete:
		answer, noWait, err = &wire.ExchangeDeleteOk{}, m.NoWait, session.DeleteExchange(oneLine(m.Exchange), m.IfUnused)
	case *wire.ExchangeBind:
		answer, noWait, err = &wire.ExchangeBindOk{}, m.NoWait, session.Bind(exchangeBinding(m))
	case *wire.ExchangeUnbind:
		answer, noWait, err = &wire.ExchangeUnbindOk{}, m.NoWait, session.Unbind(exchangeBinding((*wire.ExchangeBind)(m)))
	case *wire.QueueDeclare:
		answer, err = ch.declareQueue(m)
		noWait = m.NoWait
	case *wire.QueueBind:
		answer, noWait, err = &wire.QueueBindOk{}, m.NoWait, ch.bindQueue(session.Bind, m.Exchange, m.Queue, m.RoutingKey, m.Arguments)
	case *wire.QueueUnbind:
		answer, err = &wire.QueueUnbindOk{}, ch.bindQueue(session.Unbind, m.Exchange, m.Queue, m.RoutingKey, m.Arguments)
	case *wire.QueuePurge:
		var purged int64
		if m.Queue, err = ch.queueName(m.Queue); err == nil {
			purged, err = session.Purge(m.Queue)
		}
		answer, noWait = &wire.QueuePurgeOk{Messages: count(purged)}, m.NoWait
	case *wire.QueueDelete:
		defer ch.deferCancels()()
		var ready int64
		if m.Queue, err = ch.queueName(oneLine(m.Queue)); err == nil {
			ready, err = session.DeleteQueue(m.Queue, m.IfUnused, m.IfEmpty)
		}
		answer, noWait = &wire.QueueDeleteOk{Messages: count(ready)}, m.NoWait
	default:
		err = wire.Errorf(wire.CommandInvalid, "unimplemented method")
	}
	if err == nil {
		ch.replyCommitted(noWait, answer)
	}
	return err
}

// deferCancels keeps back the basic.cancel of each of the channel's consumers that ends, until send is called.
// Some clients fail if it comes before the answer to their own queue.delete.
func (ch *channel) deferCancels() (send func()) {
	ch.c.out.mu.Lock()
	defer ch.c.out.mu.Unlock()
	ch.deleting = true
	return func() {
		out := ch.c.out.open(0)
		defer ch.c.out.close()
		for _, tag := range ch.cancelled {
			out.bytes = wire.AppendMethod(out.bytes, ch.id, &wire.BasicCancel{ConsumerTag: tag, NoWait: true})
		}
		ch.deleting, ch.cancelled = false, nil
	}
}

func (ch *channel) declareQueue(m *wire.QueueDeclare) (wire.Method, error) {
	var declared core.DeclaredQueue
	var err error
	if m.Passive {
		declared, err = ch.c.session.CheckQueue(oneLine(m.Queue))
	} else {
		declared, err = ch.c.session.DeclareQueue(core.QueueSpec{
			Name: oneLine(m.Queue), Durable: m.Durable, Exclusive: m.Exclusive, AutoDelete: m.AutoDelete, Arguments: m.Arguments,
		})
	}
	ch.lastQueue = declared.Name
	return &wire.QueueDeclareOk{Queue: declared.Name, Messages: count(declared.Ready), Consumers: count(declared.Consumers)}, err
}

func exchangeBinding(m *wire.ExchangeBind) core.BindingSpec {
	return core.BindingSpec{Source: oneLine(m.Source), Destination: oneLine(m.Destination), ToExchange: true, Key: m.RoutingKey, Arguments: m.Arguments}
}

func (ch *channel) bindQueue(change func(core.BindingSpec) error, exchange, queue, key string, arguments wire.Table) error {
	name, err := ch.queueName(oneLine(queue))
	if err != nil {
		return err
	}
	if queue == "" && key == "" {
		key = name
	}
	return change(core.BindingSpec{Source: oneLine(exchange), Destination: name, Key: key, Arguments: arguments})
}

// queueName takes the empty name to mean the queue that was last declared.
func (ch *channel) queueName(name string) (string, error) {
	if name != "" {
		return name, nil
	}
	if ch.lastQueue == "" {
		return "", wire.Errorf(wire.NotFound, "no previously declared queue")
	}
	return ch.lastQueue, nil
}

// oneLine removes line breaks from a name, as RabbitMQ does.
var oneLine = strings.NewReplacer("\r", "", "\n", "").Replace

func count(n int64) uint32 { return uint32(min(n, math.MaxUint32)) }
