//go:build pressure

package pressure

import (
	"errors"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// fill opens connections until that many are open or the broker refuses one. Each echoes a message, and then stays.
func (t *tenant) fill(most int64, size int) (clients []*client) {
	var mu sync.Mutex
	var tried atomic.Int64
	for range 4 {
		t.busy.Go(func() {
			for tried.Add(1) <= most {
				c, err := t.connect()
				if refusal, ok := errors.AsType[*amqp.Error](err); ok && refusal.Code == amqp.NotAllowed {
					return
				}
				if err == nil {
					c.closed = c.conn.NotifyClose(make(chan *amqp.Error, 1))
					err = c.echo(size)
				}
				if err != nil {
					t.t.Errorf("connection %d: %v (the broker runs: %v)", tried.Load(), err, t.Running())
					return
				}
				mu.Lock()
				clients = append(clients, c)
				mu.Unlock()
			}
		})
	}
	t.busy.Wait()
	return clients
}

// echo publishes a message, and takes one.
func (c *client) echo(size int) error {
	err := c.Publish("", "q", false, false, amqp.Publishing{Body: zeros[:size]})
	for found := false; !found && err == nil; {
		_, found, err = c.Get("q", true)
	}
	return err
}

// echoAll has clients echo a message, many at once, and counts those that are closed for want of memory.
func (t *tenant) echoAll(clients []*client, size int) int64 {
	var closed atomic.Int64
	for some := range slices.Chunk(clients, 64) {
		t.busy.Go(func() {
			for _, c := range some {
				if c.echo(size) == nil {
					continue
				}
				if reason := <-c.closed; reason == nil || reason.Code != amqp.ResourceError {
					t.t.Errorf("a client was closed with %v (the broker runs: %v)", reason, t.Running())
					return
				}
				closed.Add(1)
			}
		})
	}
	t.busy.Wait()
	return closed.Load()
}

func TestAllTheConnectionsThatAreAdmittedFit(t *testing.T) {
	many := amqp.Table{}
	for i := range 1200 {
		many[strconv.FormatInt(int64(i), 36)] = nil
	}
	for name, c := range map[string]struct {
		secure     bool
		properties amqp.Table
		most       int64
		// Each sends a message of the first size when it connects, and one of the later size when all have.
		first, later int
	}{
		"TLS":                {secure: true, most: 9000, first: 200 << 10},
		"TLS that gets busy": {secure: true, most: 9000, later: 64 << 10},
		"large messages":     {most: 100, first: 12 << 20},
		"many properties":    {properties: many, most: 9000},
	} {
		t.Run(name, func(t *testing.T) {
			noisy := startTenant(t, *volumeMiB)
			noisy.secure, noisy.properties = c.secure, c.properties
			clients := noisy.fill(c.most, c.first)
			closed := noisy.echoAll(clients, c.later)
			t.Logf("%d connections, of which %d were closed; peak %d MiB", len(clients), closed, noisy.peakMiB())
			noisy.patiently("the bystander", "quiet", noisy.names, visit)
		})
	}
}
