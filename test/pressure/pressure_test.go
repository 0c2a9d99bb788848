//go:build pressure

package pressure

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

var (
	seed      = flag.Uint64("seed", rand.Uint64(), "picks the workloads")
	rounds    = flag.Int("rounds", 6, "how many times workloads are drawn")
	roundTime = flag.Duration("round", 6*time.Second, "how long each round lasts")
	memoryMiB = flag.Int("memory", 512, "the cgroup's limit, in MiB")
	volumeMiB = flag.Int("volume", 1024, "the volume's size, in MiB")
)

// What one round leaves on the broker stays for the next, until the tenant is cleared out.
func TestOneTenantCanStopNeitherTheBrokerNorAnother(t *testing.T) {
	t.Logf("seed %d", *seed)
	random := rand.New(rand.NewPCG(*seed, 0))
	r := startRig(t, *memoryMiB, *volumeMiB, "noisy", "quiet")
	var names atomic.Int64
	kept := 0
	for round := range *rounds {
		ctx, endRound := context.WithTimeout(t.Context(), *roundTime)
		noisy := &tenant{rig: r, ctx: ctx, vhost: "noisy", names: &names, secure: random.IntN(3) == 0}
		drawn := noisy.start(random)
		t.Logf("round %d: %q; TLS: %v", round, drawn, noisy.secure)
		confirmed := noisy.keep(kept)
		visits, slowest := r.visitUntil(ctx, &names)
		endRound()
		noisy.busy.Wait()
		t.Logf("peak %d MiB; the bystander's slowest of %d visits took %v", r.peakMiB(), visits, slowest.Round(time.Millisecond))

		if random.IntN(3) == 0 {
			r.Restart(t)
		}
		kept = r.expectKept(confirmed.Load())
		if round == *rounds-1 || random.IntN(3) == 0 {
			r.clearOut(&names)
			kept = 0
		}
	}
}

// start draws some workloads, and returns their names.
func (t *tenant) start(random *rand.Rand) []string {
	names := slices.Sorted(maps.Keys(workloads))
	random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	for _, name := range names[:3] {
		own := rand.New(rand.NewPCG(random.Uint64(), 0))
		t.spawn(1, func(c *client) error { return workloads[name](t, c, own) })
	}
	return names[:3]
}

// keep publishes numbered messages that nobody consumes, and returns the highest number that has been confirmed.
func (t *tenant) keep(first int) *atomic.Int64 {
	confirmed := new(atomic.Int64)
	confirmed.Store(int64(first - 1))
	t.spawn(1, func(c *client) error {
		if _, err := c.QueueDeclare("kept", true, false, false, false, nil); err != nil {
			return err
		}
		for n := first; ; n++ {
			if err := c.publishSafely(t.ctx, "kept", strconv.Itoa(n)); err != nil {
				return err
			}
			confirmed.Store(int64(n))
		}
	})
	return confirmed
}

func (c *client) publishSafely(ctx context.Context, queue, body string) error {
	if err := c.Confirm(false); err != nil {
		return err
	}
	confirm, err := c.PublishWithDeferredConfirm("", queue, false, false, amqp.Publishing{Body: []byte(body), DeliveryMode: amqp.Persistent})
	if err != nil {
		return err
	}
	if acked, err := confirm.WaitContext(ctx); !acked {
		return errors.Join(errors.New("a message was not confirmed"), err)
	}
	return nil
}

// patiently runs a client that must succeed.
func (r *rig) patiently(what, vhost string, names *atomic.Int64, act func(t *tenant, c *client) error) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	t := &tenant{rig: r, ctx: ctx, vhost: vhost, names: names}
	c, err := t.connect()
	if err == nil {
		err = act(t, c)
	}
	if err != nil {
		r.t.Fatalf("%s: %v (the broker runs: %v; out of time: %v)", what, err, r.Running(), ctx.Err() != nil)
	}
}

// expectKept reads the numbered messages with none acknowledged, and returns the next number.
// A connection that was cut off may have left one more than was confirmed.
func (r *rig) expectKept(last int64) int {
	next := 0
	r.patiently("reading what was confirmed", "noisy", nil, func(_ *tenant, c *client) error {
		for int64(next) <= last {
			d, found, err := c.Get("kept", false)
			switch n, _ := strconv.Atoi(string(d.Body)); {
			case err != nil:
				return err
			case !found || n > next:
				return fmt.Errorf("message %d of %d is lost", next, last)
			case n == next:
				next++
			}
		}
		return c.conn.Close()
	})
	return next
}

// visit connects, declares, publishes, consumes and deletes.
func visit(t *tenant, c *client) error {
	blocked := c.conn.NotifyBlocked(make(chan amqp.Blocking, 16))
	queue, err := t.declare(c, "", nil)
	if err != nil {
		return err
	}
	if err := c.publishSafely(t.ctx, queue, "hello"); err != nil {
		return err
	}
	deliveries, err := c.Consume(queue, "", true, false, false, false, nil)
	if err != nil {
		return err
	}
	if d := <-deliveries; string(d.Body) != "hello" {
		return fmt.Errorf("it received %q", d.Body)
	}
	if len(blocked) > 0 && t.vhost == "quiet" {
		return fmt.Errorf("it was blocked: %s", (<-blocked).Reason)
	}
	if _, err := c.QueueDelete(queue, false, false, false); err != nil {
		return err
	}
	return c.conn.Close()
}

func (r *rig) visitUntil(ctx context.Context, names *atomic.Int64) (visits int, slowest time.Duration) {
	pace := time.NewTicker(20 * time.Millisecond)
	defer pace.Stop()
	for ; ctx.Err() == nil; visits++ {
		began := <-pace.C
		r.patiently("the bystander", "quiet", names, visit)
		slowest = max(slowest, time.Since(began))
	}
	return visits, slowest
}

// clearOut deletes all that the noisy tenant has, after which the broker must serve it again.
func (r *rig) clearOut(names *atomic.Int64) {
	check(r.t, r.call(http.MethodDelete, "vhosts/noisy", ""))
	check(r.t, r.call(http.MethodPut, "vhosts/noisy", ""))
	r.patiently("the tenant that was cleared out", "noisy", names, visit)
}
