package core

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/internal/chans"
)

// Client is told of changes to its session. Its methods must not block.
type Client interface {
	// Evicted says that the session has lost its user, its access or its virtual host.
	Evicted(reason error)
	// RightsChanged says that consumers should be checked with Session.Readable.
	RightsChanged()
}

// Session is a user at work in one virtual host. Every check of a permission on
// an exchange or a queue is made here. It serves one goroutine at a time.
type Session struct {
	broker *Broker
	vhost  *VHost
	login  *Login
	client Client
	grant  atomic.Pointer[grant]
	ticket journal.Ticket
	pace   sessionPace
	// exclusive is guarded by Broker.mu.
	exclusive map[*Queue]struct{}
}

// Connect opens a session. The client may be nil if the session is brief.
func (b *Broker) Connect(login *Login, vhost string, client Client) (*Session, error) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	v := b.vhosts[vhost]
	if v == nil {
		return nil, wire.Errorf(wire.NotAllowed, "vhost %s not found", vhost)
	}
	granted := login.grant(vhost)
	if granted.rights == nil {
		return nil, wire.Errorf(wire.NotAllowed, "access to vhost '%s' refused for user '%s'", vhost, login.Name)
	}
	s := &Session{broker: b, vhost: v, login: login, client: client, exclusive: map[*Queue]struct{}{}}
	s.grant.Store(granted)
	b.sessionsMu.Lock()
	defer b.sessionsMu.Unlock()
	b.sessions[s] = struct{}{}
	return s, nil
}

// Close deletes the session's exclusive queues.
func (s *Session) Close() {
	b := s.broker
	b.sessionsMu.Lock()
	delete(b.sessions, s)
	b.sessionsMu.Unlock()
	b.mu.RLock()
	owned := slices.Collect(maps.Keys(s.exclusive))
	b.mu.RUnlock()
	b.deleteIf(func(*Queue) bool { return true }, owned...)
}

// Login is who the session belongs to.
func (s *Session) Login() *Login { return s.login }

// VHost is the name of the virtual host.
func (s *Session) VHost() string { return s.vhost.name }

// Wrote notes the ticket of a batch that was committed for the session.
func (s *Session) Wrote(ticket journal.Ticket) { s.ticket = max(s.ticket, ticket) }

// Ticket covers all that the session has done, and the topology that it has seen.
func (s *Session) Ticket() journal.Ticket { return max(s.ticket, s.broker.TopologyTicket()) }

// Wait returns once the Ticket is committed. It fails if the broker has closed, since its queues then take nothing.
func (s *Session) Wait() error {
	if chans.Closed(s.broker.closed) {
		return journal.ErrClosed
	}
	return s.broker.log.Wait(s.Ticket())
}

func (s *Session) permit(op auth.Operation, kind, name string) error {
	if name == "" && kind == exchangeKind {
		name = "amq.default"
	}
	if s.grant.Load().rights.Allows(op, name) {
		return nil
	}
	return wire.Errorf(wire.AccessRefused, "%s access to %s refused for user '%s'", op, describe(kind, name, s.vhost), s.login.Name)
}

// permitForwarding checks the creation of an object that passes messages on to the exchange that an argument names.
func (s *Session) permitForwarding(kind, name string, arguments wire.Table, argument string) error {
	target, set := arguments.Get(argument)
	if !set {
		return nil
	}
	if target.Kind != wire.KindString {
		return wire.Errorf(wire.PreconditionFailed, "invalid type '%s' for arg '%s' in %s", target.Kind, argument, describe(kind, name, s.vhost))
	}
	return cmp.Or(s.permit(auth.Read, kind, name), s.permit(auth.Write, exchangeKind, string(target.Data)))
}

// change makes a Change, unless it was refused already.
func (s *Session) change(refusal error, apply func(c *Change) error) error {
	if refusal != nil {
		return refusal
	}
	_, err := s.login.Change(func(c *Change) error {
		if s.vhost.deleted {
			return errVHostDeleted(s.vhost)
		}
		return apply(c)
	})
	return err
}

func errVHostDeleted(v *VHost) error { return wire.Errorf(wire.ConnectionForced, "%s is deleted", v) }

// DeclareExchange is exchange.declare.
func (s *Session) DeclareExchange(spec ExchangeSpec) (created bool, err error) {
	err = s.change(s.permit(auth.Configure, exchangeKind, spec.Name), func(c *Change) (err error) {
		if s.vhost.exchanges[spec.Name] == nil {
			if err := s.permitForwarding(exchangeKind, spec.Name, spec.Arguments, alternateArgument); err != nil {
				return err
			}
		}
		created, err = c.DeclareExchange(s.vhost, spec)
		return err
	})
	return created, err
}

// CheckExchange is a passive exchange.declare.
func (s *Session) CheckExchange(name string) error {
	s.broker.mu.RLock()
	defer s.broker.mu.RUnlock()
	if name == "" {
		return errDefaultExchange
	}
	if s.vhost.exchanges[name] == nil && name != control.Exchange {
		return notFound(exchangeKind, name, s.vhost)
	}
	return nil
}

// DeleteExchange is exchange.delete.
func (s *Session) DeleteExchange(name string, ifUnused bool) error {
	return s.change(s.permit(auth.Configure, exchangeKind, name), func(c *Change) error {
		return c.DeleteExchange(s.vhost, name, ifUnused)
	})
}

