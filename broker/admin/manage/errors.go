package manage

import (
	"errors"

	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/wire"
)

func missing(kind, name, vhost string) error {
	return wire.Errorf(wire.NotFound, "no %s '%s' in vhost '%s'", kind, name, vhost)
}

func invalid(format string, args ...any) error {
	return wire.Errorf(wire.PreconditionFailed, format, args...)
}

func errManaged(kind, name, owner string) error {
	return core.RefuseManaged("change", kind+" '"+name+"'", owner)
}

func errNoUser(name string) error { return wire.Errorf(wire.NotFound, "no user '%s'", name) }

// Reason gives an operation's error as a client is told of it.
func Reason(err error) *wire.Error {
	if early, ok := errors.AsType[*journal.LevelError](err); ok {
		return &wire.Error{Code: wire.PreconditionFailed, Detail: early.Error()}
	}
	return wire.AsError(err)
}

// Refusal is an error for which RabbitMQ's HTTP API has a fixed text, which tools compare.
type Refusal struct {
	Text string
	error
}

// Unwrap returns the *wire.Error, which says more.
func (r *Refusal) Unwrap() error { return r.error }

func errNoVHost(name string) error {
	return &Refusal{"vhost_not_found", wire.Errorf(wire.NotFound, "vhost %s not found", name)}
}

func (c *Caller) errNoAccess(vhost string) error {
	return &Refusal{"User not authorised to access virtual host", wire.Errorf(wire.AccessRefused, "access to vhost '%s' refused for user '%s'", vhost, c.Name())}
}

// ErrProtected is in the refusal to delete a virtual host that is protected from that.
var ErrProtected = errors.New("protected from deletion")
