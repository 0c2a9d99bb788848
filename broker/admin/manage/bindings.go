package manage

import (
	"iter"
	"slices"

	"github.com/warren-mq/warren/broker/core"
)

// Bindings is a walk of bindings, each of which is only lent.
type Bindings = iter.Seq[*core.BindingInfo]

// defaultBinding is the one that every queue has to the default exchange.
func defaultBinding(vhost, queue string) core.BindingInfo {
	return core.BindingInfo{VHost: vhost, BindingSpec: core.BindingSpec{Destination: queue, Key: queue}}
}

func (c *Caller) defaultBindings(vhost string) Bindings {
	return func(yield func(*core.BindingInfo) bool) {
		var binding core.BindingInfo
		for name := range c.broker.QueueNames(vhost) {
			binding = defaultBinding(vhost, *name)
			if !yield(&binding) {
				return
			}
		}
	}
}

// Bindings walks the bindings of one virtual host or, for "", of all, in order of source.
// They include those of the default exchange.
func (c *Caller) Bindings(vhost string) (Bindings, error) {
	vhosts, err := c.scope(vhost)
	if err != nil {
		return nil, err
	}
	var parts []Bindings
	for _, name := range vhosts {
		parts = append(parts, c.defaultBindings(name), c.broker.Bindings(name))
	}
	return concat(parts...), nil
}

// BindingsFrom walks the bindings that start at an exchange.
func (c *Caller) BindingsFrom(vhost, exchange string) (Bindings, error) {
	if _, err := c.Exchange(vhost, exchange); err != nil {
		return nil, err
	}
	if exchange == "" {
		return c.defaultBindings(vhost), nil
	}
	return c.broker.BindingsFrom(vhost, exchange), nil
}

// BindingsTo walks the bindings that end at a queue or an exchange.
func (c *Caller) BindingsTo(vhost, name string, isExchange bool) (_ Bindings, err error) {
	var implied []*core.BindingInfo
	if isExchange {
		_, err = c.Exchange(vhost, name)
	} else {
		_, err = c.Queue(vhost, name)
		implied = append(implied, new(defaultBinding(vhost, name)))
	}
	if err != nil {
		return nil, err
	}
	return concat(slices.Values(implied), c.broker.BindingsTo(vhost, name, isExchange)), nil
}

// AddBinding makes sure of a binding.
func (c *Caller) AddBinding(vhost string, spec core.BindingSpec) error {
	return c.inSession(vhost, func(s *core.Session) error { return s.Bind(spec) })
}

// RemoveBinding removes a binding.
func (c *Caller) RemoveBinding(vhost string, spec core.BindingSpec) error {
	return c.inSession(vhost, func(s *core.Session) error { return s.Unbind(spec) })
}
