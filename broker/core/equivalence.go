package core

import (
	"fmt"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/wire"
)

// same refuses a second declare whose flag or type differs.
func same[T comparable](name string, what fmt.Stringer, received, current T) error {
	if received == current {
		return nil
	}
	return wire.Errorf(wire.PreconditionFailed, "inequivalent arg '%s' for %s: received '%v' but current is '%v'", name, what, received, current)
}

// sameArguments refuses a second declare that differs in one of the named arguments.
func sameArguments(what fmt.Stringer, received, current wire.Table, names ...string) error {
	for _, name := range names {
		a, hasA := received.Get(name)
		b, hasB := current.Get(name)
		switch {
		case hasA == hasB && (!hasA || a.Equal(b)):
		case hasA && hasB:
			return wire.Errorf(wire.PreconditionFailed, "inequivalent arg '%s' for %s: received '%s' but current is '%s'", name, what, a, b)
		default:
			return wire.Errorf(wire.PreconditionFailed, "inequivalent arg '%s' for %s: received %s but current is %s", name, what, typed(a, hasA), typed(b, hasB))
		}
	}
	return nil
}

func typed(value wire.Value, present bool) string {
	if !present {
		return "none"
	}
	return fmt.Sprintf("the value '%s' of type '%s'", value, value.Kind)
}

// claim is what control.ManagedBy asks for.
type claim struct {
	made  bool
	owner string // empty to release
}

// takeClaim removes control.ManagedBy from a declaration's arguments, and sorts them.
func (c *Change) takeClaim(arguments *wire.Table) (claim, error) {
	value, made := arguments.Get(control.ManagedBy)
	*arguments = arguments.Without(control.ManagedBy).Sorted()
	if made && value.Kind != wire.KindString {
		return claim{}, wire.Errorf(wire.PreconditionFailed, "invalid arg '%s': {unacceptable_type,%s}", control.ManagedBy, value.Kind)
	}
	return claim{made, string(value.Data)}, c.mayMark(made)
}

func (c claim) releases() bool { return c.made && c.owner == "" }
