package node_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sys/unix"

	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/testbroker"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func publishConfirmed(t *testing.T, channel *amqp.Channel, queue, body string) {
	t.Helper()
	_, err := channel.QueueDeclare(queue, true, false, false, false, nil)
	must(t, err)
	must(t, channel.Confirm(false))
	confirm, err := channel.PublishWithDeferredConfirm("", queue, true, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(body)})
	must(t, err)
	if !confirm.Wait() {
		t.Fatal("the message was not confirmed")
	}
}

func expectMessage(t *testing.T, channel *amqp.Channel, queue, body string) {
	t.Helper()
	delivery, _, err := channel.Get(queue, true)
	if err != nil || string(delivery.Body) != body {
		t.Fatalf("got %q, %v; want %q", delivery.Body, err, body)
	}
}

func TestStopTellsClientsAndKeepsMessages(t *testing.T) {
	broker := testbroker.Start(t)
	publishConfirmed(t, broker.Channel(t), "orders", "kept")
	closed := broker.Dial(t).NotifyClose(make(chan *amqp.Error, 1))
	must(t, broker.Stop())
	if reason := <-closed; reason.Code != amqp.ConnectionForced {
		t.Errorf("the client was told %v", reason)
	}
	broker.Restart(t)
	expectMessage(t, broker.Channel(t), "orders", "kept")
}

func TestAConfirmedMessageOutlivesAKill(t *testing.T) {
	process := testbroker.StartProcess(t)
	publishConfirmed(t, process.Channel(t), "orders", "kept")
	process.Restart(t)
	expectMessage(t, process.Channel(t), "orders", "kept")
	process.Terminate(t)
}

func TestClientsCannotTakeTheFilesThatTheStoreNeeds(t *testing.T) {
	process := testbroker.StartProcess(t)
	channel := process.Channel(t)
	must(t, unix.Prlimit(process.PID(), unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 64, Max: 64}, nil))
	poll.Until(t, "a client is told of the limit", func() bool {
		conn, err := amqp.Dial(process.URL())
		if err == nil {
			t.Cleanup(func() { _ = conn.Close() })
		}
		return err != nil && strings.Contains(err.Error(), "limit of 64 open files")
	})
	for range 5 { // more than a segment
		publishConfirmed(t, channel, "orders", strings.Repeat("x", 8<<20))
	}
}

func TestAStopWhileTheBrokerOpensKeepsTransientMessages(t *testing.T) {
	broker := testbroker.Start(t)
	channel := broker.Channel(t)
	// These make the opening last.
	for i := range 10_000 {
		_, err := channel.QueueDeclare(strconv.Itoa(i), true, false, false, true, nil)
		must(t, err)
	}
	must(t, channel.Publish("", "0", false, false, amqp.Publishing{Body: []byte("kept")}))
	publishConfirmed(t, channel, "orders", "all before has been read")
	broker.Restart(t)
	began := time.Now()
	broker.Dial(t)
	opening := time.Since(began)
	for tenths := range 10 {
		broker.Restart(t)
		time.Sleep(opening * time.Duration(tenths) / 10) // The stops are spread over the opening.
	}
	expectMessage(t, broker.Channel(t), "0", "kept")
}
