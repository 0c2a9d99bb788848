package durability

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const patience = 2 * time.Minute

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// connect opens a channel in confirm mode, on a connection of its own.
func connect(t *testing.T, url string) (*amqp.Connection, *amqp.Channel) {
	t.Helper()
	conn, err := amqp.Dial(url)
	check(t, err)
	t.Cleanup(func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) })
	ch, err := conn.Channel()
	check(t, err)
	check(t, ch.Confirm(false))
	return conn, ch
}

func declare(t *testing.T, ch *amqp.Channel, queue string, arguments amqp.Table) {
	t.Helper()
	_, err := ch.QueueDeclare(queue, true, false, false, false, arguments)
	check(t, err)
}

func message(id int) amqp.Publishing {
	return amqp.Publishing{DeliveryMode: amqp.Persistent, MessageId: strconv.Itoa(id), Body: body(id)}
}

// declareTopology is called once, so the bindings too must outlive every crash.
func declareTopology(t *testing.T, url string) {
	conn, ch := connect(t, url)
	defer conn.Close()
	declare(t, ch, work, amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": dead})
	declare(t, ch, quorum, amqp.Table{"x-queue-type": "quorum"})
	for _, queue := range []string{dead, slow, left, right} {
		declare(t, ch, queue, nil)
	}
	check(t, ch.ExchangeDeclare("jobs", "topic", true, false, false, false, nil))
	check(t, ch.QueueBind(work, "#", "jobs", false, nil))
	check(t, ch.QueueBind(slow, slow, "jobs", false, nil))
}

// drive runs the mixed workload until the broker goes away. The result waits for
// that, and returns anything that the broker did wrong while it was there.
func (l *ledger) drive(url string) (wait func() error) {
	clients := []func(*amqp.Channel) error{l.publishJobs, l.publishTransient, l.consume, l.transact, l.declareAndDelete}
	faults := make([]error, len(clients))
	var group sync.WaitGroup
	for i, client := range clients {
		group.Go(func() {
			conn, err := amqp.Dial(url)
			if err != nil {
				return
			}
			defer conn.Close()
			ch, err := conn.Channel()
			if err == nil {
				err = client(ch)
			}
			// Losing the connection is expected. A refusal on the channel is not.
			if refusal, ok := errors.AsType[*amqp.Error](err); ok && refusal.Server && refusal.Recover {
				faults[i] = err
			}
		})
	}
	return func() error {
		group.Wait()
		return errors.Join(faults...)
	}
}

func (l *ledger) publishJobs(ch *amqp.Channel) error {
	route := func(id int) []string {
		if id%16 == 0 {
			return []string{slow, work}
		}
		return []string{work}
	}
	return l.publish(ch, 40, "jobs", amqp.Persistent, route)
}

func (l *ledger) publishTransient(ch *amqp.Channel) error {
	return l.publish(ch, 1, "", amqp.Transient, func(int) []string { return []string{quorum} })
}

// publish keeps a window of messages unconfirmed. The first of a message's queues is its routing key.
func (l *ledger) publish(ch *amqp.Channel, window int, exchange string, mode uint8, route func(int) []string) error {
	if err := ch.Confirm(false); err != nil {
		return err
	}
	var outstanding []func()
	defer func() {
		for _, await := range outstanding {
			await()
		}
	}()
	for {
		id, queues := l.send(route)
		m := message(id)
		m.DeliveryMode = mode
		confirmation, err := ch.PublishWithDeferredConfirm(exchange, queues[0], false, false, m)
		if err != nil {
			return err
		}
		outstanding = append(outstanding, func() {
			if confirmation.Wait() {
				l.confirm(id, queues)
			}
		})
		if len(outstanding) == window {
			outstanding[0]()
			outstanding = outstanding[1:]
		}
	}
}

func (l *ledger) consume(ch *amqp.Channel) error {
	if err := ch.Qos(50, 0, false); err != nil {
		return err
	}
	deliveries, err := ch.Consume(work, "", false, false, false, false, nil)
	if err != nil {
		return err
	}
	for d := range deliveries {
		if id, _ := strconv.Atoi(d.MessageId); rejected(id) {
			err = d.Reject(false)
		} else {
			l.acknowledge(id)
			err = d.Ack(false)
		}
	}
	return err
}

func (l *ledger) transact(ch *amqp.Channel) error {
	for err := ch.Tx(); ; {
		if err != nil {
			return err
		}
		id, queues := l.send(func(int) []string { return []string{left, right} })
		err = errors.Join(ch.Publish("", left, false, false, message(id)), ch.Publish("", right, false, false, message(id)), ch.TxCommit())
		if err == nil {
			l.confirm(id, queues)
		}
	}
}

func (l *ledger) declareAndDelete(ch *amqp.Channel) error {
	expect := func(name string, e expectation) { l.locked(func() { l.passing[name] = e }) }
	// The names come round again, so that few have to be checked, and each is left in place for a while.
	for turn := 0; ; turn++ {
		name, old := fmt.Sprint("passing-", turn%6), fmt.Sprint("passing-", (turn+3)%6)
		expect(name, possible)
		if _, err := ch.QueueDeclare(name, true, false, false, false, nil); err != nil {
			return err
		}
		expect(name, present)
		if err := ch.Publish("", name, false, false, message(turn)); err != nil {
			return err
		}
		expect(old, possible)
		if _, err := ch.QueueDelete(old, false, false, false); err != nil {
			return err
		}
		expect(old, absent)
	}
}
