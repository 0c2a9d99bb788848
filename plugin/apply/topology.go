package apply

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/control/client"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/plugin/desired"
	"github.com/warren-mq/warren/plugin/manifest"
	"github.com/warren-mq/warren/topology/declare"
)

func (a *applier) declareTopology(broker *desired.Broker) {
	for _, x := range byVHost(broker.Exchanges, func(x declare.Exchange) string { return x.VHost }) {
		step(a, x, a.declareExchange)
	}
	for _, q := range byVHost(broker.Queues, func(q declare.Queue) string { return q.VHost }) {
		step(a, q, a.declareQueue)
	}
	a.bindAll(broker.Bindings)
}

func byVHost[T any](all []desired.Declared[T], vhost func(T) string) []desired.Declared[T] {
	return slices.SortedStableFunc(slices.Values(all), func(a, b desired.Declared[T]) int { return cmp.Compare(vhost(a.Spec), vhost(b.Spec)) })
}

// managed adds the resource's name to its arguments, which makes a declare create or edit.
func managed(arguments amqp.Table, source *manifest.Document) amqp.Table {
	arguments = maps.Clone(arguments)
	arguments[control.ManagedBy] = desired.Owner(source)
	return arguments
}

func (a *applier) declareExchange(x desired.Declared[declare.Exchange], _ *Outcome) error {
	if err := a.enter(x.Spec.VHost); err != nil {
		return err
	}
	return x.Spec.Send(a.channel, managed(x.Spec.Arguments, x.Source))
}

func (a *applier) declareQueue(q desired.Declared[declare.Queue], _ *Outcome) error {
	if err := a.enter(q.Spec.VHost); err != nil {
		return err
	}
	arguments := managed(q.Spec.Arguments, q.Source)
	if !a.Discard && !a.firstRelease() {
		arguments[control.KeepMessages] = true
	}
	_, err := q.Spec.Send(a.channel, arguments)
	return err
}

// bindAll makes every binding before it drops the routes that edited resources had, since another resource may take one over.
func (a *applier) bindAll(bindings []desired.Declared[declare.Binding]) {
	before := map[string][]control.Object{}
	for _, binding := range a.existing(control.KindBinding) {
		before[binding.ManagedBy] = append(before[binding.ManagedBy], binding)
	}
	type oldRoute struct {
		control.Object
		outcome int
	}
	var stale []oldRoute
	for _, b := range byVHost(bindings, func(b declare.Binding) string { return b.VHost }) {
		step(a, b, func(b desired.Declared[declare.Binding], _ *Outcome) error {
			if err := a.bind(b); err != nil {
				return err
			}
			for _, old := range before[desired.Owner(b.Source)] {
				if old.VHost != b.Spec.VHost || !sameRoute(*old.Route, b.Spec.Route()) {
					stale = append(stale, oldRoute{old, len(a.outcomes)})
				}
			}
			return nil
		})
	}
	for _, old := range stale {
		if a.err == nil {
			_, a.err = client.Do(a.ctx, a.session.Client, control.Unbind, control.OwnedObject{ObjectID: old.ObjectID, ManagedBy: old.ManagedBy})
		}
		if a.err != nil {
			a.outcomes[old.outcome].Note = "its old route may still be there"
		}
	}
}

func (a *applier) bind(b desired.Declared[declare.Binding]) error {
	if err := a.enter(b.Spec.VHost); err != nil {
		return err
	}
	return b.Spec.Send(a.channel, managed(b.Spec.Arguments, b.Source))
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

// enter leaves an open channel to a virtual host.
func (a *applier) enter(vhost string) (err error) {
	if a.conn == nil || a.conn.IsClosed() || a.conn.Config.Vhost != vhost {
		a.disconnect()
		a.conn, err = a.session.Connect(vhost)
	}
	if err == nil && (a.channel == nil || a.channel.IsClosed()) {
		a.channel, err = a.conn.Channel()
	}
	if err != nil {
		return fmt.Errorf("%w: %w", errNotSent, err)
	}
	return nil
}

func (a *applier) disconnect() {
	if a.conn != nil {
		a.conn.Close()
	}
	a.conn, a.channel = nil, nil
}
