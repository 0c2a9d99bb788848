// Package shovel moves messages from a queue of one AMQP 0-9-1 broker to another.
//
// It acknowledges a message at the source only after the destination has confirmed it.
// One that cannot be delivered waits in the shovel's hands, with those behind it, and is
// never given back: each return would count towards the source's delivery limit.
// Warren as the destination also keeps what a publisher cannot say of a message, and
// recognises a repeat: see control.Origin.
package shovel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

// Source is where messages come from.
type Source struct {
	Queue string `json:"queue"`
	// Bindings, if there are any, make the queue the shovel's own, which it declares and binds.
	Bindings []Binding `json:"bindings,omitempty"`
	// Unbind are bindings that the queue had earlier.
	Unbind []Binding `json:"unbind,omitempty"`
	// Stream is set if the queue is one. Only a stream of Warren's recognises what is copied to it twice.
	Stream *StreamStart `json:"stream,omitempty"`
}

// StreamStart says where to begin in a stream. The shovel moves it on.
type StreamStart struct {
	Offset int64 `json:"offset"`
}

// Binding is a way from an exchange into the shovel's own queue.
type Binding struct {
	Exchange   string `json:"exchange"`
	RoutingKey string `json:"routingKey"`
}

// Destination is a queue, or else an exchange.
type Destination struct {
	Queue    string `json:"queue,omitempty"`
	Exchange string `json:"exchange,omitempty"`
	// RoutingKey goes with Exchange. Nil is each message's own.
	RoutingKey *string `json:"routingKey,omitempty"`
}

func (d Destination) String() string {
	if d.Queue != "" {
		return fmt.Sprintf("queue %q", d.Queue)
	}
	return fmt.Sprintf("exchange %q", d.Exchange)
}

// Route is the work of one shovel.
type Route struct {
	From Source      `json:"from"`
	To   Destination `json:"to"`
	// UntilEmpty ends the shovel once the source has no message ready.
	UntilEmpty bool `json:"untilEmpty,omitempty"`
}

// Options are what a shovel needs besides its route.
type Options struct {
	From, To Endpoint
	// Name is what the brokers call its connections.
	Name string
	// Memory is how many bytes of messages it reads ahead, though it always takes one. Zero is DefaultMemory.
	Memory int64
	Logger *slog.Logger
}

// DefaultMemory is enough for one shovel to run at full speed.
const DefaultMemory = 16 << 20

const (
	// stopGrace is how long a shovel that is stopped may take to pass on what it holds.
	stopGrace          = 10 * time.Second
	minPause, maxPause = 50 * time.Millisecond, 5 * time.Second
)

// Shovel moves one queue's messages, over a connection to each broker.
type Shovel struct {
	route   Route
	options Options

	mu     sync.Mutex
	status Status
	meter  meter
	// blocked holds the reason for which the destination blocks publishers, or nil.
	blocked atomic.Pointer[string]
}

// New returns a shovel that has not connected yet.
func New(route Route, options Options) *Shovel {
	options.Memory = cmp.Or(options.Memory, DefaultMemory)
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler)).With("queue", route.From.Queue)
	return &Shovel{route: route, options: options, status: Status{Queue: route.From.Queue, State: Starting}}
}

// Run moves messages until the route is done or ctx ends. It tries again after every
// failure, and Status says why. Once ctx has ended it passes on what it holds, if it
// can do so quickly, so that the source need not deliver anything twice.
func (s *Shovel) Run(ctx context.Context) {
	working, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, abort) })()
	to := &destination{Destination: s.route.To, options: &s.options, blocked: &s.blocked, window: 1}
	defer to.close()

	var retry backoff
	for ctx.Err() == nil {
		before := s.Status().Moved
		err := s.session(ctx, working, to)
		if err == nil || ctx.Err() != nil {
			break
		}
		if s.Status().Moved > before {
			retry = backoff{}
		}
		s.report(err)
		retry.wait(ctx)
	}
	if ctx.Err() == nil {
		s.setState(Done, nil)
	}
}

// session lasts as long as one connection to the source. It returns nil once the consumer has ended on purpose.
func (s *Shovel) session(ctx, working context.Context, to *destination) error {
	// Nothing is taken from the source until it has somewhere to go.
	if err := to.open(working); err != nil {
		return err
	}
	from, err := openSource(working, s.route.From, &s.options)
	if err != nil {
		return err
	}
	defer from.close()
	defer context.AfterFunc(ctx, from.cancel)()
	go from.watch(s.route.UntilEmpty, s.setLeft)
	s.setState(Running, nil)

	for {
		batch := from.next()
		if len(batch) == 0 {
			return from.finish(s.setLeft)
		}
		if err := s.deliver(ctx, working, from, to, batch); err != nil {
			return err
		}
	}
}

// deliver returns once the destination has the whole batch, or the source has taken it back.
func (s *Shovel) deliver(ctx, working context.Context, from *source, to *destination, batch []*parcel) error {
	var retry backoff
	for len(batch) > 0 {
		// With the source gone, only a message that waits is tried further. It tells when it is worth consuming again.
		if from.lost() {
			if !batch[0].refused {
				return from.failure()
			}
			batch = batch[:1]
		}
		err := to.send(working, batch)
		confirmed := 0
		for confirmed < len(batch) && batch[confirmed].confirmed {
			confirmed++
		}
		if confirmed > 0 {
			from.acknowledge(batch[:confirmed])
			s.count(confirmed)
			batch, retry = batch[confirmed:], backoff{}
		}
		if err == nil {
			s.setState(Running, nil)
			continue
		}
		s.report(err)
		if !retry.wait(ctx) {
			return ctx.Err()
		}
	}
	return nil
}

// refusal is a reason for which a broker that can be reached does not do its part.
type refusal struct {
	reason string
	// missing says that the source has no such queue.
	missing bool
}

func (r *refusal) Error() string { return r.reason }

func refusalf(format string, args ...any) error {
	return &refusal{reason: fmt.Sprintf(format, args...)}
}

func (s *Shovel) report(err error) {
	state := Reconnecting
	if errors.As(err, new(*refusal)) {
		state = Waiting
	}
	s.setState(state, err)
}

// backoff doubles a pause, with jitter so that many shovels do not return at once.
type backoff struct{ pause time.Duration }

// wait reports whether the pause passed before ctx ended.
func (b *backoff) wait(ctx context.Context) bool {
	b.pause = min(max(2*b.pause, minPause), maxPause)
	select {
	case <-time.After(b.pause/2 + rand.N(b.pause/2)):
		return true
	case <-ctx.Done():
		return false
	}
}