// DeclaredQueue is the answer to queue.declare.
type DeclaredQueue struct {
	Name    string
	Created bool
	queue.Counts
}

func isReplyQueue(name string) bool {
	return name == control.ReplyQueue || strings.HasPrefix(name, replyPrefix)
}

// DeclareQueue is queue.declare.
func (s *Session) DeclareQueue(spec QueueSpec) (DeclaredQueue, error) {
	if isReplyQueue(spec.Name) {
		return s.CheckQueue(spec.Name)
	}
	if reserved(spec.Name) {
		return DeclaredQueue{}, errReservedQueue(spec.Name)
	}
	if spec.Name == "" {
		spec.Name = RandomName("amq.gen-")
	}
	answer := DeclaredQueue{Name: spec.Name}
	err := s.change(s.permit(auth.Configure, queueKind, spec.Name), func(c *Change) (err error) {
		existing := s.vhost.queues[spec.Name]
		if existing == nil {
			if err := s.permitForwarding(queueKind, spec.Name, spec.Arguments, "x-dead-letter-exchange"); err != nil {
				return err
			}
		}
		if answer.Created, err = c.declareQueue(s.vhost, spec, s); err == nil && existing != nil {
			answer.Counts = existing.touch()
		}
		return err
	})
	return answer, err
}

// touch restarts the clock of x-expires, and returns the counts.
func (q *Queue) touch() queue.Counts {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lastUsed = now()
	return q.state.Counts()
}

// CheckQueue is a passive queue.declare.
func (s *Session) CheckQueue(name string) (DeclaredQueue, error) {
	if name == control.ReplyQueue {
		return DeclaredQueue{Name: name, Counts: queue.Counts{Consumers: 1}}, nil
	}
	q, err := s.queue(name)
	if err != nil {
		return DeclaredQueue{}, err
	}
	if q.role != replies && !q.usableBy(s) {
		return DeclaredQueue{}, q.errLocked()
	}
	return DeclaredQueue{Name: name, Counts: q.touch()}, nil
}

func (s *Session) queue(name string) (*Queue, error) {
	s.broker.mu.RLock()
	defer s.broker.mu.RUnlock()
	if q := s.vhost.queues[name]; q != nil {
		return q, nil
	}
	return nil, notFound(queueKind, name, s.vhost)
}

func (s *Session) readableQueue(name string) (*Queue, error) {
	if err := s.permit(auth.Read, queueKind, name); err != nil {
		return nil, err
	}
	q, err := s.queue(name)
	if err == nil && (!q.usableBy(s) || q.role == replies) {
		return nil, q.errLocked()
	}
	return q, err
}

// declareReplyQueue makes the queue of a direct reply-to consumer. It needs no permission, and no room.
func (s *Session) declareReplyQueue() (q *Queue, err error) {
	err = s.change(nil, func(c *Change) (err error) {
		c.Operator = true
		if q, err = c.createQueue(s.vhost, QueueSpec{Name: RandomName(replyPrefix), Exclusive: true, AutoDelete: true}, 0, s); err == nil {
			q.role = replies
		}
		return err
	})
	return q, err
}

// DeleteQueue is queue.delete. It returns how many messages were ready.
func (s *Session) DeleteQueue(name string, ifUnused, ifEmpty bool) (ready int64, err error) {
	err = s.change(s.permit(auth.Configure, queueKind, name), func(c *Change) (err error) {
		switch q := s.vhost.queues[name]; {
		case q == nil:
		case !q.usableBy(s):
			err = q.errLocked()
		default:
			ready, err = c.deleteQueue(q, ifUnused, ifEmpty)
		}
		return err
	})
	return ready, err
}

// Bind is queue.bind and exchange.bind.
func (s *Session) Bind(spec BindingSpec) error { return s.changeBinding(spec, true) }

// Unbind is queue.unbind and exchange.unbind.
func (s *Session) Unbind(spec BindingSpec) error { return s.changeBinding(spec, false) }

func (s *Session) changeBinding(spec BindingSpec, binding bool) error {
	refusal := cmp.Or(s.permit(auth.Write, spec.destinationKind(), spec.Destination), s.permit(auth.Read, exchangeKind, spec.Source))
	if refusal == nil && !spec.ToExchange && isReplyQueue(spec.Destination) {
		refusal = wire.Errorf(wire.AccessRefused, "cannot bind to %s", describe(queueKind, spec.Destination, s.vhost))
	}
	return s.change(refusal, func(c *Change) error {
		var locked error
		if q := s.vhost.queues[spec.Destination]; !spec.ToExchange && q != nil && !q.usableBy(s) {
			locked = q.errLocked()
		}
		// RabbitMQ reports the lock last, and only if there is something to change.
		if binding {
			return cmp.Or(c.Bind(s.vhost, spec), locked) // an error undoes the change
		}
		if locked != nil {
			sought := spec
			sought.Arguments = spec.Arguments.Without(control.ManagedBy).Sorted()
			if _, exists, _ := s.vhost.find(sought); exists {
				return locked
			}
		}
		return c.Unbind(s.vhost, spec)
	})
}
