// Package control holds the types of the broker's control calls: JSON requests
// and replies that travel over AMQP.
//
// A caller consumes from ReplyQueue with no-ack, then publishes on the same
// channel to Exchange, with the call's name as the routing key, ReplyQueue as
// reply-to and any correlation id. The answer carries that id and a Reply.
// Calls work from any virtual host, and run concurrently.
package control

import "fmt"

const (
	// Exchange is the reserved exchange that takes control calls.
	Exchange = "amq.warren.control"
	// ReplyQueue is the direct reply-to pseudo-queue.
	ReplyQueue = "amq.rabbitmq.reply-to"
	// OperatorUser is the login whose password is in --operator-password-file.
	OperatorUser = "warren-operator"

	// ManagedBy is the argument by which the operator names the owner of what it declares or
	// binds, as <kind>/<namespace>/<name>. The object is created or changed in
	// place. An empty value only removes the owner, from an object that exists.
	ManagedBy = "x-managed-by"
)

// Call names a control call and fixes its types.
type Call[Request, Response any] struct{ Name string }

// None is the request or response of a call that has none.
type None struct{}

// Reply is the body of an answer.
type Reply[Response any] struct {
	Result Response `json:"result"`
	Error  *Error   `json:"error,omitempty"`
}

// Error is a refused call. Code is an AMQP reply code: 403, 404, 406, 506 or 541.
type Error struct {
	Code   int    `json:"code"`
	Reason string `json:"reason"`
	// OutcomeUnknown says that the call may have taken effect all the same.
	OutcomeUnknown bool `json:"outcomeUnknown,omitempty"`
}

func (e *Error) Error() string { return fmt.Sprintf("%s (%d)", e.Reason, e.Code) }
