// Package routing decides where an exchange sends a message. It knows nothing
// of queues: a destination is whatever the caller binds.
//
// A router has no lock. Match only reads it, so any number of callers may match
// at once, each with its own Scratch, while Bind and Unbind need it to themselves.
package routing

import (
	"errors"
	"fmt"

	"github.com/warren-mq/warren/broker/wire"
)

// ErrUnknownType is wrapped by New's error for a type that it does not have.
var ErrUnknownType = errors.New("unknown exchange type")

// Destination is a queue or an exchange. Consistent hashing places messages by
// its String, which must outlast a restart and tell a queue from an exchange of
// the same name.
type Destination interface {
	comparable
	fmt.Stringer
}

// Message is as much of a message as routing looks at.
type Message struct {
	// Keys holds the routing key, then those of the CC and BCC headers.
	Keys       [][]byte
	Properties wire.Properties
}

// Router holds the bindings of one exchange. The caller never binds the same
// key, arguments and destination twice, and unbinds only what is bound.
type Router[D Destination] interface {
	// Bind adds a binding. An error is a *wire.Error, and nothing has changed.
	Bind(key string, args wire.Table, to D) error
	Unbind(key string, args wire.Table, to D)
	// Match appends the message's destinations to out, in no set order and
	// perhaps more than once. It allocates only to grow s and out.
	Match(m *Message, s *Scratch, out []D) []D
}

// New makes the router for an exchange of this Kind and these arguments.
func New[D Destination](kind string, args wire.Table) (Router[D], error) {
	switch kind {
	case Direct:
		return direct[D]{}, nil
	case Fanout, Deduplicating:
		return &fanout[D]{}, nil
	case Topic:
		return newTopic[D](), nil
	case Headers:
		return newHeaders[D](), nil
	case ConsistentHash:
		return newConsistentHash[D](args)
	}
	return nil, unknownType{wire.Errorf(wire.PreconditionFailed, "%v '%s'", ErrUnknownType, kind)}
}

// unknownType is both the client's refusal and ErrUnknownType.
type unknownType struct{ error }

func (e unknownType) Unwrap() []error { return []error{e.error, ErrUnknownType} }
