package core

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/routing"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/topology"
)

// BindingSpec is what queue.bind and exchange.bind ask for.
type BindingSpec = topology.Binding

func destinationKind(s *BindingSpec) string {
	if s.ToExchange {
		return exchangeKind
	}
	return queueKind
}

// endpoint is a queue or an exchange, as the destination of bindings.
type endpoint struct {
	queue    *Queue
	exchange *Exchange
	// inbound is in no order. Most have one binding, for which a map would be large.
	inbound []*Binding
}

func (e *endpoint) add(b *Binding) {
	b.place = len(e.inbound)
	e.inbound = append(e.inbound, b)
}

func (e *endpoint) remove(b *Binding) {
	last := len(e.inbound) - 1
	moved := e.inbound[last]
	e.inbound[b.place], moved.place = moved, b.place
	e.inbound = slices.Delete(e.inbound, last, last+1)
	if last < cap(e.inbound)/4 {
		e.inbound = slices.Clone(e.inbound)
	}
}

func (e *endpoint) String() string {
	if e.queue != nil {
		return routing.DestinationName(e.queue.name, false)
	}
	return routing.DestinationName(e.exchange.spec.Name, true)
}

func (e *endpoint) durable() bool {
	return e.queue != nil && e.queue.spec.Durable || e.exchange != nil && e.exchange.spec.Durable
}

// Binding is guarded as its virtual host's topology is.
type Binding struct {
	bindingKey
	id uint64
	// place is its index among the bindings to its destination.
	place int
	// account was charged for it.
	account   *budget.Account
	from      *Exchange
	spec      BindingSpec
	ownership ownership
}

// bindingKey tells one exchange's bindings apart.
type bindingKey struct {
	to             *endpoint
	key, arguments string
}

func (b *Binding) String() string {
	return fmt.Sprintf("the binding of %s '%s' to %s", destinationKind(&b.spec), b.spec.Destination, b.from)
}

func (b *Binding) durable() bool { return b.from.spec.Durable && b.to.durable() }

// logged reports whether both of its ends are in the log or built in, and so the binding is logged too.
func (b *Binding) logged() bool {
	known := func(x *Exchange) bool { return x != nil && (x.logged || x.id == 0) }
	return known(b.from) && (known(b.to.exchange) || b.to.queue != nil && b.to.queue.logged)
}

// size counts the arguments twice, since the router has a copy.
func (b *Binding) size() int64 {
	size := bindingSize + textSize(b.from.vhost.name, b.spec.Source, b.spec.Destination, b.key) + 2*tableSize(b.spec.Arguments)
	if b.from.kind == routing.Topic {
		size += topicWordSize * int64(strings.Count(b.key, "."))
	}
	return size
}

func (b *Binding) objectID() control.ObjectID {
	return control.ObjectID{Kind: control.KindBinding, VHost: b.from.vhost.name, Name: b.digest()}
}

func (b *Binding) digest() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q%q%q%q", b.spec.Source, b.to, b.key, b.arguments))
	return base64.RawURLEncoding.EncodeToString(sum[:16])
}

// sortedBindings returns the bindings in the order that they were made.
func (x *Exchange) sortedBindings() []*Binding {
	return slices.SortedFunc(maps.Values(x.bindings), oldestFirst)
}

// findBinding returns a binding if it exists, and otherwise one that could.
func (v *VHost) findBinding(spec BindingSpec) (binding *Binding, exists bool, err error) {
	if spec.Source == "" || spec.ToExchange && spec.Destination == "" {
		return nil, false, errDefaultExchange
	}
	from := v.exchanges[spec.Source]
	if from == nil {
		return nil, false, notFound(exchangeKind, spec.Source, v)
	}
	key := bindingKey{key: spec.Key, arguments: string(spec.Arguments.Raw())}
	if x := v.exchanges[spec.Destination]; spec.ToExchange && x != nil {
		key.to = &x.endpoint
	} else if q := v.queues[spec.Destination]; !spec.ToExchange && q != nil {
		key.to = &q.endpoint
	} else {
		return nil, false, notFound(destinationKind(&spec), spec.Destination, v)
	}
	if binding, exists = from.bindings[key]; !exists {
		binding = &Binding{bindingKey: key, from: from, spec: spec}
	}
	return binding, exists, nil
}

