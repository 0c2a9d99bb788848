package core

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/routing"
	"github.com/warren-mq/warren/broker/wire"
)

// BindingSpec is what queue.bind and exchange.bind ask for.
type BindingSpec struct {
	Source, Destination string
	ToExchange          bool
	Key                 string
	Arguments           wire.Table
}

func (s *BindingSpec) destinationKind() string {
	if s.ToExchange {
		return exchangeKind
	}
	return queueKind
}

// endpoint is a queue or an exchange, as the destination of bindings.
type endpoint struct {
	queue    *Queue
	exchange *Exchange
	inbound  map[*Binding]struct{}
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

// Binding is guarded by Broker.mu.
type Binding struct {
	bindingKey
	id   uint64
	from *Exchange
	spec BindingSpec
	mark mark
}

// bindingKey tells one exchange's bindings apart.
type bindingKey struct {
	to             *endpoint
	key, arguments string
}

func (b *Binding) String() string {
	return fmt.Sprintf("the binding of %s '%s' to %s", b.spec.destinationKind(), b.spec.Destination, b.from)
}

func (b *Binding) durable() bool { return b.from.spec.Durable && b.to.durable() }

func (b *Binding) digest() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q%q%q%q", b.spec.Source, b.to, b.key, b.arguments))
	return base64.RawURLEncoding.EncodeToString(sum[:16])
}

// sortedBindings returns the bindings in the order that they were made.
func (x *Exchange) sortedBindings() []*Binding {
	return slices.SortedFunc(maps.Values(x.bindings), func(a, b *Binding) int { return cmp.Compare(a.id, b.id) })
}

// find returns a binding if it exists, and otherwise one that could.
func (v *VHost) find(spec BindingSpec) (binding *Binding, exists bool, err error) {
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
		return nil, false, notFound(spec.destinationKind(), spec.Destination, v)
	}
	if binding, exists = from.bindings[key]; !exists {
		binding = &Binding{bindingKey: key, from: from, spec: spec}
	}
	return binding, exists, nil
}

// Bind makes sure of a binding and, with control.ManagedBy, marks it.
func (c *Change) Bind(v *VHost, spec BindingSpec) error {
	claim, err := c.takeClaim(&spec.Arguments)
	if err = cmp.Or(err, checkName("routing key", spec.Key)); err != nil {
		return err
	}
	if !claim.releases() {
		return c.bind(v, spec, claim.owner, 0)
	}
	if binding, exists, _ := v.find(spec); exists && binding.mark.managed() {
		c.markBinding(binding, "")
	}
	return nil
}

func (c *Change) bind(v *VHost, spec BindingSpec, owner string, id uint64) error {
	binding, exists, err := v.find(spec)
	if err != nil {
		return err
	}
	if !exists {
		from, to := binding.from, binding.to
		if err := c.admit(binding, binding.durable()); err != nil {
			return err
		}
		router := from.router
		if err := router.Bind(spec.Key, spec.Arguments, to); err != nil {
			return err
		}
		c.onUndo(func() { router.Unbind(spec.Key, spec.Arguments, to) })
		if from.bindings == nil {
			from.bindings = map[bindingKey]*Binding{}
		}
		if to.inbound == nil {
			to.inbound = map[*Binding]struct{}{}
		}
		binding.id = c.newID(id)
		insert(c, from.bindings, binding.bindingKey, binding)
		insert(c, to.inbound, binding, struct{}{})
	}
	if !exists || owner != "" && owner != binding.mark.ManagedBy {
		c.markBinding(binding, owner)
	}
	return nil
}

func (c *Change) markBinding(b *Binding, owner string) {
	v := b.from.vhost
	if owner == "" {
		c.forgetManaged(b)
	} else if !b.mark.managed() {
		insert(c, v.managedBindings, b.digest(), b)
	}
	if c.setMark(&b.mark, owner); b.durable() {
		s := &b.spec
		c.define(idKey(bindingPrefix, b.id), &storedBinding{v.name, s.Source, s.Destination, s.ToExchange, s.Key, wire.RawTable(b.arguments), b.mark})
	}
}

func (c *Change) forgetManaged(b *Binding) {
	if v := b.from.vhost; b.mark.managed() {
		digest := b.digest()
		delete(v.managedBindings, digest)
		c.broker.history.bury(control.ObjectID{Kind: control.KindBinding, VHost: v.name, Name: digest})
	}
}

// Unbind removes a binding, if it is there.
func (c *Change) Unbind(v *VHost, spec BindingSpec) error {
	if _, err := c.takeClaim(&spec.Arguments); err != nil {
		return err
	}
	binding, exists, err := v.find(spec)
	if err == errDefaultExchange { //nolint:errorlint // never wrapped
		return err
	}
	if !exists {
		return nil
	}
	if err := c.guard(&binding.mark, "remove", binding); err != nil {
		return err
	}
	c.removeBinding(binding)
	return nil
}

func (c *Change) removeInbound(e *endpoint) {
	for binding := range e.inbound {
		c.removeBinding(binding)
	}
}

func (c *Change) removeBinding(b *Binding) {
	from := b.from
	from.router.Unbind(b.spec.Key, b.spec.Arguments, b.to)
	delete(from.bindings, b.bindingKey)
	delete(b.to.inbound, b)
	c.forgetManaged(b)
	if c.broker.objects--; b.durable() {
		c.undefine(idKey(bindingPrefix, b.id))
	}
	if from.spec.AutoDelete && len(from.bindings) == 0 && c.destroyHold(from, false) {
		c.removeExchange(from)
	}
}
