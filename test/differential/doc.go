// Package differential sends the same random AMQP calls to Warren and to a real
// RabbitMQ, and fails at the first reply, error text or delivery that differs.
// What docs/compatibility.md lists as deliberate is never asked.
//
//	go test -tags rabbitmq ./test/differential -seeds 500
//	go test -tags rabbitmq ./test/differential -first-seed 17 -seeds 1
package differential
