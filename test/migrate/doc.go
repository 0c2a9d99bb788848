// Package migrate tests moving in from a real RabbitMQ, and back. It needs the tag rabbitmq.
package migrate
