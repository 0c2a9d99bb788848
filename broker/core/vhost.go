package core

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/routing"
	"github.com/warren-mq/warren/broker/wire"
)

// VHost is a namespace of exchanges and queues. It is guarded by Broker.mu.
type VHost struct {
	broker    *Broker
	name      string
	mark      mark
	deleted   bool
	account   *budget.Account
	exchanges map[string]*Exchange
	queues    map[string]*Queue
	// managedBindings is keyed by Binding.digest.
	managedBindings map[string]*Binding
}

func (v *VHost) String() string { return "vhost '" + v.name + "'" }

// BuiltInExchanges are in every virtual host.
var BuiltInExchanges = []ExchangeSpec{
	{Name: "", Type: routing.Direct},
	{Name: "amq.direct", Type: routing.Direct},
	{Name: "amq.fanout", Type: routing.Fanout},
	{Name: "amq.topic", Type: routing.Topic},
	{Name: "amq.headers", Type: routing.Headers},
	{Name: "amq.match", Type: routing.Headers},
	{Name: "amq.rabbitmq.trace", Type: routing.Topic, Internal: true},
}

const (
	queueKind    = string(control.KindQueue)
	exchangeKind = string(control.KindExchange)
)

func describe(kind, name string, v *VHost) string { return kind + " '" + name + "' in " + v.String() }

// errMissing is in every error that notFound makes.
var errMissing = errors.New("missing")

func notFound(kind, name string, v *VHost) error {
	return fmt.Errorf("%w: %w", errMissing, wire.Errorf(wire.NotFound, "no %s", describe(kind, name, v)))
}

func reserved(name string) bool { return strings.HasPrefix(name, "amq.") }

// checkName guards the ways in that do not bound names themselves, as AMQP does.
func checkName(what, name string) error {
	if len(name) > wire.MaxShortString || !utf8.ValidString(name) {
		return wire.Errorf(wire.PreconditionFailed, "%s %.40q is not UTF-8 of at most %d bytes", what, name, wire.MaxShortString)
	}
	return nil
}

func (v *VHost) appendQueues(all []*Queue) []*Queue {
	all = slices.AppendSeq(all, maps.Values(v.queues))
	for _, x := range v.exchanges {
		if x.hold != nil {
			all = append(all, x.hold)
		}
	}
	return all
}

// VHost finds a virtual host for the other methods of Change.
func (c *Change) VHost(name string) (*VHost, error) {
	if v := c.broker.vhosts[name]; v != nil {
		return v, nil
	}
	return nil, wire.Errorf(wire.NotFound, "vhost %s not found", name)
}

// PutVHost makes sure of a virtual host, and marks it if an owner is given.
func (c *Change) PutVHost(name, owner string) (created bool, err error) {
	if name == "" {
		return false, wire.Errorf(wire.PreconditionFailed, "a vhost needs a name")
	}
	if err := cmp.Or(checkName("vhost name", name), c.mayMark(owner != "")); err != nil {
		return false, err
	}
	v := c.broker.vhosts[name]
	if created = v == nil; created {
		v = &VHost{broker: c.broker, name: name, exchanges: map[string]*Exchange{}, queues: map[string]*Queue{}, managedBindings: map[string]*Binding{}}
		v.account = c.broker.budget.Open(v.String())
		c.onUndo(v.account.Close)
		if err := c.admit(v, true); err != nil {
			return false, err
		}
		for _, spec := range BuiltInExchanges {
			spec.Durable = true
			x := &Exchange{vhost: v}
			if err := c.configureExchange(x, spec, ""); err != nil {
				return false, err
			}
			v.exchanges[spec.Name] = x
		}
		insert(c, c.broker.vhosts, name, v)
	}
	if created || owner != "" && owner != v.mark.ManagedBy {
		c.markVHost(v, owner)
	}
	return created, nil
}

func (c *Change) markVHost(v *VHost, owner string) {
	c.setMark(&v.mark, owner)
	c.define(vhostPrefix+v.name, &storedVHost{v.name, v.mark})
}

func (c *Change) mayMark(marks bool) error {
	if marks && !c.Operator && !c.standIn {
		return wire.Errorf(wire.AccessRefused, "only the operator may set %s", control.ManagedBy)
	}
	return nil
}

// DeleteVHost deletes a virtual host with all that is in it, and every permission on it.
func (c *Change) DeleteVHost(name string, ifEmpty bool) error {
	b := c.broker
	v := b.vhosts[name]
	if v == nil {
		return nil
	}
	if name == DefaultVHost {
		return wire.Errorf(wire.AccessRefused, "cannot delete %s", v)
	}
	if err := c.guardVHost(v); err != nil {
		return err
	}
	// With all of them locked, no message arrives between the check and the deletion.
	queues := v.appendQueues(nil)
	slices.SortFunc(queues, byID)
	for _, q := range queues {
		q.mu.Lock()
	}
	var err error
	if i := slices.IndexFunc(queues, func(q *Queue) bool { return q.state.Counts().Held() > 0 }); ifEmpty && i >= 0 {
		err = wire.Errorf(wire.PreconditionFailed, "%s not empty: '%s' holds messages", v, queues[i].name)
	}
	for _, q := range queues {
		if err == nil {
			c.destroy(q)
		}
		q.mu.Unlock()
	}
	if err != nil {
		return err
	}
	for _, q := range v.queues {
		c.removeQueue(q)
	}
	for _, x := range v.exchanges {
		c.removeExchange(x)
	}
	v.deleted = true
	v.account.Close()
	b.objects--
	delete(b.vhosts, name)
	c.undefine(vhostPrefix + name)
	b.history.bury(control.ObjectID{Kind: control.KindVirtualHost, Name: name})
	c.revokeVHost(name)
	return nil
}

// guardVHost refuses to let anyone but the operator delete managed objects along with their virtual host.
func (c *Change) guardVHost(v *VHost) error {
	err := c.guard(&v.mark, "delete", v)
	for _, q := range v.queues {
		err = cmp.Or(err, c.guard(&q.mark, "delete", q))
	}
	for _, x := range v.exchanges {
		err = cmp.Or(err, c.guard(&x.mark, "delete", x))
	}
	for _, binding := range v.managedBindings {
		err = cmp.Or(err, c.guard(&binding.mark, "delete", binding))
	}
	return err
}
