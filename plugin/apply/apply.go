// Package apply puts manifests on a broker that has no operator, as the operator would.
package apply

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/control/client"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/plugin/desired"
	"github.com/warren-mq/warren/plugin/manifest"
	"github.com/warren-mq/warren/plugin/remote"
	"github.com/warren-mq/warren/topology/declare"
)

// Outcome is what became of one resource.
type Outcome struct {
	Resource string `json:"resource"`
	// Password is set when one was generated for a new user. It is not shown again.
	Password string `json:"password,omitempty"`
	// Problem is set if the broker refused the resource.
	Problem *manifest.Problem `json:"problem,omitempty"`
}

type applier struct {
	ctx     context.Context
	session *remote.Session
	// conn is to one virtual host at a time, since there may be more than a broker takes connections.
	conn     *amqp.Connection
	channel  *amqp.Channel
	outcomes []Outcome
	// err ends the work. A refusal does not.
	err error
}

// Apply creates or edits each object, in an order in which what it needs comes first, and
// goes on past those that the broker refuses. secrets are where users' passwords are looked for.
func Apply(ctx context.Context, session *remote.Session, broker *desired.Broker, secrets []*manifest.Document) ([]Outcome, error) {
	passwords, err := passwordsOf(broker.Users, secrets)
	if err != nil {
		return nil, err
	}
	a := &applier{ctx: ctx, session: session, outcomes: []Outcome{}}
	defer a.disconnect()
	for _, vhost := range broker.VHosts {
		a.step(vhost.Source, func(*Outcome) error {
			_, err := client.Do(ctx, session.Client, control.PutVirtualHost, control.VirtualHost{Name: vhost.Spec, ManagedBy: desired.Owner(vhost.Source)})
			return err
		})
	}
	for _, x := range byVHost(broker.Exchanges, func(x declare.Exchange) string { return x.VHost }) {
		a.declare(x.Source, x.Spec.VHost, x.Spec.Arguments, func(ch *amqp.Channel, arguments amqp.Table) error {
			return ch.ExchangeDeclare(x.Spec.Name, x.Spec.Type, x.Spec.Durable, false, x.Spec.Internal, false, arguments)
		})
	}
	for _, q := range byVHost(broker.Queues, func(q declare.Queue) string { return q.VHost }) {
		a.declare(q.Source, q.Spec.VHost, q.Spec.Arguments, func(ch *amqp.Channel, arguments amqp.Table) error {
			_, err := ch.QueueDeclare(q.Spec.Name, q.Spec.Durable, false, false, false, arguments)
			return err
		})
	}
	a.bind(broker)
	for index, user := range broker.Users {
		a.step(user.Source, func(outcome *Outcome) error { return a.putUser(user, passwords[index], outcome) })
	}
	return a.outcomes, a.err
}

func (a *applier) step(source *manifest.Document, do func(*Outcome) error) {
	if a.err != nil {
		return
	}
	outcome := Outcome{Resource: source.GetKind() + "/" + source.GetName()}
	err := errors.Join(do(&outcome), a.ctx.Err())
	if reason, refused := refusal(err); refused {
		problem := source.Problem("refused", "spec", "%s", reason)
		outcome.Problem = &problem
	} else if err != nil {
		a.err = fmt.Errorf("%s: %w", outcome.Resource, err)
		return
	}
	a.outcomes = append(a.outcomes, outcome)
}

// refusal tells the broker's answer from a failure to get one.
func refusal(err error) (reason string, refused bool) {
	if call, ok := errors.AsType[*control.Error](err); ok {
		return call.Reason, true
	}
	if method, ok := errors.AsType[*amqp.Error](err); ok && (method.Server || method == amqp.ErrVhost) {
		return method.Reason, true
	}
	return "", false
}

// declare calls a method with the resource's mark, which makes it create or edit.
func (a *applier) declare(source *manifest.Document, vhost string, arguments amqp.Table, method func(*amqp.Channel, amqp.Table) error) {
	a.step(source, func(*Outcome) error {
		if err := a.enter(vhost); err != nil {
			return err
		}
		marked := maps.Clone(arguments)
		marked[control.ManagedBy] = desired.Owner(source)
		return method(a.channel, marked)
	})
}

