//go:build rabbitmq

package migrate

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/hack/toolbox"
	"github.com/warren-mq/warren/test/poll"
)

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

var buildPlugin = sync.OnceValues(func() (string, error) {
	dir := toolbox.Root("bin", "test", "migrate")
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", err
	}
	return toolbox.Build(dir, "kubectl-warren")
})

// command is a run of the plugin.
type command struct {
	*exec.Cmd
	tb  testing.TB
	log string
}

func startPlugin(tb testing.TB, stdin string, args ...string) *command {
	tb.Helper()
	program, err := buildPlugin()
	check(tb, err)
	cmd := exec.CommandContext(tb.Context(), program, args...)
	cmd.Stdin = strings.NewReader(stdin)
	return start(tb, cmd)
}

func start(tb testing.TB, cmd *exec.Cmd) *command {
	tb.Helper()
	c := &command{cmd, tb, filepath.Join(tb.TempDir(), "log")}
	log, err := os.Create(c.log)
	check(tb, err)
	defer log.Close()
	c.Stdout, c.Stderr = log, log
	check(tb, c.Start())
	tb.Cleanup(func() {
		if tb.Failed() {
			tb.Logf("%q said:\n%s", c.Args, c.said())
		}
	})
	return c
}

func (c *command) said() string {
	text, _ := os.ReadFile(c.log)
	return string(text)
}

// want waits for the end, and checks the exit status and that each text was said.
func (c *command) want(status int, texts ...string) {
	c.tb.Helper()
	_ = c.Wait() // The status is checked.
	if got := c.ProcessState.ExitCode(); got != status {
		c.tb.Fatalf("the exit status is %d, want %d", got, status)
	}
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(c.said()), " "), text) {
			c.tb.Errorf("it does not say %q", text)
		}
	}
}

// request calls a management API as guest.
func request(tb testing.TB, method, host, path, body string) {
	tb.Helper()
	r, err := http.NewRequest(method, "http://guest:guest@"+host+"/api/"+path, bytes.NewBufferString(body))
	check(tb, err)
	r.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(r)
	check(tb, err)
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		tb.Fatalf("%s %s: %s", method, path, response.Status)
	}
}

func withChannel(uri string, use func(*amqp.Channel) error) error {
	conn, err := amqp.Dial(uri)
	if err != nil {
		return err
	}
	defer conn.Close()
	channel, err := conn.Channel()
	if err == nil {
		err = channel.Confirm(false)
	}
	if err != nil {
		return err
	}
	return use(channel)
}

func depth(uri, queue string) (ready int, err error) {
	err = withChannel(uri, func(channel *amqp.Channel) error {
		state, err := channel.QueueDeclarePassive(queue, false, false, false, false, nil)
		ready = state.Messages
		return err
	})
	return ready, err
}

func awaitDepth(tb testing.TB, uri, queue string, holds func(ready int) bool) (ready int) {
	tb.Helper()
	poll.UntilOK(tb, "the depth of "+queue+" is right", func() (err error) {
		ready, err = depth(uri, queue)
		if err == nil && !holds(ready) {
			return fmt.Errorf("it is %d", ready)
		}
		return err
	})
	return ready
}

// publisher sends numbered messages, each of them once, and knows which were confirmed.
type publisher struct {
	uri, exchange, key string
	withIDs            bool
	padding            int

	next      int
	confirmed []int
	count     atomic.Int64
}

func (p *publisher) send(channel *amqp.Channel, count int) error {
	first, confirms := p.next, make([]*amqp.DeferredConfirmation, 0, count)
	var err error
	for len(confirms) < count && err == nil {
		message := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: fmt.Appendf(nil, "%-*d", p.padding, p.next)}
		if p.withIDs {
			message.MessageId = strconv.Itoa(p.next)
		}
		p.next++
		var confirm *amqp.DeferredConfirmation
		if confirm, err = channel.PublishWithDeferredConfirm(p.exchange, p.key, false, false, message); err == nil {
			confirms = append(confirms, confirm)
		}
	}
	for i, confirm := range confirms {
		if confirm.Wait() {
			p.confirmed = append(p.confirmed, first+i)
			p.count.Add(1)
		}
	}
	return err
}

func (p *publisher) backlog(tb testing.TB, count int) {
	tb.Helper()
	check(tb, withChannel(p.uri, func(channel *amqp.Channel) error {
		for ; count > 0; count -= 1000 {
			if err := p.send(channel, min(count, 1000)); err != nil {
				return err
			}
		}
		return nil
	}))
}

// live publishes at a modest rate, through any outage, until it is stopped.
func (p *publisher) live(tb testing.TB) (stop func()) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	var group sync.WaitGroup
	group.Go(func() {
		for ticks := time.Tick(25 * time.Millisecond); ctx.Err() == nil; <-ticks {
			_ = withChannel(p.uri, func(channel *amqp.Channel) (err error) { // It connects again.
				for ; ctx.Err() == nil && err == nil; <-ticks {
					err = p.send(channel, 10)
				}
				return err
			})
		}
	})
	stop = func() { cancel(); group.Wait() }
	tb.Cleanup(stop)
	return stop
}

// verify empties a queue, checks that every confirmed message is there and in order, and counts the duplicates.
func (p *publisher) verify(tb testing.TB, uri, queue string) (duplicates int) {
	tb.Helper()
	ready, err := depth(uri, queue)
	check(tb, err)
	seen, last := map[int]bool{}, -1
	check(tb, withChannel(uri, func(channel *amqp.Channel) error {
		deliveries, err := channel.Consume(queue, "", true, false, false, false, nil)
		for ; err == nil && ready > 0; ready-- {
			d := <-deliveries
			var number int
			number, err = strconv.Atoi(strings.TrimSpace(string(d.Body)))
			switch {
			case d.Exchange != p.exchange || d.RoutingKey != p.key:
				return fmt.Errorf("%s: message %d has the address %q %q", queue, number, d.Exchange, d.RoutingKey)
			case seen[number]:
				duplicates++
			case number < last:
				return fmt.Errorf("%s: message %d comes after %d", queue, number, last)
			default:
				seen[number], last = true, number
			}
		}
		return err
	}))
	for _, number := range p.confirmed {
		if !seen[number] {
			tb.Fatalf("%s: message %d of %d is lost", queue, number, p.next)
		}
	}
	return duplicates
}
