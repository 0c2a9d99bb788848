package core

import (
	"bytes"
	"cmp"
	"sync/atomic"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/routing"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/topology"
)

// ExchangeSpec is what exchange.declare asks for.
type ExchangeSpec = topology.Exchange

// Exchange is guarded as its virtual host's topology is.
type Exchange struct {
	vhost     *VHost
	id        uint64 // 0 if built in
	logged    bool   // its definition is in the log
	spec      ExchangeSpec
	ownership ownership
	declaration
	endpoint endpoint

	kind      string // how it routes, with or without a delay
	router    routing.Router[*endpoint]
	alternate *string
	bindings  map[bindingKey]*Binding
	// hold has the delayed messages. It outlives an edit that turns delays off.
	hold *Queue

	in, out    atomic.Int64
	unroutable unroutable
	// taps is nil unless it has any.
	taps atomic.Pointer[[]*tap]
}

func (x *Exchange) String() string { return describe(exchangeKind, x.spec.Name, x.vhost) }
func (x *Exchange) delays() bool   { return x.hold != nil && x.spec.Type == routing.Delayed }
func (x *Exchange) hashes() bool   { return x.kind == routing.ConsistentHash }

// detains reports whether a message must pass through the exchange's own queue.
func (x *Exchange) detains(properties wire.Properties, deduplicated bool) bool {
	if x.hold != nil && x.kind == routing.Deduplicating {
		_, identified := properties.Headers().Get(queue.DeduplicationHeader)
		return identified && !deduplicated
	}
	return x.delays() && delayOf(properties) > 0
}

func (x *Exchange) declared() topology.Declared {
	return topology.Declared{Class: x.spec.Class(), Arguments: x.spec.Arguments, Level: int(x.level), Managed: x.ownership.keepsMessages()}
}

func (x *Exchange) effective() topology.Effective { return topology.Resolve(x.declared(), x.match) }

func (x *Exchange) size() int64 {
	size := exchangeSize + textSize(x.vhost.name, x.spec.Name) + tableSize(x.spec.Arguments)
	if x.spec.Class() != topology.PlainExchanges {
		size += queueSize
	}
	return size
}

// Router checks the spec's type and arguments, and returns how it routes and an empty router.
func Router[D routing.Destination](spec ExchangeSpec) (kind string, router routing.Router[D], err error) {
	if kind, router, err = newRouter[D](&spec); err != nil {
		return "", nil, err
	}
	return kind, router, argumentError("exchange '"+spec.Name+"'", topology.Check(spec.Class(), spec.Arguments))
}

func newRouter[D routing.Destination](spec *ExchangeSpec) (kind string, router routing.Router[D], err error) {
	if kind, err = routing.Kind(spec.Type, spec.Arguments); err != nil {
		return "", nil, err
	}
	router, err = routing.New[D](kind, spec.Arguments)
	return kind, router, err
}

var errDefaultExchange = wire.Errorf(wire.AccessRefused, "operation not permitted on the default exchange")

// DeclareExchange creates an exchange, checks an existing one or, with control.ManagedBy, edits it.
func (c *Change) DeclareExchange(v *VHost, spec ExchangeSpec) (created bool, err error) {
	manifest, err := c.takeManifest(&spec.Arguments)
	if err != nil {
		return false, err
	}
	x := v.exchanges[spec.Name]
	switch {
	case manifest.releases():
		if x != nil && x.ownership.managed() {
			x.release(c)
		}
		return false, nil
	case x != nil && !manifest.present:
		return false, x.checkRedeclare(&spec)
	case x != nil && x.matchesManifest(&spec, manifest):
		return false, nil
	}
	kind, _, err := Router[*endpoint](spec)
	switch {
	case err != nil:
		return false, err
	case spec.Name == "":
		return false, errDefaultExchange
	case reserved(spec.Name):
		return false, wire.Errorf(wire.AccessRefused, "exchange name '%s' contains reserved prefix 'amq.*'", spec.Name)
	case manifest.present && spec.AutoDelete:
		return false, refuse("managed %s cannot be auto-delete", describe(exchangeKind, spec.Name, v))
	}
	if err := cmp.Or(checkName("exchange name", spec.Name), c.checkArguments(describe(exchangeKind, spec.Name, v), spec.Class(), spec.Arguments)); err != nil {
		return false, err
	}
	if x != nil {
		return false, c.editExchange(x, spec, kind, manifest.owner)
	}
	x = &Exchange{vhost: v, id: c.newID(0), spec: spec, declaration: declaration{level: c.broker.log.Level()}}
	x.logged = spec.Durable || c.broker.KeepsSessions()
	err = c.addExchange(x, manifest.owner)
	return err == nil, err
}

// ImportExchange is DeclareExchange, except that a managed exchange is left as it is, and its owner is returned.
func (c *Change) ImportExchange(v *VHost, spec ExchangeSpec) (owner string, err error) {
	if x := v.exchanges[spec.Name]; x != nil && x.ownership.managed() {
		return x.ownership.ManagedBy, nil
	}
	_, err = c.DeclareExchange(v, spec)
	return "", err
}

