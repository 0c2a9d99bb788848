package core

import (
	"bytes"
	"cmp"
	"sync/atomic"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/routing"
	"github.com/warren-mq/warren/broker/wire"
)

const alternateArgument = "alternate-exchange"

// ExchangeSpec is what exchange.declare asks for.
type ExchangeSpec struct {
	Name, Type                    string
	Durable, AutoDelete, Internal bool
	Arguments                     wire.Table
	Policy                        Policy
}

// Exchange is guarded by Broker.mu.
type Exchange struct {
	vhost    *VHost
	id       uint64 // 0 if built in
	spec     ExchangeSpec
	mark     mark
	endpoint endpoint

	kind      string // how it routes, with or without a delay
	router    routing.Router[*endpoint]
	alternate *string
	bindings  map[bindingKey]*Binding
	// hold has the delayed messages. It outlives an edit that turns delays off.
	hold *Queue

	in, out atomic.Int64
}

func (x *Exchange) String() string { return describe(exchangeKind, x.spec.Name, x.vhost) }
func (x *Exchange) delays() bool   { return x.hold != nil && x.spec.Type == routing.Delayed }

// detains reports whether a message must pass through the exchange's own queue.
func (x *Exchange) detains(properties wire.Properties, deduplicated bool) bool {
	if x.hold != nil && x.kind == routing.Deduplicating {
		_, identified := properties.Headers().Get(queue.DeduplicationHeader)
		return identified && !deduplicated
	}
	return x.delays() && delayOf(properties) > 0
}

func (x *Exchange) hashes() bool { return x.kind == routing.ConsistentHash }

// Router checks the spec's type and arguments, and returns how it routes and an empty router.
func Router[D routing.Destination](spec ExchangeSpec) (kind string, router routing.Router[D], err error) {
	arguments := spec.Policy.Over(spec.Arguments)
	if kind, err = routing.Kind(spec.Type, arguments); err != nil {
		return "", nil, err
	}
	if spec.Type == routing.Deduplicating {
		if _, err := queue.ParseCache(arguments); err != nil {
			return "", nil, wire.Errorf(wire.PreconditionFailed, "%v for exchange '%s'", err, spec.Name)
		}
	}
	if router, err = routing.New[D](kind, arguments); err != nil {
		return "", nil, err
	}
	if value, set := arguments.Get(alternateArgument); set && value.Kind != wire.KindString {
		return "", nil, wire.Errorf(wire.PreconditionFailed, "invalid arg '%s' for exchange '%s': {unacceptable_type,%s}", alternateArgument, spec.Name, value.Kind)
	}
	return kind, router, nil
}

var errDefaultExchange = wire.Errorf(wire.AccessRefused, "operation not permitted on the default exchange")

// DeclareExchange creates an exchange, checks an existing one or, with control.ManagedBy, edits it.
func (c *Change) DeclareExchange(v *VHost, spec ExchangeSpec) (created bool, err error) {
	claim, err := c.takeClaim(&spec.Arguments)
	if err != nil {
		return false, err
	}
	x := v.exchanges[spec.Name]
	if claim.releases() {
		if x != nil && x.mark.managed() {
			c.markExchange(x, "")
		}
		return false, nil
	}
	kind, _, err := Router[*endpoint](spec)
	switch {
	case err != nil:
		return false, err
	case spec.Name == "":
		return false, errDefaultExchange
	case reserved(spec.Name) && (x == nil || claim.made):
		return false, wire.Errorf(wire.AccessRefused, "exchange name '%s' contains reserved prefix 'amq.*'", spec.Name)
	case claim.made && spec.AutoDelete:
		return false, wire.Errorf(wire.PreconditionFailed, "managed %s cannot be auto-delete", describe(exchangeKind, spec.Name, v))
	case x == nil:
		_, err = c.createExchange(v, spec, 0, claim.owner)
		return err == nil, err
	case claim.made:
		return false, c.editExchange(x, spec, kind, claim.owner)
	case x.mark.managed():
		// The manifest decides, as long as the client gets what it relies on.
		if kind != x.kind || spec.Type == routing.Delayed && !x.delays() {
			return false, cmp.Or(same("type", x, spec.Type, x.spec.Type), same(routing.DelayedType, x, kind, x.kind))
		}
		return false, same("durable", x, spec.Durable || x.spec.Durable, x.spec.Durable)
	default:
		return false, cmp.Or(
			same("type", x, spec.Type, x.spec.Type),
			same("durable", x, spec.Durable, x.spec.Durable),
			same("auto_delete", x, spec.AutoDelete, x.spec.AutoDelete),
			same("internal", x, spec.Internal, x.spec.Internal),
			sameArguments(x, spec.Arguments, x.spec.Arguments, alternateArgument))
	}
}

