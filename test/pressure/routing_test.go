//go:build pressure

package pressure

import (
	"cmp"
	"context"
	"strconv"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Each of these messages takes long to route, and reaches few queues.
func TestCostlyRoutesHoldUpNoBystander(t *testing.T) {
	keys := make([]any, 12_000)
	for i := range keys {
		keys[i] = strconv.Itoa(i)
	}
	for name, headers := range map[string]amqp.Table{"many exchanges": {"n": 1}, "many keys": {"CC": keys}} {
		t.Run(name, func(t *testing.T) {
			r := startRig(t, *memoryMiB, *volumeMiB, "noisy", "quiet")
			var names atomic.Int64
			r.patiently("declaring", "noisy", &names, func(t *tenant, c *client) error {
				err := c.ExchangeDeclare("first", amqp.ExchangeTopic, true, false, false, false, nil)
				for i := 0; i < 20_000 && err == nil; i++ {
					next := t.name()
					err = c.ExchangeDeclare(next, amqp.ExchangeTopic, true, false, false, true, nil)
					if err == nil {
						err = c.ExchangeBind(next, "#", "first", true, nil)
					}
				}
				return cmp.Or(err, c.conn.Close())
			})
			ctx, cancel := context.WithTimeout(t.Context(), *roundTime)
			defer cancel()
			noisy := &tenant{rig: r, ctx: ctx, vhost: "noisy", names: &names}
			noisy.flood(1, "first", amqp.Publishing{Headers: headers}, nil)
			noisy.spawn(1, func(c *client) (err error) {
				for err == nil {
					_, err = c.QueueDeclare("", false, true, true, false, nil)
				}
				return err
			})
			visits, slowest := r.visitUntil(ctx, &names)
			noisy.busy.Wait()
			t.Logf("peak %d MiB; the bystander's slowest of %d visits took %v", r.peakMiB(), visits, slowest)
		})
	}
}
