package manage

import (
	"iter"
	"slices"

	"github.com/warren-mq/warren/broker/amqp"
	"github.com/warren-mq/warren/broker/wire"
)

// MaySeeClient reports whether the caller may know who and where a connection is: its own, or any for a monitor.
func (c *Caller) MaySeeClient(connection *amqp.ConnectionInfo) bool {
	return connection.User == c.Name() || c.is(monitor)
}

// Connections returns those of one virtual host or, for "", of all, in order of virtual host and address.
// Only a monitor sees other users'.
func (c *Caller) Connections(vhost string) ([]amqp.Connection, error) {
	if _, err := c.scope(vhost); err != nil {
		return nil, err
	}
	visible := c.server.Connections(c.onlyVisible(amqp.Filter{VHost: vhost}))
	slices.SortFunc(visible, amqp.Connection.Compare)
	return visible, nil
}

// onlyVisible narrows a filter to the connections that the caller may see.
func (c *Caller) onlyVisible(filter amqp.Filter) amqp.Filter {
	if !c.is(monitor) {
		filter.User = new(c.Name())
	}
	return filter
}

// Connection finds a connection by name.
func (c *Caller) Connection(name string) (amqp.Connection, error) {
	if err := c.require(management); err != nil {
		return amqp.Connection{}, err
	}
	found := c.server.Connections(c.onlyVisible(amqp.Filter{Name: name}))
	if name == "" || len(found) == 0 {
		return amqp.Connection{}, wire.Errorf(wire.NotFound, "no connection '%s'", name)
	}
	return found[0], nil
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

// Consumers walks the consumers in one virtual host or, for "", in all that the caller sees, in order of queue.
// They include other users', so ask MaySeeClient before showing a consumer's connection.
func (c *Caller) Consumers(vhost string) (iter.Seq[*amqp.ConsumerInfo], error) {
	queues, err := c.Queues(vhost)
	return func(yield func(*amqp.ConsumerInfo) bool) {
		for q := range queues {
			consumers := c.ConsumersOf(q)
			for i := range consumers {
				if !yield(&consumers[i]) {
					return
				}
			}
		}
	}, err
}

// ConsumersOf returns the consumers of a queue that the caller has been given.
func (c *Caller) ConsumersOf(q *Queue) []amqp.ConsumerInfo {
	if q.Counts.Consumers == 0 {
		return nil
	}
	return c.server.ConsumersOf(q.VHost, q.Name)
}

// WatchChannels has the rates of channels measured for a while.
func (m *Manager) WatchChannels() { m.sampler.WatchChannels() }
