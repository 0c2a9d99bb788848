package core

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/routing"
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
	// subscriber is the tenant to whose queues the session is confined, if any.
	subscriber string
	// account pays for the session, and ends with it if ownsAccount is set.
	account     *budget.Account
	ownsAccount bool
	// administrator says that the user was one when the session began, and so looks after every tenant's queues.
	administrator bool
	// moveStopped says that the last moved message was not taken, so that those behind it must not be either.
	moveStopped bool
	// id and recorder are set if the session is to outlive this leader.
	id       uint64
	recorder Recorder
	// exclusive is guarded by Broker.mu.
	exclusive map[*Queue]struct{}
}

// Connect opens a session. The client may be nil if the session is brief.
func (b *Broker) Connect(login *Login, vhost string, client Client) (*Session, error) {
	return b.connect(login, vhost, client, true)
}

func (b *Broker) connect(login *Login, vhost string, client Client, limited bool) (*Session, error) {
	administrator := login.HasTag(auth.TagAdministrator)
	b.mu.RLock()
	defer b.mu.RUnlock()
	v := b.vhosts[vhost]
	if v == nil || v.deleted {
		return nil, wire.Errorf(wire.NotAllowed, "vhost %s not found", vhost)
	}
	granted := login.grant(v)
	if granted.rights == nil {
		return nil, wire.Errorf(wire.NotAllowed, "access to vhost '%s' refused for user '%s'", vhost, login.Name)
	}
	s := &Session{broker: b, vhost: v, login: login, client: client, administrator: administrator, subscriber: granted.rights.Subscriber, exclusive: map[*Queue]struct{}{}}
	s.grant.Store(granted)
	b.sessionsMu.Lock()
	defer b.sessionsMu.Unlock()
	if s.isCounted() {
		if err := s.checkConnectionLimits(); err != nil && limited {
			return nil, err
		}
		s.countConnection(1)
	}
	s.chooseAccount()
	b.sessions[s] = struct{}{}
	return s, nil
}

// Close deletes the session's exclusive queues.
func (s *Session) Close() {
	b := s.broker
	b.mu.RLock()
	b.sessionsMu.Lock()
	if _, open := b.sessions[s]; open && s.isCounted() {
		s.countConnection(-1)
	}
	delete(b.sessions, s)
	if s.ownsAccount {
		s.account.Close()
	}
	b.sessionsMu.Unlock()
	owned := slices.Collect(maps.Keys(s.exclusive))
	b.mu.RUnlock()
	b.deleteIf(always, owned...)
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
	// A subscriber only ever reads queues. Whose they are is checked when they are found.
	if s.grant.Load().rights.Allows(op, name) && (s.subscriber == "" || op == auth.Read && kind == queueKind) {
		return nil
	}
	return s.refusal(op, kind, name)
}

func (s *Session) refusal(op auth.Operation, kind, name string) error {
	return wire.Errorf(wire.AccessRefused, "%s access to %s refused for user '%s'", op, describe(kind, name, s.vhost), s.login.Name)
}

// topicRights is nil unless the user may use only some of an exchange's routing keys.
func (s *Session) topicRights(x *Exchange) *auth.Rights {
	if x == nil || x.kind != routing.Topic {
		return nil
	}
	return s.grant.Load().rights.Topic(x.spec.Name)
}

func (s *Session) permitKeys(op auth.Operation, x *Exchange, rights *auth.Rights, keys ...[]byte) error {
	for _, key := range keys {
		if rights != nil && !rights.AllowsKey(op, key) {
			return wire.Errorf(wire.AccessRefused, "%s access to topic '%s' in %s refused for user '%s'", op, key, x, s.login.Name)
		}
	}
	return nil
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
	_, err := s.login.changeIn(s.vhost, func(c *Change) error {
		if s.vhost.deleted {
			return errVHostDeleted(s.vhost)
		}
		c.lock(s.vhost)
		err := apply(c)
		if err == nil && s.recorder != nil && len(c.operation.records().Data) > 0 {
			s.recorder.Record(c.operation.records(), c.removed)
		}
		return err
	})
	return err
}

func errVHostDeleted(v *VHost) error { return wire.Errorf(wire.ConnectionForced, "%s is deleted", v) }