// enter leaves an open channel to a virtual host.
func (a *applier) enter(vhost string) (err error) {
	if a.conn == nil || a.conn.IsClosed() || a.conn.Config.Vhost != vhost {
		a.disconnect()
		if a.conn, err = a.session.Connect(vhost); err != nil {
			return err
		}
	}
	if a.channel == nil || a.channel.IsClosed() {
		a.channel, err = a.conn.Channel()
	}
	return err
}

func (a *applier) disconnect() {
	if a.conn != nil {
		a.conn.Close()
	}
	a.conn, a.channel = nil, nil
}

func byVHost[T any](all []desired.Declared[T], vhost func(T) string) []desired.Declared[T] {
	return slices.SortedStableFunc(slices.Values(all), func(a, b desired.Declared[T]) int { return cmp.Compare(vhost(a.Spec), vhost(b.Spec)) })
}

// bind makes each binding, and then drops the route that its resource had before an edit.
func (a *applier) bind(broker *desired.Broker) {
	if a.err != nil || len(broker.Bindings) == 0 {
		return
	}
	report, err := client.Do(a.ctx, a.session.Client, control.GetReport, control.ReportRequest{})
	if err != nil {
		a.err = err
		return
	}
	before := map[string][]control.Object{}
	for _, object := range report.Objects {
		if object.Kind == control.KindBinding {
			before[object.ManagedBy] = append(before[object.ManagedBy], object)
		}
	}
	var stale []control.Object
	for _, b := range byVHost(broker.Bindings, func(b declare.Binding) string { return b.VHost }) {
		a.declare(b.Source, b.Spec.VHost, b.Spec.Arguments, func(ch *amqp.Channel, arguments amqp.Table) error {
			bind := ch.QueueBind
			if b.Spec.ToExchange {
				bind = ch.ExchangeBind
			}
			if err := bind(b.Spec.Destination, b.Spec.RoutingKey, b.Spec.Source, false, arguments); err != nil {
				return err
			}
			stale = append(stale, slices.DeleteFunc(before[desired.Owner(b.Source)], func(o control.Object) bool {
				return o.VHost == b.Spec.VHost && sameRoute(*o.Route, b.Spec.Route())
			})...)
			return nil
		})
	}
	for _, object := range stale {
		if a.err == nil {
			_, a.err = client.Do(a.ctx, a.session.Client, control.Unbind, control.OwnedObject{ObjectID: object.ObjectID, ManagedBy: object.ManagedBy})
		}
	}
}

func sameRoute(a, b control.Route) bool {
	arguments := func(route control.Route) string {
		var table wire.Table
		_ = table.UnmarshalJSON(route.Arguments) // It fails only when there are none.
		return string(table.Raw())
	}
	return a.Source == b.Source && a.Destination == b.Destination && a.ToExchange == b.ToExchange &&
		a.RoutingKey == b.RoutingKey && arguments(a) == arguments(b)
}

// putUser leaves an existing user's password alone unless a Secret gives one.
func (a *applier) putUser(user desired.Declared[desired.User], password *string, outcome *Outcome) error {
	request := user.Spec.User
	request.Password, request.ManagedBy = password, desired.Owner(user.Source)
	result, err := client.Do(a.ctx, a.session.Client, control.PutUser, request)
	if err != nil || password != nil || !result.Created {
		return err
	}
	outcome.Password = rand.Text()
	request.Password = &outcome.Password
	_, err = client.Do(a.ctx, a.session.Client, control.PutUser, request)
	return err
}

// passwordsOf returns each user's password, or nil where it is to be generated.
func passwordsOf(users []desired.Declared[desired.User], documents []*manifest.Document) ([]*string, error) {
	secrets := manifest.IndexSecrets(documents)
	passwords := make([]*string, len(users))
	for index, user := range users {
		if ref := user.Spec.Secret; ref != nil {
			password, err := secrets.Value(user.Source.GetNamespace(), ref.Name, ref.Key)
			if err != nil {
				return nil, user.Source.Problem(manifest.Invalid, "spec.passwordSecretRef", "%v", err)
			}
			passwords[index] = &password
		}
	}
	return passwords, nil
}
