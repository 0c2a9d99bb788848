package core

import (
	"fmt"

	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/topology"
)

// same refuses a second declare whose flag or type differs.
func same[T comparable](name string, what fmt.Stringer, received, current T) error {
	if received == current {
		return nil
	}
	return wire.Errorf(wire.PreconditionFailed, "inequivalent arg '%s' for %s: received '%v' but current is '%v'", name, what, received, current)
}

// sameArguments refuses a second declare that differs in an argument that it must repeat.
func sameArguments(what fmt.Stringer, received wire.Table, current topology.Declared) error {
	for _, s := range topology.Settings {
		if !s.Compared || !current.Reads(s) {
			continue
		}
		name := s.Argument
		a, hasA := received.Get(name)
		b, hasB := current.Arguments.Get(name)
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
