package routing

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/warren-mq/warren/broker/wire"
)

// headers looks each of a message's headers up in an index, and so meets only
// the bindings that have something in common with it. A binding that needs any
// of its conditions is filed under each. One that needs all is filed under the
// least crowded, and has the others checked when that one is met.
type headers[D Destination] struct {
	always   bag[D] // "all" of nothing
	names    map[string]*headerName[D]
	byID     slots[*headerName[D]]
	bindings map[headerBindingKey[D]]*headerBinding[D]
}

// headerName is a header that some binding mentions.
type headerName[D Destination] struct {
	name  string
	id    int32
	uses  int
	filed map[string]*bag[*headerBinding[D]] // by indexKey
}

type headerBindingKey[D Destination] struct {
	key, args string
	to        D
}

type headerBinding[D Destination] struct {
	to     D
	copies int // bindings that differ only in the widths of their numbers
	always bool
	filed  []condition[D]
	check  []condition[D]
}

type condition[D Destination] struct {
	header *headerName[D]
	value  wire.Value // void asks only that the header be there
}

func newHeaders[D Destination]() *headers[D] {
	return &headers[D]{names: map[string]*headerName[D]{}, bindings: map[headerBindingKey[D]]*headerBinding[D]{}}
}

// present is the index key of void.
const present = string(wire.KindVoid)

// appendIndexKey appends bytes that two values share exactly when they are Equal.
func appendIndexKey(dst []byte, v wire.Value) []byte {
	if n, ok := v.Int(); ok {
		return appendTagged(dst, wire.KindInt64, uint64(n))
	}
	if f, ok := v.Float(); ok {
		return appendTagged(dst, wire.KindFloat64, math.Float64bits(f+0)) // -0 + 0 is 0
	}
	if b, ok := v.Bool(); ok {
		return strconv.AppendBool(append(dst, byte(wire.KindBool)), b)
	}
	if v.IsText() {
		v.Kind = wire.KindString
	}
	return append(append(dst, byte(v.Kind)), v.Data...)
}

func appendTagged(dst []byte, kind wire.Kind, n uint64) []byte {
	return binary.BigEndian.AppendUint64(append(dst, byte(kind)), n)
}

func (c condition[D]) indexKey() string { return string(appendIndexKey(nil, c.value)) }
func (c condition[D]) crowd() int       { return len(c.header.filed[c.indexKey()].all()) }

// HeaderConditions returns the arguments of a headers binding that are conditions, and whether all must hold.
func HeaderConditions(args wire.Table) (conditions wire.Table, all bool, err error) {
	mode, ok := args.Get("x-match")
	if !ok {
		mode = wire.String("all")
	}
	if mode.Kind != wire.KindString {
		return nil, false, wire.Errorf(wire.PreconditionFailed, "Invalid x-match field type %s (value %s); expected longstr", mode.Kind, mode)
	}
	quantifier, withX := strings.CutSuffix(mode.String(), "-with-x")
	if quantifier != "all" && quantifier != "any" {
		return nil, false, wire.Errorf(wire.PreconditionFailed,
			"Invalid x-match field value <<%q>>; expected all, any, all-with-x, or any-with-x", mode.String())
	}
	return slices.DeleteFunc(args.Sorted(), func(f wire.Field) bool {
		return f.Name == "x-match" || !withX && strings.HasPrefix(f.Name, "x-")
	}), quantifier == "all", nil
}

// bindingKey is the same for arguments in another order or of other widths,
// since the caller may unbind with any that it holds to be equal.
func bindingKey[D Destination](key string, args wire.Table, to D) headerBindingKey[D] {
	canonical := args.Sorted()
	for i, field := range canonical {
		canonical[i].Value = wire.Value{Kind: wire.KindBytes, Data: appendIndexKey(nil, field.Value)}
	}
	return headerBindingKey[D]{key, string(canonical.Raw()), to}
}

func (r *headers[D]) Bind(key string, args wire.Table, to D) error {
	fields, all, err := HeaderConditions(args)
	if err != nil {
		return err
	}
	id := bindingKey(key, args, to)
	if b := r.bindings[id]; b != nil {
		b.copies++
		return nil
	}
	b := &headerBinding[D]{to: to, copies: 1, always: all && len(fields) == 0}
	r.bindings[id] = b
	for _, field := range fields {
		b.filed = append(b.filed, condition[D]{r.use(field.Name), wire.Value{Kind: field.Value.Kind, Data: bytes.Clone(field.Value.Data)}})
	}
	if b.always {
		r.always.add(to)
	} else if all {
		slices.SortStableFunc(b.filed, func(x, y condition[D]) int { return x.crowd() - y.crowd() })
		b.filed, b.check = b.filed[:1], b.filed[1:]
	}
	for _, c := range b.filed {
		addTo(c.header.filed, c.indexKey(), b)
	}
	return nil
}

func (r *headers[D]) Unbind(key string, args wire.Table, to D) {
	id := bindingKey(key, args, to)
	b := r.bindings[id]
	b.copies--
	if b.copies > 0 {
		return
	}
	delete(r.bindings, id)
	if b.always {
		r.always.remove(to)
	}
	for _, c := range b.filed {
		removeFrom(c.header.filed, c.indexKey(), b)
	}
	for _, c := range slices.Concat(b.filed, b.check) {
		c.header.uses--
		if c.header.uses == 0 {
			delete(r.names, c.header.name)
			r.byID.release(c.header.id)
		}
	}
}

func (r *headers[D]) use(name string) *headerName[D] {
	h := r.names[name]
	if h == nil {
		h = &headerName[D]{name: name, filed: map[string]*bag[*headerBinding[D]]{}}
		h.id, r.names[name] = r.byID.take(h), h
	}
	h.uses++
	return h
}

func (r *headers[D]) Match(m *Message, s *Scratch, out []D) []D {
	s.seen.reset(len(r.byID.values))
	s.names = s.names[:0]
	if len(s.values) < len(r.byID.values) {
		s.values = make([]wire.Value, 2*len(r.byID.values))
	}
	for name, value := range m.Properties.Headers().All() {
		if h := r.names[string(name)]; h != nil && s.seen.add(h.id) {
			s.names, s.values[h.id] = append(s.names, h.id), value
		}
	}
	for _, id := range s.names {
		filed := r.byID.values[id].filed
		if len(filed) == 0 {
			continue
		}
		out = appendSatisfied(out, filed[present], s)
		if s.values[id].Kind != wire.KindVoid {
			s.key = appendIndexKey(s.key[:0], s.values[id])
			out = appendSatisfied(out, filed[string(s.key)], s)
		}
	}
	for _, id := range s.names {
		s.values[id] = wire.Value{} // or the message's buffer would be kept alive
	}
	return append(out, r.always.all()...)
}

func appendSatisfied[D Destination](out []D, candidates *bag[*headerBinding[D]], s *Scratch) []D {
	for _, b := range candidates.all() {
		if b.satisfied(s) {
			out = append(out, b.to)
		}
	}
	return out
}

func (b *headerBinding[D]) satisfied(s *Scratch) bool {
	for _, c := range b.check {
		if !s.seen.has(c.header.id) || c.value.Kind != wire.KindVoid && !c.value.Equal(s.values[c.header.id]) {
			return false
		}
	}
	return true
}
