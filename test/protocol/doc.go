// Package protocol tests what AMQP clients can see of the broker.
//
// A test whose name starts with TestWarren is about something that RabbitMQ
// lacks or does otherwise. Every other test also passes on RabbitMQ, which is
// how its expectations are known to be right: `make test-rabbitmq` runs them there.
package protocol
