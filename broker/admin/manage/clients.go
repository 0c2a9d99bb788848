package manage

import (
	"slices"

	"github.com/warren-mq/warren/broker/amqp"
	"github.com/warren-mq/warren/broker/wire"
)

// Connections returns those of one virtual host or, for "", of all. Only a monitor sees other users'.
func (c *Caller) Connections(vhost string) ([]amqp.Connection, error) {
	if _, err := c.scope(vhost); err != nil {
		return nil, err
	}
	seesAll := c.is(monitor)
	return slices.DeleteFunc(c.server.Connections(), func(connection amqp.Connection) bool {
		info := connection.Info()
		return vhost != "" && info.VHost != vhost || !seesAll && info.User != c.Name()
	}), nil
}

// Connection finds a connection by name.
func (c *Caller) Connection(name string) (amqp.Connection, error) {
	all, err := c.Connections("")
	if err != nil {
		return amqp.Connection{}, err
	}
	for _, connection := range all {
		if connection.Info().Name() == name {
			return connection, nil
		}
	}
	return amqp.Connection{}, wire.Errorf(wire.NotFound, "no connection '%s'", name)
}

// CloseConnection closes one of the caller's own connections or, for an administrator, any.
func (c *Caller) CloseConnection(connection amqp.Connection, reason string) error {
	needed := administrator
	if connection.Info().User == c.Name() {
		needed = management
	}
	if err := c.require(needed); err != nil {
		return err
	}
	connection.Close(reason)
	return nil
}

// Consumers returns the consumers in one virtual host or, for "", in all that the caller sees.
func (c *Caller) Consumers(vhost string) (consumers []amqp.ConsumerInfo, err error) {
	queues, err := c.Queues(vhost)
	if err != nil {
		return nil, err
	}
	for q := range queues {
		consumers = append(consumers, c.ConsumersOf(q)...)
	}
	return consumers, nil
}

// ConsumersOf returns the consumers of a queue that the caller has been given.
func (c *Caller) ConsumersOf(q *Queue) []amqp.ConsumerInfo {
	if q.Counts.Consumers == 0 {
		return nil
	}
	return c.server.ConsumersOf(q.VHost, q.Name)
}
