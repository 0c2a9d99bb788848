package topology

import (
	"context"
	"errors"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/links"
	"github.com/warren-mq/warren/controllers/status"
)

// The reasons of a topology resource's conditions and events. docs/troubleshooting.md explains each.
const (
	ReasonApplied = "Applied"

	// The resource is Reconciling, and goes on by itself.
	ReasonBrokerNotFound      = "BrokerNotFound"
	ReasonBrokerNotReady      = "BrokerNotReady"
	ReasonVirtualHostNotFound = "VirtualHostNotFound"
	ReasonSourceNotFound      = "SourceNotFound"
	ReasonDestinationNotFound = "DestinationNotFound"
	ReasonSecretNotFound      = "SecretNotFound"
	ReasonLocked              = "Locked"
	ReasonHandover            = "Handover"
	ReasonFeatureLevel        = "FeatureLevel"

	// The resource is Stalled.
	ReasonConflict            = "Conflict"
	ReasonNamespaceNotAllowed = "NamespaceNotAllowed"
	ReasonForbidden           = "Forbidden"
	ReasonInvalidArguments    = "InvalidArguments"
	ReasonInvalidPolicy       = "InvalidPolicy"
	ReasonLimitReached        = "LimitReached"
	ReasonInvalidPassword     = "InvalidPassword"
	ReasonSecretConflict      = "SecretConflict"
	ReasonRefused             = "Refused"
	ReasonUnsupported         = "Unsupported"

	// ReasonReleased is the event for an object that outlives its resource unasked.
	ReasonReleased = "Released"
)

// unannounced is the recheck for what a broker does not report.
const unannounced = 2 * time.Second

// refusal returns the reply code and text with which a broker refused a call, or zero.
func refusal(err error) (code int, text string) {
	var method *amqp.Error
	var call *control.Error
	switch {
	case errors.As(err, &method) && method.Server:
		return method.Code, method.Reason
	case errors.As(err, &call):
		return call.Code, call.Reason
	default:
		return 0, ""
	}
}

func refusedWith(err error, code int) bool {
	got, _ := refusal(err)
	return got == code
}

// interpret words an error that came from a broker for the status.
func interpret(ctx context.Context, at site, err error) error {
	switch code, text := refusal(err); {
	case err == nil, isVerdict(err), errors.As(err, new(status.Postponed)), apierrors.ReasonForError(err) != "":
		return err
	case errors.Is(err, links.ErrBusy), errors.Is(err, links.ErrConnecting):
		return status.Postponed(250 * time.Millisecond)
	case errors.Is(err, amqp.ErrVhost):
		return status.Waiting(ReasonVirtualHostNotFound, "The broker does not let the operator into the virtual host. Create it there, and give the operator's login access.").After(unannounced)
	case code == amqp.ResourceLocked:
		return status.Waiting(ReasonLocked, "A client holds an exclusive queue of this name: %s", text).After(unannounced)
	case code == int(control.LimitReached):
		// No report says that room has come free, so this one looks again soon.
		text = strings.TrimPrefix(text, control.LimitReached.String()+" - ")
		return status.Stalled(ReasonLimitReached, "The broker refused: %s. Free some of it, or have the limit raised.", text).After(time.Second)
	case code == amqp.PreconditionFailed:
		return at.refused(text)
	case code == amqp.AccessRefused:
		return refusedSpec(text)
	case at.Session != nil && (at.Refresh(ctx) != nil || at.Ended()):
		// The broker went away under the call, which says nothing of the resource.
		return status.Postponed(time.Second)
	default:
		return err
	}
}

func invalidArguments(err error) error {
	return status.Stalled(ReasonInvalidArguments, "%v. Nothing was changed.", err)
}

func refusedSpec(text string) error {
	return status.Stalled(ReasonRefused, "The broker refused: %s. Nothing was changed; correct the spec.", text).After(time.Minute)
}

// isVerdict says that an error is a finding about a resource, and not a failure to find out.
func isVerdict(err error) bool { return errors.As(err, new(*status.Error)) }
