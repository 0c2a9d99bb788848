package manage

import (
	"cmp"
	"slices"

	"github.com/warren-mq/warren/broker/core"
)

// defaultBinding is the one that every queue has to the default exchange.
func defaultBinding(vhost, queue string) core.BindingInfo {
	return core.BindingInfo{VHost: vhost, BindingSpec: core.BindingSpec{Destination: queue, Key: queue}}
}

func (c *Caller) defaultBindings(vhosts ...string) (bindings []core.BindingInfo) {
	for q := range c.broker.Queues(vhosts...) {
		bindings = append(bindings, defaultBinding(q.VHost, q.Name))
	}
	slices.SortFunc(bindings, func(a, b core.BindingInfo) int { return cmp.Compare(a.Destination, b.Destination) })
	return bindings
}

// Bindings returns the bindings of one virtual host or, for "", of all, with those of the default exchange.
func (c *Caller) Bindings(vhost string) ([]core.BindingInfo, error) {
	vhosts, err := c.scope(vhost)
	if err != nil {
		return nil, err
	}
	bindings := c.defaultBindings(vhosts...)
	for _, name := range vhosts {
		bindings = append(bindings, c.broker.Bindings(name)...)
	}
	return bindings, nil
}

// BindingsFrom returns the bindings that start at an exchange.
func (c *Caller) BindingsFrom(vhost, exchange string) ([]core.BindingInfo, error) {
	if _, err := c.Exchange(vhost, exchange); err != nil {
		return nil, err
	}
	if exchange == "" {
		return c.defaultBindings(vhost), nil
	}
	return c.broker.BindingsFrom(vhost, exchange), nil
}

// BindingsTo returns the bindings that end at a queue or an exchange.
func (c *Caller) BindingsTo(vhost, name string, isExchange bool) (bindings []core.BindingInfo, err error) {
	if isExchange {
		_, err = c.Exchange(vhost, name)
	} else {
		_, err = c.Queue(vhost, name)
		bindings = append(bindings, defaultBinding(vhost, name))
	}
	if err != nil {
		return nil, err
	}
	return append(bindings, c.broker.BindingsTo(vhost, name, isExchange)...), nil
}

// AddBinding makes sure of a binding.
func (c *Caller) AddBinding(vhost string, spec core.BindingSpec) error {
	return c.within(vhost, func(s *core.Session) error { return s.Bind(spec) })
}

// RemoveBinding removes a binding.
func (c *Caller) RemoveBinding(vhost string, spec core.BindingSpec) error {
	return c.within(vhost, func(s *core.Session) error { return s.Unbind(spec) })
}
