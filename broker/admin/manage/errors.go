package manage

import (
	"errors"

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
	return wire.Errorf(wire.AccessRefused, "cannot change %s '%s': it is managed by %s", kind, name, owner)
}

func errNoUser(name string) error { return wire.Errorf(wire.NotFound, "no user '%s'", name) }

// Reason gives an operation's error as a client is told of it.
func Reason(err error) *wire.Error {
	if early, ok := errors.AsType[*journal.LevelError](err); ok {
		return &wire.Error{Code: wire.PreconditionFailed, Detail: early.Error()}
	}
	return wire.AsError(err)
}
