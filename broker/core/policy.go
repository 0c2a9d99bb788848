package core

import "bytes"

func (p Policy) equal(other Policy) bool {
	return p.Name == other.Name && bytes.Equal(p.Arguments.Raw(), other.Arguments.Raw())
}

// ImportQueue declares a queue and, if it was there already, gives it the spec's
// policy with its messages kept. A managed queue is left as it is, and its owner is returned.
func (c *Change) ImportQueue(v *VHost, spec QueueSpec) (owner string, err error) {
	q := v.queues[spec.Name]
	if q != nil && q.mark.managed() {
		return q.mark.ManagedBy, nil
	}
	if _, err := c.DeclareQueue(v, spec); err != nil || q == nil || len(spec.Policy.Arguments) == 0 || spec.Policy.equal(q.spec.Policy) {
		return "", err
	}
	next := q.spec
	next.Policy = spec.Policy
	settings, err := next.settings(v)
	if err != nil {
		return "", err
	}
	assign(c, &q.spec, next)
	c.reconfigure(q, settings)
	c.markQueue(q, "")
	return "", nil
}

// ImportExchange is ImportQueue for an exchange.
func (c *Change) ImportExchange(v *VHost, spec ExchangeSpec) (owner string, err error) {
	x := v.exchanges[spec.Name]
	if x != nil && x.mark.managed() {
		return x.mark.ManagedBy, nil
	}
	if _, err := c.DeclareExchange(v, spec); err != nil || x == nil || len(spec.Policy.Arguments) == 0 || spec.Policy.equal(x.spec.Policy) {
		return "", err
	}
	next := x.spec
	next.Policy = spec.Policy
	return "", c.configureExchange(x, next, "")
}