// Bind makes sure of a binding and, with control.ManagedBy, sets its owner.
func (c *Change) Bind(v *VHost, spec BindingSpec) error {
	manifest, err := c.takeManifest(&spec.Arguments)
	if err = cmp.Or(err, checkName("routing key", spec.Key)); err != nil {
		return err
	}
	binding, exists, err := v.findBinding(spec)
	switch {
	case manifest.releases():
		if exists && binding.ownership.managed() {
			binding.release(c)
		}
		return nil
	case err != nil:
		return err
	case exists:
		if manifest.present && manifest.owner != binding.ownership.ManagedBy {
			c.saveBinding(binding, manifest.owner)
		}
		return nil
	case binding.from.hashes() && !binding.to.isOwners():
		return refuse("a subscriber's %s cannot be bound to %s, since it would take messages from the owner's queues", binding.to.queue, binding.from)
	}
	binding.id = c.newID(0)
	return c.addBinding(binding, manifest.owner)
}

// addBinding puts a new or restored binding in the topology.
func (c *Change) addBinding(b *Binding, owner string) error {
	from, to, router := b.from, b.to, b.from.router
	if err := router.Bind(b.spec.Key, b.spec.Arguments, to); err != nil {
		return err
	}
	c.onUndo(func() { router.Unbind(b.spec.Key, b.spec.Arguments, to) })
	b.account = from.vhost.account
	if to.queue != nil {
		b.account = to.queue.payer()
	}
	if err := c.admit(b, b.account, b.size(), b.durable()); err != nil {
		return err
	}
	if from.bindings == nil {
		from.bindings = map[bindingKey]*Binding{}
	}
	insert(c, from.bindings, b.bindingKey, b)
	to.add(b)
	c.onUndo(func() { to.remove(b) })
	c.saveBinding(b, owner)
	return nil
}

func (c *Change) saveBinding(b *Binding, owner string) {
	v := b.from.vhost
	if owner == "" {
		c.forgetManaged(b)
	} else {
		id := b.objectID()
		insert(c, v.managedBindings, id.Name, b)
		c.broker.changes.add(id)
	}
	c.setOwner(&b.ownership, owner)
	if s := &b.spec; b.logged() && !c.restoring {
		c.save(idKey(bindingPrefix, b.id), &storedBinding{v.name, s.Source, s.Destination, s.ToExchange, s.Key, wire.RawTable(b.arguments), b.ownership})
	}
}

func (c *Change) forgetManaged(b *Binding) {
	if b.ownership.managed() {
		id := b.objectID()
		remove(c, b.from.vhost.managedBindings, id.Name)
		c.broker.changes.add(id)
	}
}

// Unbind removes a binding, if it is there.
func (c *Change) Unbind(v *VHost, spec BindingSpec) error {
	if _, err := c.takeManifest(&spec.Arguments); err != nil {
		return err
	}
	binding, exists, err := v.findBinding(spec)
	if err == errDefaultExchange { //nolint:errorlint // never wrapped
		return err
	}
	if !exists {
		return nil
	}
	if err := c.guard(&binding.ownership, "remove", binding); err != nil {
		return err
	}
	c.removeBinding(binding)
	return nil
}

func (c *Change) removeInbound(e *endpoint) {
	for len(e.inbound) > 0 {
		c.removeBinding(e.inbound[len(e.inbound)-1])
	}
}

func (c *Change) removeBinding(b *Binding) {
	from := b.from
	from.router.Unbind(b.spec.Key, b.spec.Arguments, b.to)
	delete(from.bindings, b.bindingKey)
	b.to.remove(b)
	c.forgetManaged(b)
	c.dismiss(b.account, b.size())
	if b.logged() {
		c.erase(idKey(bindingPrefix, b.id))
	}
	// A subscriber that leaves must not take the owner's exchange with it.
	if from.spec.AutoDelete && len(from.bindings) == 0 && b.to.isOwners() && c.destroyHold(from, false) {
		c.removeExchange(from)
	}
}
