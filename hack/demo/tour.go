package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	amqp "github.com/rabbitmq/amqp091-go"
)

// A letter is one message of the tour, with the queues that the samples should route it to.
type letter struct {
	exchange, key string
	headers       amqp.Table
	want          []string
}

var (
	samples = []string{"direct", "fanout", "headers", "spring", "simple", "broker"}
	queues  = []string{"com-events", "hello world", "logs-all", "logs-errors", "news-archive", "reports-all", "reports-any"}
	letters = []letter{
		{key: "hello world", want: []string{"hello world"}},
		{exchange: "news", want: []string{"news-archive"}},
		{exchange: "logs", key: "error", want: []string{"logs-all", "logs-errors"}},
		{exchange: "logs", key: "info", want: []string{"logs-all"}},
		{exchange: "logs", key: "debug"},
		{exchange: "amq.topic", key: "com.example.signup", want: []string{"com-events"}},
		{exchange: "reports", headers: amqp.Table{"format": "pdf", "year": 2026}, want: []string{"reports-all", "reports-any"}},
		{exchange: "reports", headers: amqp.Table{"format": "csv", "year": 2026}, want: []string{"reports-any"}},
	}
)

func (l letter) String() string {
	if l.headers != nil {
		return fmt.Sprintf("%-10s headers %s", l.exchange, strings.TrimPrefix(fmt.Sprint(l.headers), "map"))
	}
	return fmt.Sprintf("%-10s key %q", cmp.Or(l.exchange, "(default)"), l.key)
}

// tour fails unless everything it shows is what the samples promise.
func (s *stage) tour(ctx context.Context) error {
	for _, step := range []func(context.Context) error{s.applySamples, s.sendLetters, s.showQueues, s.crash} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *stage) applySamples(ctx context.Context) error {
	heading("Applying samples; the order does not matter, so the Broker comes last")
	for _, sample := range samples {
		if err := s.show(ctx, "apply -f config/samples/"+sample+".yaml"); err != nil {
			return err
		}
	}
	if _, err := s.kubectl(ctx, "wait warren --all --for condition=Ready --timeout 2m"); err != nil {
		return err
	}
	return s.show(ctx, "get brokers,pods")
}

func (s *stage) sendLetters(ctx context.Context) error {
	heading("Publishing through the Service with RabbitMQ's Go client")
	return s.withChannel(ctx, func(channel *amqp.Channel) error {
		if err := channel.Confirm(false); err != nil {
			return err
		}
		for _, l := range letters {
			reached, err := send(ctx, channel, l)
			if err != nil {
				return err
			}
			fmt.Printf("%-43s -> %s\n", l, cmp.Or(strings.Join(reached, ", "), "no queue is bound"))
			if !slices.Equal(reached, l.want) {
				return fmt.Errorf("that message should have reached %q", l.want)
			}
		}
		return nil
	})
}

// send publishes a letter, and returns the queues that grew.
func send(ctx context.Context, channel *amqp.Channel, l letter) ([]string, error) {
	before, err := depths(channel)
	if err != nil {
		return nil, err
	}
	confirm, err := channel.PublishWithDeferredConfirm(l.exchange, l.key, false, false,
		amqp.Publishing{Headers: l.headers, DeliveryMode: amqp.Persistent, Body: []byte(l.String())})
	if err != nil {
		return nil, err
	}
	if acked, err := confirm.WaitContext(ctx); !acked {
		return nil, errors.Join(fmt.Errorf("%s was not confirmed", l), err)
	}
	after, err := depths(channel)
	return slices.DeleteFunc(slices.Clone(queues), func(queue string) bool { return after[queue] == before[queue] }), err
}

func depths(channel *amqp.Channel) (map[string]int, error) {
	all := map[string]int{}
	for _, name := range queues {
		queue, err := channel.QueueDeclarePassive(name, true, false, false, false, nil)
		if err != nil {
			return nil, err
		}
		all[name] = queue.Messages
	}
	return all, nil
}

// bodiesFor returns what a queue should hold once the letters are sent.
func bodiesFor(queue string) []string {
	var bodies []string
	for _, l := range letters {
		if slices.Contains(l.want, queue) {
			bodies = append(bodies, l.String())
		}
	}
	return bodies
}

func (s *stage) showQueues(ctx context.Context) error {
	heading("The counts reach Kubernetes")
	var want string
	for _, queue := range queues {
		want += fmt.Sprintf("%d ", len(bodiesFor(queue)))
	}
	if err := until(ctx, func() error {
		got, err := s.kubectl(ctx, "get queues -o jsonpath={.items[*].status.messages}")
		if err == nil && got+" " != want {
			err = fmt.Errorf("the queues show %q messages, not %q", got, want)
		}
		return err
	}); err != nil {
		return err
	}
	return s.show(ctx, "get queues")
}

func (s *stage) crash(ctx context.Context) error {
	heading("Killing the broker with SIGKILL, and reading the queues once its pod has restarted")
	if err := s.cluster.Signal("default", "main-0", syscall.SIGKILL); err != nil {
		return err
	}
	if _, err := s.kubectl(ctx, "wait pod/main-0 --for jsonpath={.status.containerStatuses[0].restartCount}=1 --timeout 2m"); err != nil {
		return err
	}
	return s.withChannel(ctx, func(channel *amqp.Channel) error {
		total := 0
		for _, queue := range queues {
			for _, want := range bodiesFor(queue) {
				got, _, err := channel.Get(queue, true)
				if err != nil {
					return err
				}
				if string(got.Body) != want {
					return fmt.Errorf("queue %s gave %q, not %q", queue, got.Body, want)
				}
				total++
			}
		}
		fmt.Printf("All %d queued messages were there, in order.\n", total)
		return nil
	})
}
