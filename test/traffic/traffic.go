// Package traffic keeps messages flowing through a broker that is being
// disturbed, and then checks that every confirmed one arrived.
package traffic

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	queue = "traffic"
	// burst messages go out each period: at most 400 a second.
	burst  = 20
	period = 50 * time.Millisecond
	// The consumer leaves this many in the queue, so that there is always something to lose.
	backlog  = 100
	patience = 2 * time.Minute
)

// Traffic is a publisher and a consumer that reconnect whenever they must.
type Traffic struct {
	t       *testing.T
	connect func() (*amqp.Connection, error)
	stop    context.CancelFunc
	running sync.WaitGroup

	mu                  sync.Mutex
	sent                int
	paused              bool
	confirmed, received map[int]bool
	lastConfirm         time.Time
	longestPause        time.Duration
	lastErr             error
}

// Start returns once a backlog has been confirmed. The traffic ends with the test.
func Start(t *testing.T, connect func() (*amqp.Connection, error)) *Traffic {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	tr := &Traffic{t: t, connect: connect, stop: stop, confirmed: map[int]bool{}, received: map[int]bool{}}
	tr.running.Go(func() { tr.keep(ctx, tr.publish) })
	tr.running.Go(func() { tr.keep(ctx, tr.consume) })
	t.Cleanup(tr.running.Wait)
	tr.AwaitConfirms()
	return tr
}

// AwaitConfirms waits until the broker has confirmed a good number more.
func (tr *Traffic) AwaitConfirms() {
	tr.t.Helper()
	tr.mu.Lock()
	goal := len(tr.confirmed) + backlog
	tr.mu.Unlock()
	tr.await("confirms", func() bool { return len(tr.confirmed) >= goal })
}

// Verify ends the traffic, and fails the test unless every confirmed message has arrived.
func (tr *Traffic) Verify() {
	tr.t.Helper()
	tr.AwaitConfirms()
	tr.mu.Lock()
	tr.paused = true
	tr.mu.Unlock()
	tr.await("every confirmed message", func() bool {
		for id := range tr.confirmed {
			if !tr.received[id] {
				return false
			}
		}
		return true
	})
	tr.stop()
	tr.running.Wait()
	tr.t.Logf("%d messages confirmed and received; the longest pause in confirms was %v", len(tr.confirmed), tr.longestPause.Round(time.Millisecond))
}

func (tr *Traffic) await(what string, done func() bool) {
	tr.t.Helper()
	tr.mu.Lock()
	defer tr.mu.Unlock()
	for deadline := time.Now().Add(patience); !done(); {
		if time.Now().After(deadline) {
			tr.t.Fatalf("waiting for %s: %d confirmed, %d received, last error: %v", what, len(tr.confirmed), len(tr.received), tr.lastErr)
		}
		tr.mu.Unlock()
		time.Sleep(period)
		tr.mu.Lock()
	}
}

func (tr *Traffic) keep(ctx context.Context, work func(context.Context, *amqp.Channel) error) {
	for ctx.Err() == nil {
		err := tr.once(ctx, work)
		tr.mu.Lock()
		tr.lastErr = err
		tr.mu.Unlock()
		time.Sleep(period)
	}
}

func (tr *Traffic) once(ctx context.Context, work func(context.Context, *amqp.Channel) error) error {
	conn, err := tr.connect()
	if err != nil {
		return err
	}
	hangUp := func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	channel, err := conn.Channel()
	if err != nil {
		return err
	}
	if _, err := channel.QueueDeclare(queue, true, false, false, false, nil); err != nil {
		return err
	}
	return work(ctx, channel)
}

func (tr *Traffic) publish(ctx context.Context, channel *amqp.Channel) error {
	if err := channel.Confirm(false); err != nil {
		return err
	}
	for ; ctx.Err() == nil; time.Sleep(period) {
		tr.mu.Lock()
		first := tr.sent
		if !tr.paused {
			tr.sent += burst
		}
		end := tr.sent
		tr.mu.Unlock()

		confirms := map[int]*amqp.DeferredConfirmation{}
		var err error
		for id := first; id < end && err == nil; id++ {
			confirms[id], err = channel.PublishWithDeferredConfirm("", queue, false, false,
				amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(strconv.Itoa(id))})
		}
		if err != nil {
			return err
		}
		for id, confirm := range confirms {
			if acked, _ := confirm.WaitContext(ctx); acked {
				tr.noteConfirm(id)
			}
		}
	}
	return nil
}

func (tr *Traffic) noteConfirm(id int) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if len(tr.confirmed) > 0 {
		tr.longestPause = max(tr.longestPause, time.Since(tr.lastConfirm))
	}
	tr.confirmed[id], tr.lastConfirm = true, time.Now()
}

// consume counts a message as received only when it acknowledges it, which it puts off until it is old.
func (tr *Traffic) consume(_ context.Context, channel *amqp.Channel) error {
	deliveries, err := channel.Consume(queue, "", false, false, false, false, nil)
	if err != nil {
		return err
	}
	var held []amqp.Delivery
	for tick := time.Tick(period); ; {
		select {
		case delivery, open := <-deliveries:
			if !open {
				return amqp.ErrClosed
			}
			held = append(held, delivery)
		case <-tick:
		}
		for ; len(held) > 0 && tr.take(held[0], len(held)); held = held[1:] {
			if err := held[0].Ack(false); err != nil {
				return err
			}
		}
	}
}

func (tr *Traffic) take(oldest amqp.Delivery, held int) bool {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if held <= backlog && !tr.paused {
		return false
	}
	id, err := strconv.Atoi(string(oldest.Body))
	if err != nil || id >= tr.sent {
		tr.t.Errorf("received %q, which was never sent", oldest.Body)
	}
	tr.received[id] = true
	return true
}
