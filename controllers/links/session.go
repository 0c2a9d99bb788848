package links

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"k8s.io/apimachinery/pkg/types"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/control/client"
	"github.com/warren-mq/warren/shovel"
)

const (
	// Concurrency is the most calls that one broker has in flight, and so the
	// most workers that it can hold up by falling silent.
	Concurrency = 8
	// patience is how long a call waits for its turn at a broker that answers nothing.
	patience = 100 * time.Millisecond
	// callTimeout ends a session whose broker keeps up its heartbeats but not its work.
	callTimeout = 30 * time.Second

	pollInterval = 200 * time.Millisecond
)

// Session is a broker as reached now: a connection to each virtual host in use
// and, unless it is external, a View of what it holds. It ends with its first
// connection, and the link then opens another.
type Session struct {
	*View

	link     *link
	uid      types.UID
	uri      amqp.URI
	external bool
	version  string
	ctx      context.Context
	end      context.CancelFunc
	closed   chan *amqp.Error
	control  *client.Client

	turns chan struct{}
	// progress is when a call last began or ended, in Unix nanoseconds.
	progress atomic.Int64
	// hosts and loneHosts hold a *host for each virtual host. The lock alone is held by the one call that uses the second.
	hosts, loneHosts sync.Map
	alone            sync.Mutex

	polling sync.Mutex
	// polls counts the polls that have begun.
	polls atomic.Uint64
}

// open returns a session even with an error, by then ended.
func (l *link) open(ctx context.Context) (*Session, error) {
	l.mu.Lock()
	target := l.target
	l.mu.Unlock()
	s := &Session{View: newView(), link: l, uid: target.UID, external: target.External, turns: make(chan struct{}, Concurrency)}
	s.ctx, s.end = context.WithCancel(ctx)
	err := s.connect(target)
	if err != nil {
		s.end()
	}
	return s, err
}

func (s *Session) connect(target Target) (err error) {
	if s.uri, err = shovel.ParseURI(control.TrimSecret([]byte(target.URI))); err != nil {
		return fmt.Errorf("its uri is invalid: %w", err)
	}
	conn, err := s.link.dial(s.ctx, s.uri, s.uri.Vhost)
	if err != nil {
		return err
	}
	s.version, _ = conn.Properties["version"].(string)
	s.closed = conn.NotifyClose(make(chan *amqp.Error, 1))
	if s.external {
		// The first connection carries no declares here: RabbitMQ answers some
		// bad ones by closing the connection, which would end the session.
		return nil
	}
	s.hosts.Store(s.uri.Vhost, &host{conn: conn})
	defer time.AfterFunc(callTimeout, s.end).Stop()
	if s.control, err = client.New(conn); err != nil {
		return err
	}
	_, err = s.poll()
	return err
}

// run polls until the session ends.
func (s *Session) run() {
	defer s.end()
	var tick <-chan time.Time
	if !s.external {
		tick = time.Tick(pollInterval)
	}
	for {
		select {
		case <-tick:
			if s.refresh() != nil {
				return
			}
		case <-s.closed:
			return
		case <-s.ctx.Done():
			return
		}
	}
}

// UID is that of the Broker for which the session was opened.
func (s *Session) UID() types.UID { return s.uid }

// External says that the broker knows plain AMQP only: there are no control calls, and the View has only what SetCounts gives it.
func (s *Session) External() bool { return s.external }

// ServerVersion is the version that the broker announced, if it did.
func (s *Session) ServerVersion() string { return s.version }

// Ended says that the session is over, so that a failed call says nothing of its subject.
func (s *Session) Ended() bool { return s.ctx.Err() != nil }

// OnChannel runs AMQP methods on a channel of a virtual host. It may return ErrBusy.
func (s *Session) OnChannel(ctx context.Context, vhost string, methods func(*amqp.Channel) error) error {
	return s.inTurn(ctx, func() error { return s.useHost(&s.hosts, vhost, methods) })
}

