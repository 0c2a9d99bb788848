package core

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
)

// parameterPrefix came with feature level 2. A parameter is stored under it by name.
const parameterPrefix = "parameter/"

// Parameter is one of RabbitMQ's global parameters: a value that tools keep on a broker. None changes how messages flow.
type Parameter struct {
	Name  string          `json:"name"`
	Value json.RawMessage `json:"value"`
}

func (p *Parameter) String() string { return "global parameter '" + p.Name + "'" }

func (p *Parameter) size() int64 { return 128 + textSize(p.Name, string(p.Value)) }

// Parameter returns a parameter's value, or nil.
func (b *Broker) Parameter(name string) json.RawMessage {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.parameters[name].Value
}

// Parameters returns the parameters, in order of name.
func (b *Broker) Parameters() []Parameter {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return slices.SortedFunc(maps.Values(b.parameters), func(a, b Parameter) int { return cmp.Compare(a.Name, b.Name) })
}

// PutParameter stores a parameter, and returns the value that it had, or nil.
func (c *Change) PutParameter(p Parameter) (old json.RawMessage, err error) {
	if p.Value, err = json.Marshal(p.Value); err != nil || p.Name == "" {
		return nil, refuse("a global parameter needs a name, and a value in JSON")
	}
	old = c.broker.parameters[p.Name].Value
	if bytes.Equal(old, p.Value) {
		return old, nil
	}
	c.DeleteParameter(p.Name)
	c.save(parameterPrefix+p.Name, &p)
	return old, cmp.Or(checkName("parameter name", p.Name), c.requireLevel("a global parameter"), p.restore(c, 0))
}

func (p *Parameter) restore(c *Change, _ uint64) error {
	insert(c, c.broker.parameters, p.Name, *p)
	return c.admit(p, c.broker.account, p.size(), true)
}

// DeleteParameter deletes a parameter, if it is there.
func (c *Change) DeleteParameter(name string) {
	if p, found := c.broker.parameters[name]; found {
		remove(c, c.broker.parameters, name)
		c.dismiss(c.broker.account, p.size())
		c.erase(parameterPrefix + name)
	}
}
