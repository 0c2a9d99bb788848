package links

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"k8s.io/apimachinery/pkg/types"

	"github.com/warren-mq/warren/internal/chans"
)

const (
	// grace is how long a broker may be away before it is called unreachable. A
	// failover is shorter, and so rewrites the status of none of its resources.
	grace = 3 * time.Second

	firstRedial = 50 * time.Millisecond
	lastRedial  = 500 * time.Millisecond
	// refusedRedial spares the log of a broker that refuses our login.
	refusedRedial = 5 * time.Second
)

// link keeps one session after another to a broker.
type link struct {
	pool   *Pool
	broker types.NamespacedName
	stop   context.CancelFunc
	redial chan struct{}

	mu                  sync.Mutex
	target              Target
	previousCertificate []byte
	session             *Session
	err                 error
}

// retarget takes in new trust, and reports whether the link can go on.
func (l *link) retarget(target Target) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.target.sameBroker(target) {
		return false
	}
	if !bytes.Equal(l.target.Certificate, target.Certificate) {
		l.previousCertificate = l.target.Certificate
	}
	l.target = target
	chans.Signal(l.redial)
	return true
}

func (l *link) state() (*Session, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.session != nil && l.session.ctx.Err() != nil {
		return nil, ErrConnecting
	}
	return l.session, l.err
}

func (l *link) setState(session *Session, err error) {
	l.mu.Lock()
	changed := session != l.session || fmt.Sprint(err) != fmt.Sprint(l.err)
	l.session, l.err = session, err
	l.mu.Unlock()
	if changed && !errors.Is(err, ErrConnecting) {
		l.pool.publish(Event{Broker: l.broker, State: true})
	}
}

func (l *link) run(ctx context.Context) {
	var patientUntil time.Time
	for {
		session := l.connect(ctx, patientUntil)
		if session == nil {
			return
		}
		l.setState(session, nil)
		session.run()
		l.setState(nil, ErrConnecting)
		patientUntil = time.Now().Add(grace)
		l.pause(ctx, firstRedial)
	}
}

// connect dials until it has a session, or ctx ends.
func (l *link) connect(ctx context.Context, patientUntil time.Time) *Session {
	for delay := firstRedial; ctx.Err() == nil; delay = min(2*delay, lastRedial) {
		session, err := l.open(ctx)
		if err == nil {
			return session
		}
		if ctx.Err() == nil && time.Now().After(patientUntil) {
			l.setState(nil, explain(err))
		}
		if errors.Is(err, amqp.ErrCredentials) && session.external {
			delay = refusedRedial
		}
		l.pause(ctx, delay)
	}
	return nil
}

func (l *link) pause(ctx context.Context, delay time.Duration) {
	select {
	case <-time.After(delay):
	case <-l.redial:
	case <-ctx.Done():
	}
}

// explain words a failure the same way each time. The ports and addresses in a
// network error vary, and each new text would rewrite every resource's status.
func explain(err error) error {
	var lookup *net.DNSError
	var errno syscall.Errno
	var protocol *amqp.Error
	switch {
	case errors.Is(err, amqp.ErrCredentials):
		return errors.New("it refuses the login")
	case errors.Is(err, amqp.ErrVhost):
		return errors.New("the virtual host does not exist, or the login has no access to it")
	case errors.As(err, &lookup):
		return fmt.Errorf("the name %s does not resolve", lookup.Name)
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded):
		return errors.New("it does not answer")
	case errors.As(err, &errno):
		return errno
	case errors.As(err, &protocol) && !protocol.Server:
		return errors.New("it closes the connection")
	default:
		return err
	}
}