// OnChannelAlone is OnChannel for methods that RabbitMQ may refuse by closing the connection.
// They run one at a time on other connections, so a refusal fails no other call and is surely their own.
func (s *Session) OnChannelAlone(ctx context.Context, vhost string, methods func(*amqp.Channel) error) error {
	return s.inTurn(ctx, func() error {
		s.alone.Lock()
		defer s.alone.Unlock()
		return s.useHost(&s.loneHosts, vhost, methods)
	})
}

func (s *Session) useHost(hosts *sync.Map, vhost string, methods func(*amqp.Channel) error) error {
	stored, _ := hosts.LoadOrStore(vhost, new(host))
	h := stored.(*host)
	channel, err := h.takeChannel(func() (*amqp.Connection, error) { return s.link.dial(s.ctx, s.uri, vhost) })
	if err != nil {
		return err
	}
	defer h.returnChannel(channel)
	return methods(channel)
}

// Call makes a control call. It may return ErrBusy; a refusal is a *control.Error.
func Call[Request, Response any](ctx context.Context, s *Session, call control.Call[Request, Response], request Request) (response Response, err error) {
	err = s.inTurn(ctx, func() error {
		response, err = client.Do(ctx, s.control, call, request)
		return err
	})
	return response, err
}

// Refresh brings the View up to date with every call that has been answered.
func (s *Session) Refresh(ctx context.Context) error {
	if s.external {
		return nil
	}
	return s.inTurn(ctx, s.refresh)
}

// Announce tells subscribers of a change at an external broker, which reports
// none itself. The mark names the resource that has just declared the object, if one has.
func (s *Session) Announce(id control.ObjectID, mark string) {
	s.link.pool.publish(Event{Broker: s.link.broker, Announced: true, Changed: []Object{{ID: id, Object: control.Object{ManagedBy: mark}}}})
}

// refresh shares one poll among all who were waiting when it began.
func (s *Session) refresh() error {
	asked := s.polls.Load()
	s.polling.Lock()
	defer s.polling.Unlock()
	if s.Ended() {
		return ErrConnecting
	}
	if s.polls.Load() > asked {
		return nil
	}
	event, err := s.poll()
	if err != nil {
		s.end()
		return ErrConnecting
	}
	if event.State || event.Alarms || len(event.Changed)+len(event.Reported) > 0 {
		s.link.pool.publish(event)
	}
	return nil
}

func (s *Session) poll() (Event, error) {
	s.polls.Add(1)
	ctx, cancel := context.WithTimeout(s.ctx, heartbeat)
	defer cancel()
	request, expected := s.beginPoll()
	report, err := client.Do(ctx, s.control, control.GetReport, request)
	if err != nil {
		return Event{}, err
	}
	event := s.absorb(report, expected)
	event.Broker = s.link.broker
	for _, object := range event.Changed {
		if _, exists := s.Lookup(object.ID); object.ID.Kind == control.KindVirtualHost && !exists {
			s.hosts.Delete(object.ID.Name) // The broker has closed the connection.
		}
	}
	return event, nil
}

func (s *Session) inTurn(ctx context.Context, call func() error) error {
	if err := s.awaitTurn(ctx); err != nil {
		return err
	}
	s.progress.Store(time.Now().UnixNano())
	timeout := time.AfterFunc(callTimeout, s.end)
	defer func() {
		timeout.Stop()
		s.progress.Store(time.Now().UnixNano())
		<-s.turns
	}()
	return call()
}

func (s *Session) awaitTurn(ctx context.Context) error {
	for {
		select {
		case s.turns <- struct{}{}:
			return nil
		default:
		}
		left := patience - time.Since(time.Unix(0, s.progress.Load()))
		if left <= 0 {
			return ErrBusy
		}
		select {
		case s.turns <- struct{}{}:
			return nil
		case <-time.After(left):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
