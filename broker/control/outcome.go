package control

import (
	"errors"
	"slices"
)

// ErrOutcomeUnknown is in the error of a call whose answer was lost, or whose leader
// changed before it could answer. Look at the broker before making the call again.
var ErrOutcomeUnknown = errors.New("this may or may not have taken effect")

// Is makes a refusal with OutcomeUnknown match ErrOutcomeUnknown.
func (e *Error) Is(target error) bool { return e.OutcomeUnknown && target == ErrOutcomeUnknown }

// LeaderChanged is the reply to a call that changes something, if its leader was lost before it could answer.
func LeaderChanged() *Error {
	const internalError = 541
	return &Error{Code: internalError, Reason: "the leader has changed, and " + ErrOutcomeUnknown.Error(), OutcomeUnknown: true}
}

// OnlyReads reports whether the call of that name changes nothing, so that its failure leaves no doubt.
func OnlyReads(name string) bool {
	return slices.Contains([]string{
		GetReport.Name, GetGroup.Name, GetOverview.Name, GetHistory.Name, GetTopology.Name, TraceRoute.Name, Peek.Name, GetStream.Name,
		Diagnose.Name, GetGroups.Name, Find.Name, Read.Name, GetUnroutable.Name, OpenTap.Name, ReadTap.Name, CloseTap.Name,
	}, name)
}
