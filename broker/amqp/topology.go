package amqp

import (
	"math"
	"strings"

	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/session"
	"github.com/warren-mq/warren/broker/wire"
)

// changeTopology handles the methods of the exchange and queue classes.
func (ch *channel) changeTopology(method wire.Method) error {
	var (
		call session.Call
		done func(session.Result)
		err  error
	)
	switch m := method.(type) {
	case *wire.ExchangeDeclare:
		done = ch.replyWith(m.ID(), m.NoWait, &wire.ExchangeDeclareOk{})
		call = session.Call{Verb: session.DeclareExchange, Exchange: core.ExchangeSpec{
			Name: oneLine(m.Exchange), Type: m.Type, Durable: m.Durable, AutoDelete: m.AutoDelete, Internal: m.Internal, Arguments: m.Arguments,
		}}
		if m.Passive {
			call = session.Call{Verb: session.CheckExchange, Name: oneLine(m.Exchange)}
		}
	case *wire.ExchangeDelete:
		done = ch.replyWith(m.ID(), m.NoWait, &wire.ExchangeDeleteOk{})
		call = session.Call{Verb: session.DeleteExchange, Name: oneLine(m.Exchange), IfUnused: m.IfUnused}
	case *wire.ExchangeBind:
		done = ch.replyWith(m.ID(), m.NoWait, &wire.ExchangeBindOk{})
		call = session.Call{Verb: session.Bind, Binding: exchangeBinding(m)}
	case *wire.ExchangeUnbind:
		done = ch.replyWith(m.ID(), m.NoWait, &wire.ExchangeUnbindOk{})
		call = session.Call{Verb: session.Unbind, Binding: exchangeBinding((*wire.ExchangeBind)(m))}
	case *wire.QueueDeclare:
		call, done = ch.declareQueue(m)
	case *wire.QueueBind:
		call.Verb, done = session.Bind, ch.replyWith(m.ID(), m.NoWait, &wire.QueueBindOk{})
		call.Binding, err = ch.queueBinding(m.Exchange, m.Queue, m.RoutingKey, m.Arguments)
	case *wire.QueueUnbind:
		call.Verb, done = session.Unbind, ch.replyWith(m.ID(), false, &wire.QueueUnbindOk{})
		call.Binding, err = ch.queueBinding(m.Exchange, m.Queue, m.RoutingKey, m.Arguments)
	case *wire.QueuePurge:
		done = ch.onResult(m.ID(), m.NoWait, func(r session.Result) wire.Method { return &wire.QueuePurgeOk{Messages: count(r.Messages)} })
		call.Verb = session.PurgeQueue
		call.Name, err = ch.queueName(m.Queue)
	case *wire.QueueDelete:
		done = ch.onResult(m.ID(), m.NoWait, func(r session.Result) wire.Method { return &wire.QueueDeleteOk{Messages: count(r.Messages)} })
		call = session.Call{Verb: session.DeleteQueue, IfUnused: m.IfUnused, IfEmpty: m.IfEmpty}
		call.Name, err = ch.queueName(oneLine(m.Queue))
	default:
		err = wire.Errorf(wire.CommandInvalid, "unimplemented method")
	}
	if err == nil {
		ch.session.Call(&call, done)
	}
	return err
}

// declareQueue names the queue here if the client has not, so that the name is the same for the next leader.
func (ch *channel) declareQueue(m *wire.QueueDeclare) (session.Call, func(session.Result)) {
	call := session.Call{Verb: session.DeclareQueue, Queue: core.QueueSpec{
		Name: oneLine(m.Queue), Durable: m.Durable, Exclusive: m.Exclusive, AutoDelete: m.AutoDelete, Arguments: m.Arguments,
	}}
	if m.Passive {
		call.Verb = session.CheckQueue
	} else if call.Queue.Name == "" {
		call.Queue.Name, call.ServerNamed = core.NewQueueName(), true
	}
	name := call.Queue.Name
	ch.lastQueue = name
	return call, ch.onResult(m.ID(), m.NoWait, func(r session.Result) wire.Method {
		return &wire.QueueDeclareOk{Queue: name, Messages: count(r.Messages), Consumers: count(r.Consumers)}
	})
}

func exchangeBinding(m *wire.ExchangeBind) core.BindingSpec {
	return core.BindingSpec{Source: oneLine(m.Source), Destination: oneLine(m.Destination), ToExchange: true, Key: m.RoutingKey, Arguments: m.Arguments}
}

func (ch *channel) queueBinding(exchange, queue, key string, arguments wire.Table) (core.BindingSpec, error) {
	name, err := ch.queueName(oneLine(queue))
	if queue == "" && key == "" {
		key = name
	}
	return core.BindingSpec{Source: oneLine(exchange), Destination: name, Key: key, Arguments: arguments}, err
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
