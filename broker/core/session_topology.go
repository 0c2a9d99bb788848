package core

import (
	"cmp"
	"strings"

	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/topology"
)

// Applications declare what they use each time that they connect, and nearly always it is there.
// So each declare first looks under the shared lock, and makes a Change only if there is something to change.

// permitRedeclare says whether a declare that changes nothing is allowed. On a managed
// object it takes no more than the right to use it, since manifests do the configuring.
func (s *Session) permitRedeclare(kind, name string, o *ownership) error {
	refusal := s.permit(auth.Configure, kind, name)
	if refusal != nil && o.managed() && (s.permit(auth.Read, kind, name) == nil || s.permit(auth.Write, kind, name) == nil) {
		return nil
	}
	return refusal
}

// DeclareExchange is exchange.declare.
func (s *Session) DeclareExchange(spec ExchangeSpec) (created bool, err error) {
	if answered, err := s.redeclareExchange(spec); answered {
		return false, err
	}
	err = s.change(s.permit(auth.Configure, exchangeKind, spec.Name), func(c *Change) (err error) {
		if s.vhost.exchanges[spec.Name] == nil {
			if err := s.permitForwarding(exchangeKind, spec.Name, spec.Arguments, topology.AlternateExchange.Argument); err != nil {
				return err
			}
		}
		created, err = c.DeclareExchange(s.vhost, spec)
		return err
	})
	return created, err
}

func (s *Session) redeclareExchange(spec ExchangeSpec) (answered bool, err error) {
	manifest, err := takeManifest(&spec.Arguments)
	s.vhost.mu.RLock()
	defer s.vhost.mu.RUnlock()
	switch x := s.vhost.exchanges[spec.Name]; {
	case x == nil || err != nil || s.vhost.deleted || !s.seesExchange(x):
		return false, nil
	case manifest.present:
		return s.login.Operator && x.matchesManifest(&spec, manifest), nil
	case s.subscriber != "":
		return true, x.checkRedeclare(&spec)
	default:
		return true, cmp.Or(s.permitRedeclare(exchangeKind, spec.Name, &x.ownership), x.checkRedeclare(&spec))
	}
}

// CheckExchange is a passive exchange.declare.
func (s *Session) CheckExchange(name string) error {
	s.vhost.mu.RLock()
	defer s.vhost.mu.RUnlock()
	switch x := s.vhost.exchanges[name]; {
	case name == "":
		return errDefaultExchange
	case name != control.Exchange && (x == nil || !s.seesExchange(x)):
		return notFound(exchangeKind, name, s.vhost)
	default:
		return nil
	}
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
		spec.Name = NewQueueName()
	}
	return s.DeclareServerNamed(spec)
}

// NewQueueName names a queue whose client has left that to the server.
func NewQueueName() string { return RandomName("amq.gen-") }

// NewReplyAddress names the queue of a direct reply-to consumer.
func NewReplyAddress() string { return RandomName(replyPrefix) }

// DeclareServerNamed is DeclareQueue for a name that may have come from NewQueueName.
func (s *Session) DeclareServerNamed(spec QueueSpec) (DeclaredQueue, error) {
	answer := DeclaredQueue{Name: spec.Name}
	existing, err := s.redeclareQueue(spec)
	if existing == nil {
		err = s.change(s.permit(auth.Configure, queueKind, spec.Name), func(c *Change) (err error) {
			existing = s.vhost.queues[spec.Name]
			if existing == nil {
				err = s.permitForwarding(queueKind, spec.Name, spec.Arguments, topology.DeadLetterExchange.Argument)
			} else {
				err = s.checkForeign(existing)
			}
			if err == nil {
				answer.Created, err = c.declareQueue(s.vhost, spec, s)
			}
			return err
		})
	}
	if existing != nil && err == nil {
		answer.Counts = existing.touch()
	}
	return answer, err
}

// redeclareQueue returns the queue, if that is all it takes to answer.
func (s *Session) redeclareQueue(spec QueueSpec) (*Queue, error) {
	manifest, err := takeManifest(&spec.Arguments)
	s.vhost.mu.RLock()
	defer s.vhost.mu.RUnlock()
	switch q := s.vhost.queues[spec.Name]; {
	case q == nil || err != nil || s.vhost.deleted || !s.sees(q):
		return nil, nil
	case !manifest.present:
		err := cmp.Or(s.permitRedeclare(queueKind, spec.Name, &q.ownership), s.checkForeign(q), q.checkRedeclare(&spec, s))
		if err == nil {
			q.touch() // under the topology's lock, so that it cannot expire between the check and the answer
		}
		return q, err
	case s.login.Operator && q.matchesManifest(&spec, manifest):
		return q, nil
	default:
		return nil, nil
	}
}