func (c *Change) createExchange(v *VHost, spec ExchangeSpec, id uint64, owner string) (*Exchange, error) {
	x := &Exchange{vhost: v, id: c.newID(id), spec: spec}
	if err := cmp.Or(checkName("exchange name", spec.Name), c.admit(x, spec.Durable)); err != nil {
		return nil, err
	}
	insert(c, v.exchanges, spec.Name, x)
	return x, c.configureExchange(x, spec, owner)
}

func (c *Change) editExchange(x *Exchange, spec ExchangeSpec, kind, owner string) error {
	if err := cmp.Or(same("type", x, kind, x.kind), same("durable", x, spec.Durable, x.spec.Durable)); err != nil {
		return err
	}
	old := &x.spec
	if owner == x.mark.ManagedBy && spec.Type == old.Type && spec.AutoDelete == old.AutoDelete && spec.Internal == old.Internal &&
		bytes.Equal(spec.Arguments.Raw(), old.Arguments.Raw()) {
		return nil
	}
	return c.configureExchange(x, spec, owner)
}

// configureExchange puts a spec in force, with the bindings kept.
func (c *Change) configureExchange(x *Exchange, spec ExchangeSpec, owner string) error {
	kind, router, err := Router[*endpoint](spec)
	if err != nil {
		return err
	}
	for _, binding := range x.sortedBindings() {
		if err := router.Bind(binding.spec.Key, binding.spec.Arguments, binding.to); err != nil {
			return err
		}
	}
	var alternate *string
	if value, set := spec.Policy.Over(spec.Arguments).Get(alternateArgument); set {
		alternate = new(string(value.Data))
	}
	x.kind, x.endpoint.exchange = kind, x
	assign(c, &x.spec, spec)
	assign(c, &x.router, router)
	assign(c, &x.alternate, alternate)
	settings, _ := queue.ParseSettings(nil)
	if kind == routing.Deduplicating {
		settings, _ = queue.ParseCache(spec.Policy.Over(spec.Arguments))
	}
	if x.hold != nil {
		c.reconfigure(x.hold, settings)
	} else if spec.Type == routing.Delayed || kind == routing.Deduplicating || len(c.streams[x.id]) > 0 {
		hold := newQueue(x.vhost, x.id, QueueSpec{Name: spec.Name, Durable: spec.Durable}, settings)
		hold.role, hold.holder = holding, x
		assign(c, &x.hold, hold)
	}
	c.markExchange(x, owner)
	return nil
}

func (c *Change) markExchange(x *Exchange, owner string) {
	c.setMark(&x.mark, owner)
	if s := &x.spec; s.Durable && x.id != 0 {
		c.define(idKey(exchangePrefix, x.id),
			&storedExchange{x.vhost.name, s.Name, s.Type, s.AutoDelete, s.Internal, s.Arguments.Raw(), s.Policy.stored(), x.mark})
	}
}

// DeleteExchange deletes an exchange and its bindings. The operator cannot delete one that holds delayed messages.
func (c *Change) DeleteExchange(v *VHost, name string, ifUnused bool) error {
	x := v.exchanges[name]
	switch {
	case name == "":
		return errDefaultExchange
	case reserved(name):
		return wire.Errorf(wire.AccessRefused, "deletion of system %s not allowed", describe(exchangeKind, name, v))
	case x == nil:
		return nil
	}
	if err := c.guard(&x.mark, "delete", x); err != nil {
		return err
	}
	if ifUnused && len(x.bindings) > 0 {
		return wire.Errorf(wire.PreconditionFailed, "%s in use", x)
	}
	if !c.destroyHold(x, c.Operator) {
		return wire.Errorf(wire.PreconditionFailed, "%s not empty: it holds delayed messages", x)
	}
	c.removeExchange(x)
	return nil
}

// destroyHold ends an exchange's delayed messages, and reports whether it did.
func (c *Change) destroyHold(x *Exchange, ifEmpty bool) bool {
	if x.hold == nil {
		return true
	}
	x.hold.mu.Lock()
	defer x.hold.mu.Unlock()
	if ifEmpty && x.hold.state.Counts().Held() > 0 {
		return false
	}
	c.destroy(x.hold)
	return true
}

func (c *Change) removeExchange(x *Exchange) {
	v := x.vhost
	if v.exchanges[x.spec.Name] != x {
		return // an auto-deletion came round to it
	}
	delete(v.exchanges, x.spec.Name)
	for _, binding := range x.bindings {
		c.removeBinding(binding)
	}
	c.removeInbound(&x.endpoint)
	if x.id != 0 {
		if c.broker.objects--; x.spec.Durable {
			c.undefine(idKey(exchangePrefix, x.id))
		}
	}
	c.broker.history.bury(control.ObjectID{Kind: control.KindExchange, VHost: v.name, Name: x.spec.Name})
}
