package routing

import "github.com/warren-mq/warren/broker/wire"

// direct routes to the bindings whose key is the message's.
type direct[D Destination] map[string]*bag[D]

func (r direct[D]) Bind(key string, _ wire.Table, to D) error {
	addTo(r, key, to)
	return nil
}

func (r direct[D]) Unbind(key string, _ wire.Table, to D) { removeFrom(r, key, to) }

func (r direct[D]) Match(m *Message, _ *Scratch, out []D) []D {
	for _, key := range m.Keys {
		out = append(out, r[string(key)].all()...)
	}
	return out
}

// fanout routes to every binding.
type fanout[D Destination] struct{ bound bag[D] }

func (r *fanout[D]) Bind(_ string, _ wire.Table, to D) error {
	r.bound.add(to)
	return nil
}

func (r *fanout[D]) Unbind(_ string, _ wire.Table, to D) { r.bound.remove(to) }

func (r *fanout[D]) Match(_ *Message, _ *Scratch, out []D) []D {
	return append(out, r.bound.all()...)
}
