package routing

import (
	"errors"
	"math"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/warren-mq/warren/broker/wire"
)

// MaxWeight is the highest binding key of a consistent-hash exchange.
const MaxWeight = 10000

// consistentHash is weighted rendezvous hashing: every destination draws a
// number from its name and the message's key, and the best draw wins. Placement
// thus depends on what is bound and not on the order of binding, and a new
// destination takes its share from the others without moving any key between them.
//
// Placement must outlast upgrades, so the hashes here can never change.
type consistentHash[D Destination] struct {
	subject func(*Message, *Scratch) []byte
	members map[D]*member
	groups  []*weightGroup[D]
}

// member is a bound destination. If it is bound with several weights the highest counts.
type member struct {
	weights []int
	index   int // in the group of that weight
}

// weightGroup holds destinations of one weight, whose draws compare without a logarithm.
type weightGroup[D Destination] struct {
	weight int
	seeds  []uint64
	to     []D
}

var hashProperties = map[string]wire.Property{
	"correlation_id": wire.CorrelationID,
	"message_id":     wire.MessageID,
	"timestamp":      wire.MessageTimestamp,
}

func newConsistentHash[D Destination](args wire.Table) (Router[D], error) {
	r := &consistentHash[D]{members: map[D]*member{}}
	header, byHeader := args.Get("hash-header")
	property, byProperty := args.Get("hash-property")
	switch {
	case byHeader && byProperty:
		return nil, wire.Errorf(wire.PreconditionFailed, "hash-header and hash-property are mutually exclusive")
	case byHeader:
		name := header.String()
		r.subject = func(m *Message, s *Scratch) []byte {
			value, _ := m.Properties.Headers().Get(name)
			s.key = appendIndexKey(s.key[:0], value)
			return s.key
		}
	case byProperty:
		which, ok := hashProperties[property.String()]
		if !ok {
			return nil, wire.Errorf(wire.PreconditionFailed, "Unsupported property: %s", property)
		}
		r.subject = func(m *Message, _ *Scratch) []byte { return m.Properties.Get(which) }
	default:
		r.subject = func(m *Message, _ *Scratch) []byte { return m.Keys[0] }
	}
	return r, nil
}

func parseWeight(key string) (int, error) {
	weight, err := strconv.Atoi(key)
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		return 0, wire.Errorf(wire.PreconditionFailed, "The binding key must be an integer: <<%q>>", key)
	case weight < 1:
		return 0, wire.Errorf(wire.PreconditionFailed, "The binding key must be greater than 0")
	case weight > MaxWeight:
		return 0, wire.Errorf(wire.PreconditionFailed, "The binding key must not be greater than %d", MaxWeight)
	}
	return weight, nil
}

func (r *consistentHash[D]) Bind(key string, _ wire.Table, to D) error {
	weight, err := parseWeight(key)
	if err != nil {
		return err
	}
	r.join(to, append(r.leave(to), weight))
	return nil
}

func (r *consistentHash[D]) Unbind(key string, _ wire.Table, to D) {
	weight, _ := parseWeight(key)
	weights := r.leave(to)
	i := slices.Index(weights, weight)
	weights = slices.Delete(weights, i, i+1)
	if len(weights) > 0 {
		r.join(to, weights)
	}
}

func (r *consistentHash[D]) findGroup(weights []int) (int, bool) {
	return slices.BinarySearchFunc(r.groups, slices.Max(weights), func(g *weightGroup[D], weight int) int { return g.weight - weight })
}

func (r *consistentHash[D]) join(to D, weights []int) {
	i, found := r.findGroup(weights)
	if !found {
		r.groups = slices.Insert(r.groups, i, &weightGroup[D]{weight: slices.Max(weights)})
	}
	g := r.groups[i]
	r.members[to] = &member{weights, len(g.to)}
	g.seeds, g.to = append(g.seeds, xxhash.Sum64String(to.String())), append(g.to, to)
}

// leave takes a destination out, if it is in, and returns the weights it was bound with.
func (r *consistentHash[D]) leave(to D) []int {
	m := r.members[to]
	if m == nil {
		return nil
	}
	i, _ := r.findGroup(m.weights)
	g := r.groups[i]
	last := len(g.to) - 1
	g.seeds[m.index], g.to[m.index] = g.seeds[last], g.to[last]
	r.members[g.to[last]].index = m.index
	g.seeds, g.to = g.seeds[:last], slices.Delete(g.to, last, last+1)
	if last == 0 {
		r.groups = slices.Delete(r.groups, i, i+1)
	}
	delete(r.members, to)
	return m.weights
}

func (r *consistentHash[D]) Match(m *Message, s *Scratch, out []D) []D {
	if len(r.groups) == 0 {
		return out
	}
	key := xxhash.Sum64(r.subject(m, s))
	var winner D
	best := math.Inf(-1)
	for _, g := range r.groups {
		i, draw := bestDraw(g.seeds, key)
		if len(r.groups) == 1 {
			return append(out, g.to[i])
		}
		// The log of a uniform draw, over the weight, wins in proportion to the weight.
		if score := math.Log((float64(draw)+1)/(1<<64)) / float64(g.weight); score > best {
			winner, best = g.to[i], score
		}
	}
	return append(out, winner)
}

func bestDraw(seeds []uint64, key uint64) (index int, best uint64) {
	for i, seed := range seeds {
		// SplitMix64's finalizer, a bijection: different seeds never tie.
		draw := seed ^ key
		draw = (draw ^ draw>>30) * 0xbf58476d1ce4e5b9
		draw = (draw ^ draw>>27) * 0x94d049bb133111eb
		if draw ^= draw >> 31; draw > best {
			index, best = i, draw
		}
	}
	return index, best
}

// DestinationName is the String that the broker's queues and exchanges go by.
func DestinationName(name string, isExchange bool) string {
	if isExchange {
		return "exchange " + name
	}
	return "queue " + name
}
