// Package status turns the way a reconcile ended into conditions, events and a
// requeue, in the same way for every kind.
//
// A step does not choose its retry. It returns nil, Waiting, Stalled or any
// other error, and Reporter.Finish does the rest.
package status

import (
	"fmt"
	"time"
)

// Error is a reason for which a resource is not ready.
type Error struct {
	// Reason is one CamelCase word, which kubectl shows in the STATUS column.
	Reason string
	// Message says what is wrong and what to do. It must hold no secret.
	Message string
	// Stalled says that a person must act.
	Stalled bool
	// Recheck is when to look again if no event comes first. Zero is never.
	Recheck time.Duration
}

func (e *Error) Error() string { return e.Message }

// Waiting says that something else must happen first. The event that ends the
// wait should wake the reconciler; a slow recheck is only the safety net.
func Waiting(reason, format string, args ...any) *Error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...), Recheck: time.Minute}
}

// Stalled says that nothing will change until a person acts.
func Stalled(reason, format string, args ...any) *Error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...), Stalled: true}
}

// After sets when to look again, for what no event announces.
func (e *Error) After(delay time.Duration) *Error {
	e.Recheck = delay
	return e
}

// Postponed ends a reconcile that learned nothing: the status stays as it is,
// and the reconcile runs again after that long.
type Postponed time.Duration

func (p Postponed) Error() string { return "postponed for " + time.Duration(p).String() }

// Ready is what to report when a reconcile ends with no error.
type Ready struct {
	Reason  string
	Message string
	// Recheck is when to look again if no event comes first. Zero is never.
	Recheck time.Duration
}
