// Package links keeps the operator's connections to brokers.
//
// The Broker reconciler tells the Pool where each broker is. The Pool keeps a
// Session to it, redials in the background, polls its report, and tells
// subscribers what changed. No caller ever waits for a dial to a broker that is
// down, so one such broker holds up no other.
package links

import (
	"context"
	"errors"
	"maps"
	"net"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

var (
	// ErrNoLink says that the Pool has not been told of the broker.
	ErrNoLink = errors.New("the operator has no address for the broker yet")
	// ErrConnecting says that it is too early to call the broker unreachable.
	// An Event follows within seconds either way, so leave its status as it is.
	ErrConnecting = errors.New("connecting to the broker")
	// ErrBusy says that the broker is slow to answer the calls that it already has.
	ErrBusy = errors.New("the broker is busy")
)

// DialFunc opens a connection to a Service's or a pod's "host:port".
type DialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// Event says what changed at one broker.
type Event struct {
	Broker types.NamespacedName
	// State says that Pool.Session now answers differently, or that the session's leader or feature level has changed.
	State bool
	// Alarms says that Session.Alarms does.
	Alarms bool
	// Changed lists objects that came, went or changed hands, as they were and as they are.
	Changed []Object
	// Announced says that Changed comes from Session.Announce, and not from a report.
	Announced bool
	// Reported lists the marks of the objects whose counts, use of limits or settings may have changed.
	Reported []string
}

// Pool holds a link to each broker. Add it to the manager, which ends it.
type Pool struct {
	dial DialFunc

	mu          sync.Mutex
	links       map[types.NamespacedName]*link
	subscribers []func(Event)
	stopped     bool
	running     sync.WaitGroup
}

// NewPool returns a Pool that dials with dial, or directly if that is nil.
func NewPool(dial DialFunc) *Pool {
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	return &Pool{dial: dial, links: map[types.NamespacedName]*link{}}
}

// Start waits for ctx to end, then closes every link.
func (p *Pool) Start(ctx context.Context) error {
	<-ctx.Done()
	p.mu.Lock()
	p.stopped = true
	for _, l := range p.links {
		l.stop()
	}
	p.mu.Unlock()
	p.running.Wait()
	return nil
}

// Subscribe has every later Event given to notify, which must not wait for a broker.
func (p *Pool) Subscribe(notify func(Event)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.subscribers = append(p.subscribers, notify)
}

// Ensure keeps a link to the broker from now on. It returns at once, and costs
// nothing when the target is as before.
func (p *Pool) Ensure(broker types.NamespacedName, target Target) {
	p.mu.Lock()
	defer p.mu.Unlock()
	old := p.links[broker]
	if p.stopped || old != nil && old.retarget(target) {
		return
	}
	if old != nil {
		old.stop()
	}
	ctx, stop := context.WithCancel(context.Background())
	l := &link{pool: p, broker: broker, stop: stop, redial: make(chan struct{}, 1), target: target, err: ErrConnecting}
	p.links[broker] = l
	p.running.Go(func() { l.run(ctx) })
}

// Drop closes the link to a broker that is gone or going.
func (p *Pool) Drop(broker types.NamespacedName) {
	p.mu.Lock()
	l := p.links[broker]
	delete(p.links, broker)
	p.mu.Unlock()
	if l != nil {
		l.stop()
		p.publish(Event{Broker: broker, State: true})
	}
}

// Session returns the live session to a broker. The error is ErrNoLink,
// ErrConnecting, or why the broker cannot be reached, in words fit for a status.
func (p *Pool) Session(broker types.NamespacedName) (*Session, error) {
	p.mu.Lock()
	l := p.links[broker]
	p.mu.Unlock()
	if l == nil {
		return nil, ErrNoLink
	}
	return l.state()
}

// Sessions returns every live session, by broker.
func (p *Pool) Sessions() map[types.NamespacedName]*Session {
	p.mu.Lock()
	links := maps.Clone(p.links)
	p.mu.Unlock()
	sessions := map[types.NamespacedName]*Session{}
	for broker, l := range links {
		if session, err := l.state(); err == nil {
			sessions[broker] = session
		}
	}
	return sessions
}

func (p *Pool) publish(event Event) {
	p.mu.Lock()
	subscribers := p.subscribers
	p.mu.Unlock()
	for _, notify := range subscribers {
		notify(event)
	}
}