// touch restarts the clock of x-expires, and returns the counts.
func (q *Queue) touch() queue.Counts {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lastUsed = now()
	counts := q.heldCounts()
	if q.stream != nil {
		counts.Consumers = 0 // as in RabbitMQ
	}
	return counts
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
	s.vhost.mu.RLock()
	defer s.vhost.mu.RUnlock()
	switch q := s.vhost.queues[name]; {
	case s.subscriber != "" && (q == nil || !s.sees(q)):
		return nil, s.refusal(auth.Read, queueKind, name)
	case q == nil:
		return nil, notFound(queueKind, name, s.vhost)
	default:
		return q, s.checkForeign(q)
	}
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
func (s *Session) declareReplyQueue(name string) (q *Queue, err error) {
	if s.subscriber != "" {
		return nil, s.refusal(auth.Read, queueKind, control.ReplyQueue)
	}
	err = s.change(nil, func(c *Change) (err error) {
		c.unlimited = true
		q, err = c.createQueue(s.vhost, QueueSpec{Name: name, Exclusive: true, AutoDelete: true}, manifest{}, s)
		if err == nil {
			q.role = replies
		}
		return err
	})
	return q, err
}

// DeleteQueue is queue.delete. It returns how many messages were ready.
func (s *Session) DeleteQueue(name string, ifUnused, ifEmpty bool) (ready int64, err error) {
	return s.DeleteQueueAtMost(name, ifUnused, ifEmpty, queue.Unlimited)
}

// DeleteQueueAtMost is DeleteQueue for somebody who has agreed to lose so many messages. It refuses if the queue holds more.
func (s *Session) DeleteQueueAtMost(name string, ifUnused, ifEmpty bool, agreed int64) (ready int64, err error) {
	err = s.change(s.permit(auth.Configure, queueKind, name), func(c *Change) (err error) {
		switch q := s.vhost.queues[name]; {
		case q == nil:
		case !q.usableBy(s):
			err = q.errLocked()
		case !q.ownership.managed() && s.checkForeign(q) != nil:
			err = s.checkForeign(q)
		default:
			ready, err = c.deleteQueue(q, ifUnused, ifEmpty, agreed)
		}
		return err
	})
	return ready, err
}

// Bind is queue.bind and exchange.bind.
func (s *Session) Bind(spec BindingSpec) error {
	binding, unchanged, refusal := s.findBinding(spec)
	if unchanged && (refusal == nil || binding.managed && s.permit(auth.Read, destinationKind(&spec), spec.Destination) == nil) {
		return nil
	}
	return s.change(refusal, func(c *Change) error {
		// RabbitMQ reports a lock last. An error undoes the change.
		return cmp.Or(c.Bind(s.vhost, spec), s.checkDestination(&spec))
	})
}

// Unbind is queue.unbind and exchange.unbind.
func (s *Session) Unbind(spec BindingSpec) error {
	binding, _, refusal := s.findBinding(spec)
	return s.change(refusal, func(c *Change) error {
		// RabbitMQ reports a lock only if there is something to change.
		if locked := s.checkDestination(&spec); locked != nil && binding.exists {
			return locked
		}
		return c.Unbind(s.vhost, spec)
	})
}

// foundBinding is what a session learns of a binding under the shared lock.
type foundBinding struct{ exists, managed bool }

// findBinding also reports whether binding it would change nothing, and says why the user may not, if so.
func (s *Session) findBinding(spec BindingSpec) (found foundBinding, unchanged bool, refusal error) {
	manifest, err := takeManifest(&spec.Arguments)
	v := s.vhost
	v.mu.RLock()
	defer v.mu.RUnlock()
	from := v.exchanges[spec.Source]
	refusal = cmp.Or(s.permit(auth.Write, destinationKind(&spec), spec.Destination), s.permit(auth.Read, exchangeKind, spec.Source),
		s.permitKeys(auth.Read, from, s.topicRights(from), []byte(spec.Key)))
	if refusal == nil && !spec.ToExchange && isReplyQueue(spec.Destination) {
		refusal = wire.Errorf(wire.AccessRefused, "cannot bind to %s", describe(queueKind, spec.Destination, v))
	}
	binding, exists, _ := v.findBinding(spec)
	if !exists || err != nil || v.deleted {
		return found, false, refusal
	}
	found = foundBinding{true, binding.ownership.managed()}
	sameOwner := !manifest.present || s.login.Operator && found.managed && manifest.owner == binding.ownership.ManagedBy
	return found, sameOwner && s.checkDestination(&spec) == nil, refusal
}

// checkDestination refuses a binding to another connection's or another tenant's queue. It needs the topology's lock.
func (s *Session) checkDestination(spec *BindingSpec) error {
	switch q := s.vhost.queues[spec.Destination]; {
	case spec.ToExchange || q == nil:
		return nil
	case !q.usableBy(s):
		return q.errLocked()
	default:
		return s.checkForeign(q)
	}
}
