// Package apply puts manifests on a broker that has no operator. It says to the broker what the
// operator would, so the broker itself edits in place, adopts, and refuses what would discard messages.
package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/control/client"
	"github.com/warren-mq/warren/plugin/desired"
	"github.com/warren-mq/warren/plugin/manifest"
	"github.com/warren-mq/warren/plugin/remote"
)

// Options adjust Apply.
type Options struct {
	// Secrets are the documents in which users' passwords are looked for.
	Secrets []*manifest.Document
	// Discard lets a new limit or TTL discard messages that wait now.
	Discard bool
}

// Outcome is what became of one resource. It was applied unless Problem, Unknown or NotTried is set.
type Outcome struct {
	Resource string `json:"resource"`
	// Password is set when one was generated for a new user. It is not shown again.
	Password string `json:"password,omitempty"`
	// Problem is set if the resource was refused.
	Problem *manifest.Problem `json:"problem,omitempty"`
	// Unknown says that no answer came, so that the resource may or may not have been applied.
	Unknown bool `json:"unknown,omitempty"`
	// NotTried says that the work had ended before its turn.
	NotTried bool `json:"notTried,omitempty"`
	// Note says what else was done, or what had no effect.
	Note string `json:"note,omitempty"`
}

type applier struct {
	Options
	ctx     context.Context
	session *remote.Session
	// before is what the broker had at the start. It is nil for a login that may not ask, and so may change nothing either.
	before *control.Report
	// conn is to one virtual host at a time, since there may be more than a broker takes connections.
	conn     *amqp.Connection
	channel  *amqp.Channel
	outcomes []Outcome
	// err ends the work. A refusal does not.
	err error
}

// Apply creates or edits each object, in an order in which what it needs comes first, and goes
// on past those that the broker refuses. Once it has begun, it returns an Outcome for each, even with an error.
func Apply(ctx context.Context, session *remote.Session, broker *desired.Broker, options Options) ([]Outcome, error) {
	passwords, err := passwordsOf(broker.Users, options.Secrets)
	if err != nil {
		return nil, err
	}
	a := &applier{Options: options, ctx: ctx, session: session, outcomes: []Outcome{}}
	defer a.disconnect()
	if report, err := client.Do(ctx, session.Client, control.GetReport, control.ReportRequest{}); err == nil {
		a.before = &report
	} else if _, refused := refusal(err); !refused {
		return nil, err
	}
	for _, vhost := range broker.VHosts {
		step(a, vhost, a.putVHost)
	}
	a.declareTopology(broker)
	// After the queues, so that a policy never acts on a queue whose manifest is about to overrule it.
	a.putPolicies(broker.Policies)
	a.putUsers(broker.Users, passwords)
	for _, shovel := range broker.Shovels {
		problem := shovel.Source.Problem("refused", "spec", "a Shovel runs only under the operator; without one, run warren-shovel")
		a.outcomes = append(a.outcomes, Outcome{Resource: "Shovel/" + shovel.Source.GetName(), Problem: &problem})
	}
	return a.outcomes, a.err
}

// step applies one resource, and records its Outcome.
func step[T any](a *applier, resource desired.Declared[T], do func(desired.Declared[T], *Outcome) error) {
	source := resource.Source
	outcome := Outcome{Resource: source.GetKind() + "/" + source.GetName()}
	a.err = cmp.Or(a.err, a.ctx.Err())
	switch {
	case a.err != nil:
		outcome.NotTried = true
	case len(resource.Newer) > 0 && a.firstRelease():
		outcome.Problem = new(source.Problem("refused", "spec", "%s needs a newer broker", strings.Join(resource.Newer, ", ")))
	default:
		err := do(resource, &outcome)
		if reason, refused := refusal(err); refused {
			outcome = Outcome{Resource: outcome.Resource, Problem: new(source.Problem("refused", "spec", "%s", reason))}
		} else if err != nil {
			outcome.NotTried = errors.Is(err, errNotSent)
			outcome.Unknown = !outcome.NotTried
			a.err = fmt.Errorf("%s: %w; it is safe to apply again", outcome.Resource, err)
		}
	}
	a.outcomes = append(a.outcomes, outcome)
}

// errNotSent marks a failure that came before the broker was asked to change anything.
var errNotSent = errors.New("nothing was sent")

// firstRelease says that the broker would accept what is newer than itself, and do nothing.
func (a *applier) firstRelease() bool { return a.before != nil && a.before.Level == 0 }

// refusal tells the broker's "no" from a failure, such as its stopping, that leaves the outcome open.
func refusal(err error) (reason string, refused bool) {
	if call, ok := errors.AsType[*control.Error](err); ok && !call.OutcomeUnknown {
		return call.Reason, true
	}
	failures := []int{amqp.ConnectionForced, amqp.InternalError}
	if method, ok := errors.AsType[*amqp.Error](err); ok && (method.Server || method == amqp.ErrVhost) && !slices.Contains(failures, method.Code) {
		return method.Reason, true
	}
	return "", false
}

func (a *applier) putVHost(vhost desired.Declared[desired.VHost], outcome *Outcome) error {
	request := vhost.Spec.VirtualHost
	request.ManagedBy = desired.Owner(vhost.Source)
	if a.firstRelease() {
		request.Settings = nil
	}
	if len(vhost.Spec.SharedWith) > 0 {
		outcome.Note = "spec.sharedWith has no effect without the operator"
	}
	_, err := client.Do(a.ctx, a.session.Client, control.PutVirtualHost, request)
	return err
}

// existing returns the objects of a kind that the broker had at the start.
func (a *applier) existing(kind control.Kind) (objects []control.Object) {
	if a.before == nil {
		return nil
	}
	for _, object := range a.before.Objects {
		if object.Kind == kind {
			objects = append(objects, object)
		}
	}
	return objects
}
