//go:build e2e

package e2e

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os/exec"
	"strconv"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/test/poll"
)

// dialService connects to a port of a Service: by its cluster IP where that can be reached, else by port-forward.
func (ns *namespace) dialService(service string, port int) (net.Conn, error) {
	if local {
		ip, err := ns.try("", "get", "service", service, "--output=jsonpath={.spec.clusterIP}")
		if err != nil {
			return nil, err
		}
		return net.DialTimeout("tcp", net.JoinHostPort(ip, strconv.Itoa(port)), 2*time.Second)
	}
	forward := exec.CommandContext(ns.t.Context(), "kubectl", "port-forward", "--namespace", ns.name, "--address=127.0.0.1", "service/"+service, fmt.Sprintf(":%d", port))
	out, err := forward.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := forward.Start(); err != nil {
		return nil, err
	}
	ns.t.Cleanup(func() { _ = forward.Wait() })
	var address string
	if _, err := fmt.Fscanf(bufio.NewReader(out), "Forwarding from %s", &address); err != nil {
		return nil, fmt.Errorf("port-forward to %s: %w", service, err)
	}
	return net.Dial("tcp", address)
}

// connector returns a function that logs in to a Broker through its Service, with the URI in its default user's Secret.
func (ns *namespace) connector(broker string) func() (*amqp.Connection, error) {
	uri := ns.secret(broker+"-default-user", "uri")
	return func() (*amqp.Connection, error) {
		return amqp.DialConfig(uri, amqp.Config{Heartbeat: 10 * time.Second, Dial: func(_, address string) (net.Conn, error) {
			_, service, _ := net.SplitHostPort(address)
			port, _ := strconv.Atoi(service)
			conn, err := ns.dialService(broker, port)
			if err != nil {
				return nil, err
			}
			return conn, conn.SetDeadline(time.Now().Add(30 * time.Second)) // The client lifts it after the handshake.
		}})
	}
}

// channel waits until a Broker lets a client in, and returns a channel in confirm mode.
func (ns *namespace) channel(broker string) *amqp.Channel {
	ns.t.Helper()
	connect := ns.connector(broker)
	var conn *amqp.Connection
	poll.Within(ns.t, patience, func() (err error) {
		conn, err = connect()
		return err
	})
	ns.t.Cleanup(func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) })
	channel, err := conn.Channel()
	must(ns.t, err)
	must(ns.t, channel.Confirm(false))
	return channel
}

// publish sends persistent messages whose bodies count from 0, and waits until all are confirmed.
func publish(t *testing.T, channel *amqp.Channel, exchange, key string, count int) {
	t.Helper()
	publishEach(t, channel, exchange, key, count, func(i int) amqp.Publishing {
		return amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(strconv.Itoa(i))}
	})
}

func publishEach(t *testing.T, channel *amqp.Channel, exchange, key string, count int, message func(i int) amqp.Publishing) {
	t.Helper()
	// A blocked publisher cannot be interrupted, except by closing its channel.
	defer time.AfterFunc(patience, func() { _ = channel.Close() }).Stop()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	confirms := make([]*amqp.DeferredConfirmation, count)
	for i := range confirms {
		var err error
		confirms[i], err = channel.PublishWithDeferredConfirm(exchange, key, true, false, message(i))
		must(t, err)
	}
	for i, confirm := range confirms {
		if acked, err := confirm.WaitContext(ctx); !acked {
			t.Fatalf("message %d was not confirmed (%v)", i, err)
		}
	}
}

// consume acknowledges the messages that publish sent, which must come in order.
func consume(t *testing.T, channel *amqp.Channel, queue string, count int) {
	t.Helper()
	consumeEach(t, channel, queue, count, func(i int, body []byte) bool { return string(body) == strconv.Itoa(i) })
}

func consumeEach(t *testing.T, channel *amqp.Channel, queue string, count int, expected func(i int, body []byte) bool) {
	t.Helper()
	must(t, channel.Qos(200, 0, false))
	deliveries, err := channel.Consume(queue, queue, false, false, false, false, nil)
	must(t, err)
	timeout := time.After(patience)
	for i := range count {
		select {
		case delivery, open := <-deliveries:
			if !open || !expected(i, delivery.Body) {
				t.Fatalf("message %d of %s is %.20q (channel open: %v)", i, queue, delivery.Body, open)
			}
			must(t, delivery.Ack(false))
		case <-timeout:
			t.Fatalf("%s gave %d messages of %d", queue, i, count)
		}
	}
	must(t, channel.Cancel(queue, false))
}
