//go:build pressure

package pressure

import (
	"context"
	"net"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// startTenant returns the noisy one of a new broker, who has a queue named q.
func startTenant(t *testing.T, volumeMiB int) *tenant {
	r := startRig(t, *memoryMiB, volumeMiB, "noisy", "quiet")
	names := new(atomic.Int64)
	r.patiently("declaring", "noisy", names, func(_ *tenant, c *client) error {
		_, err := c.QueueDeclare("q", true, false, false, false, nil)
		return err
	})
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	t.Cleanup(cancel)
	return &tenant{rig: r, ctx: ctx, vhost: "noisy", names: names}
}

func TestConsumersThatStopReadingFit(t *testing.T) {
	for name, c := range map[string]struct {
		consumers      int64
		messages, size int
	}{
		"hundreds":  {300, 12_000, 64 << 10},
		"thousands": {8000, 10_000, 120 << 10},
	} {
		t.Run(name, func(t *testing.T) {
			noisy := startTenant(t, 4096)
			clients := noisy.fill(c.consumers+1, 0)
			for _, c := range clients[1:] {
				check(t, c.socket.Conn.(*net.TCPConn).SetReadBuffer(4<<10))
				_, err := c.Consume("q", "", true, false, false, false, nil)
				check(t, err)
				c.socket.deaf.Store(true)
			}
			publisher := clients[0]
			for range c.messages {
				check(t, publisher.Publish("", "q", false, false, amqp.Publishing{Body: zeros[:c.size]}))
			}
			_, err := publisher.QueueDeclarePassive("q", true, false, false, false, nil)
			check(t, err)
			noisy.patiently("the bystander", "quiet", noisy.names, visit)
		})
	}
}

func TestPublishersThatAreBlockedFit(t *testing.T) {
	for name, publishers := range map[string]int64{"dozens": 60, "thousands": 4000} {
		t.Run(name, func(t *testing.T) {
			noisy := startTenant(t, 512)
			var stop context.CancelFunc
			noisy.ctx, stop = context.WithCancel(noisy.ctx)
			defer stop()
			clients := noisy.fill(publishers, 0)
			blocked := clients[0].conn.NotifyBlocked(make(chan amqp.Blocking, 100))
			for _, c := range clients {
				// Otherwise the clients' own sockets would take gigabytes.
				check(t, c.socket.Conn.(*net.TCPConn).SetWriteBuffer(int(256<<20/publishers)))
				noisy.busy.Go(func() {
					for c.Publish("", "q", false, false, amqp.Publishing{Body: zeros[:4<<10], DeliveryMode: amqp.Persistent}) == nil {
					}
				})
			}
			select {
			case <-blocked:
			case <-noisy.ctx.Done():
				t.Fatal("the publishers were never blocked")
			}
			round, end := context.WithTimeout(noisy.ctx, *roundTime/2)
			defer end()
			noisy.visitUntil(round, noisy.names)
			stop()
			noisy.busy.Wait()
		})
	}
}
