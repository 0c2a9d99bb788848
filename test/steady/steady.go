// Package steady runs clients that have no recovery, and checks what they saw.
//
// Each does the same on one connection, whatever its library. It publishes numbered messages to a queue for
// each of the streams, consumes them, and acknowledges each only when ten more have come. It reports in lines:
//
//	sent STREAM N
//	confirmed STREAM N
//	got STREAM N REDELIVERED
//	closed REASON
package steady

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/test/poll"
)

// stream is a kind of traffic.
type stream struct {
	// persistent and confirmed describe its messages. An exclusive queue is server-named, and reached by a binding.
	persistent, confirmed, exclusive bool
}

var streams = map[string]stream{
	"confirmed":   {persistent: true, confirmed: true},
	"unconfirmed": {persistent: true},
	"transient":   {confirmed: true},
	"exclusive":   {exclusive: true},
}

// held is how many deliveries of a stream a client leaves unacknowledged.
const held = 10

// Program is a client. It runs until its connection or the context ends. Its queues' names start with the prefix.
type Program func(ctx context.Context, prefix string, report io.Writer) error

// Client is one run of a Program.
type Client struct {
	tb     testing.TB
	prefix string
	stop   func()

	mu sync.Mutex
	history
	// stalled is nil, or reports whether the machine has stood still in the client's time.
	stalled func() bool
}

// Start runs a program until the test ends.
func Start(tb testing.TB, prefix string, program Program) *Client {
	ctx, cancel := context.WithCancel(context.Background())
	c := &Client{tb: tb, prefix: prefix, history: newHistory()}
	output, report := io.Pipe()
	var running sync.WaitGroup
	running.Go(func() {
		err := program(ctx, prefix, report)
		if ctx.Err() == nil {
			_, _ = fmt.Fprintln(report, "closed the program has ended:", err)
		}
		_ = report.Close()
	})
	running.Go(func() {
		for lines := bufio.NewScanner(output); lines.Scan(); {
			c.mu.Lock()
			c.excuseStall()
			if ctx.Err() == nil || !strings.HasPrefix(lines.Text(), "closed") {
				c.read(lines.Text())
			}
			c.mu.Unlock()
		}
	})
	c.stop = func() {
		cancel()
		running.Wait()
	}
	tb.Cleanup(c.stop)
	return c
}

// Closed says why the connection has ended, or is empty.
func (c *Client) Closed() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.closed
}

// Excuse allows for what a fault may do to the client. It must come before the fault.
func (c *Client) Excuse(excuse Excuse) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.excuses |= excuse
}

// AllowFor takes any stall from now on for a fault of every member.
func (c *Client) AllowFor(stalls *Stalls) {
	before := stalls.Count()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stalled = func() bool { return stalls.Count() > before }
}

func (c *Client) excuseStall() {
	if c.stalled != nil && c.stalled() {
		c.excuses |= LeaderLost | MemberLost
	}
}

// AwaitProgress waits until every stream has brought more than was sent before, and more than
// the prefetch covers. It returns early if the connection ends, or a promise has been broken.
func (c *Client) AwaitProgress() {
	c.tb.Helper()
	c.mu.Lock()
	sent := maps.Clone(c.sent)
	c.mu.Unlock()
	poll.UntilOK(c.tb, c.prefix+" makes progress", func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		for name := range streams {
			if c.next[name] <= sent[name]+2*held && c.closed == "" && c.violations == nil {
				return fmt.Errorf("stream %s has brought %d of %d", name, c.next[name], c.sent[name])
			}
		}
		return nil
	})
}

// Finish ends the client, takes what it has left in its queues through another connection, and deletes them.
func (c *Client) Finish(conn *amqp.Connection) Outcome {
	c.tb.Helper()
	c.stop()
	c.excuseStall()
	channel, err := conn.Channel()
	for _, name := range slices.Sorted(maps.Keys(streams)) {
		if err == nil && !streams[name].exclusive && c.sent[name] > 0 {
			err = c.takeRest(channel, name)
		}
	}
	if err != nil {
		c.tb.Fatal(err)
	}
	_ = channel.Close() // Its deletes have been answered.
	return c.outcome()
}

func (c *Client) takeRest(channel *amqp.Channel, stream string) (err error) {
	queue := c.prefix + stream
	poll.Until(c.tb, queue+" has lost its consumer", func() bool {
		var state amqp.Queue
		state, err = channel.QueueDeclarePassive(queue, true, false, false, false, nil)
		return err != nil || state.Consumers == 0
	})
	for found := true; found && err == nil; {
		var d amqp.Delivery
		d, found, err = channel.Get(queue, true)
		if found {
			var n int
			n, err = strconv.Atoi(string(d.Body))
			c.find(stream, n, d.Redelivered)
		}
	}
	if err == nil {
		_, err = channel.QueueDelete(queue, false, false, false)
	}
	return err
}