// checkRedeclare says why a client's declare does not describe this exchange, if it does not.
func (x *Exchange) checkRedeclare(spec *ExchangeSpec) error {
	kind, _, err := newRouter[*endpoint](spec)
	switch {
	case err != nil:
		return err
	case spec.Name == "":
		return errDefaultExchange
	case !x.ownership.managed():
		return cmp.Or(
			same("type", x, spec.Type, x.spec.Type),
			same("durable", x, spec.Durable, x.spec.Durable),
			same("auto_delete", x, spec.AutoDelete, x.spec.AutoDelete),
			same("internal", x, spec.Internal, x.spec.Internal),
			sameArguments(x, spec.Arguments, x.declared()))
	// The manifest decides, as long as the client gets what it relies on.
	case kind != x.kind || spec.Type == routing.Delayed && !x.delays():
		return cmp.Or(same("type", x, spec.Type, x.spec.Type), same(routing.DelayedType, x, kind, x.kind))
	default:
		return same("durable", x, spec.Durable || x.spec.Durable, x.spec.Durable)
	}
}

// matchesManifest reports whether the exchange is already what a manifest asks for.
func (x *Exchange) matchesManifest(spec *ExchangeSpec, manifest manifest) bool {
	old := &x.spec
	return x.ownership.managed() && manifest.owner == x.ownership.ManagedBy && spec.Type == old.Type && spec.Durable == old.Durable &&
		spec.AutoDelete == old.AutoDelete && spec.Internal == old.Internal && bytes.Equal(spec.Arguments.Raw(), old.Arguments.Raw())
}

// addExchange puts a new or restored exchange in the topology.
func (c *Change) addExchange(x *Exchange, owner string) error {
	if err := c.admit(x, x.vhost.account, x.size(), x.spec.Durable); err != nil {
		return err
	}
	if err := c.configureExchange(x, x.spec, owner); err != nil {
		return err
	}
	insert(c, x.vhost.exchanges, x.spec.Name, x)
	return nil
}

func (c *Change) editExchange(x *Exchange, spec ExchangeSpec, kind, owner string) error {
	if err := cmp.Or(same("type", x, kind, x.kind), same("durable", x, spec.Durable, x.spec.Durable)); err != nil {
		return err
	}
	before := x.size()
	assign(c, &x.declaration, declaration{level: c.broker.log.Level(), match: x.match})
	err := c.configureExchange(x, spec, owner)
	c.charge(x.vhost.account, x.size()-before)
	return err
}

// configureExchange puts a spec in force, with the bindings kept.
func (c *Change) configureExchange(x *Exchange, spec ExchangeSpec, owner string) error {
	kind, router, err := newRouter[*endpoint](&spec)
	if err != nil {
		return err
	}
	for _, binding := range x.sortedBindings() {
		if err := router.Bind(binding.spec.Key, binding.spec.Arguments, binding.to); err != nil {
			return err
		}
	}
	x.kind, x.endpoint.exchange = kind, x
	assign(c, &x.spec, spec)
	assign(c, &x.router, router)
	c.saveExchange(x, owner)
	c.matchExchange(x)
	c.applyExchangeSettings(x)
	return nil
}

// applyExchangeSettings acts on what the exchange's arguments and policies say.
func (c *Change) applyExchangeSettings(x *Exchange) {
	effective := x.effective()
	assign(c, &x.alternate, effective.Text(topology.AlternateExchange))
	switch {
	case x.hold != nil:
		c.reconfigure(x.hold, queue.HoldingSettings(effective))
	case x.spec.Class() != topology.PlainExchanges || x.id != 0 && len(c.lanes[x.id]) > 0:
		hold := newQueue(x.vhost, x.id, QueueSpec{Name: x.spec.Name, Durable: x.spec.Durable})
		hold.role, hold.holder, hold.state = holding, x, queue.New(x.id, x.spec.Durable, queue.HoldingSettings(effective))
		assign(c, &x.hold, hold)
	}
}

func (c *Change) saveExchange(x *Exchange, owner string) {
	c.setOwner(&x.ownership, owner)
	if x.logged {
		c.save(idKey(exchangePrefix, x.id), storeExchange(x))
	}
	c.broker.changes.add(x.objectID())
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
	if err := c.guard(&x.ownership, "delete", x); err != nil {
		return err
	}
	if ifUnused && len(x.bindings) > 0 {
		return refuse("%s in use", x)
	}
	if !c.destroyHold(x, c.Operator) {
		return refuse("%s not empty: it holds delayed messages", x)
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
	x.forgetMisses()
	for _, binding := range x.bindings {
		c.removeBinding(binding)
	}
	c.removeInbound(&x.endpoint)
	c.setMatch(&x.match, topology.Match{}, control.Governed{Exchanges: 1})
	if x.id != 0 {
		c.dismiss(v.account, x.size())
	}
	if x.logged {
		c.erase(idKey(exchangePrefix, x.id))
	}
	c.broker.changes.add(x.objectID())
}
