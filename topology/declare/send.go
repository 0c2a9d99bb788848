package declare

import amqp "github.com/rabbitmq/amqp091-go"

// These take the arguments to send, because the sender adds its own to those of the declaration.

// Send declares the exchange on a channel to its virtual host.
func (x Exchange) Send(channel *amqp.Channel, arguments amqp.Table) error {
	return channel.ExchangeDeclare(x.Name, x.Type, x.Durable, false, x.Internal, false, arguments)
}

// Send declares the queue on a channel to its virtual host.
func (q Queue) Send(channel *amqp.Channel, arguments amqp.Table) (amqp.Queue, error) {
	return channel.QueueDeclare(q.Name, q.Durable, false, false, false, arguments)
}

// Send makes the binding on a channel to its virtual host.
func (b Binding) Send(channel *amqp.Channel, arguments amqp.Table) error {
	if b.ToExchange {
		return channel.ExchangeBind(b.Destination, b.RoutingKey, b.Source, false, arguments)
	}
	return channel.QueueBind(b.Destination, b.RoutingKey, b.Source, false, arguments)
}
