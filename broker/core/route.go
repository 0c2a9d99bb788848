package core

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/routing"
	"github.com/warren-mq/warren/broker/wire"
)

// router follows bindings from an exchange to queues. It is reusable memory, and
// needs the virtual host's topology held for reading.
type router struct {
	message routing.Message
	scratch routing.Scratch
	matches []*endpoint
	visits  []*Exchange
	visited map[*Exchange]struct{}
	// subscriber is the tenant whose dead letter this is, if it comes from a subscriber's queue.
	subscriber *tenant
	// taps are those of the exchanges that the message has reached.
	taps []*tap
	// observer is nil except in a trace.
	observer *tracer
}

// addKeys lists a message's routing key and those of its CC and BCC headers.
func (r *router) addKeys(m *message.Message) {
	r.message.Keys = append(r.message.Keys[:0], m.Address().RoutingKey())
	r.message.Properties, r.subscriber, r.taps = m.Properties(), nil, r.taps[:0]
	if !r.message.Properties.Has(wire.Headers) {
		return
	}
	cc, _ := r.message.Properties.Headers().Get("CC")
	for _, keys := range [...]wire.Value{cc, m.BCC()} {
		for key := range keys.Items() {
			if key.Kind == wire.KindString {
				r.message.Keys = append(r.message.Keys, key.Data)
			}
		}
	}
	// Each repeat of a key would list all its queues again.
	others := r.message.Keys[1:]
	slices.SortFunc(others, bytes.Compare)
	r.message.Keys = r.message.Keys[:1+len(slices.CompactFunc(others, bytes.Equal))]
}

// route appends the queues that the message reaches from x, each once.
// A message is deduplicated by one exchange at most, so that a cycle of them ends.
func (r *router) route(x *Exchange, deduplicated bool, out []*Queue) []*Queue {
	start := len(out)
	r.visits = append(r.visits[:0], x)
	for i := 0; i < len(r.visits); i++ { //nolint:intrange // the list grows on the way
		x := r.visits[i]
		if taps := x.taps.Load(); taps != nil {
			r.noteTaps(*taps)
		}
		if x.detains(r.message.Properties, deduplicated) {
			out = append(out, x.hold)
			continue
		}
		r.matches = x.destinations(r, r.matches[:0])
		for _, to := range r.matches {
			if to.queue != nil {
				out = append(out, to.queue)
			} else {
				r.visit(to.exchange)
			}
		}
		// A subscriber only listens, so its bindings must not keep a message from the alternate exchange.
		diverted := x.alternate != nil && !slices.ContainsFunc(r.matches, (*endpoint).isOwners)
		if diverted && x.vhost.exchanges[*x.alternate] != nil {
			r.visit(x.vhost.exchanges[*x.alternate])
		}
		if r.observer != nil {
			r.observer.observe(x, diverted)
		}
	}
	if len(r.visits) > 1 {
		clear(r.visited)
	}
	if found := out[start:]; len(found) > 1 {
		out = out[:start+len(distinct(found))]
	}
	return out
}

func byID(a, b *Queue) int { return cmp.Compare(a.id, b.id) }

// distinct sorts queues by id, which is the order that they are locked in, and drops the repeats.
func distinct(queues []*Queue) []*Queue {
	slices.SortFunc(queues, byID)
	return slices.Compact(queues)
}

func (r *router) visit(x *Exchange) {
	if _, seen := r.visited[x]; seen || x == r.visits[0] {
		return
	}
	if r.visited == nil {
		r.visited = map[*Exchange]struct{}{}
	}
	r.visited[x] = struct{}{}
	r.visits = append(r.visits, x)
}

func (x *Exchange) destinations(r *router, out []*endpoint) []*endpoint {
	if x.spec.Name != "" {
		return x.router.Match(&r.message, &r.scratch, out)
	}
	for _, key := range r.message.Keys {
		if q := x.vhost.queues[string(key)]; q != nil && q.subscriber == r.subscriber {
			out = append(out, &q.endpoint)
		}
	}
	return out
}

const delayHeader = "x-delay"

// delayOf reads x-delay, in milliseconds. It is not positive if there is to be no delay.
func delayOf(properties wire.Properties) int64 {
	value, _ := properties.Headers().Get(delayHeader)
	delay, ok := value.Float()
	if n, whole := value.Int(); whole {
		delay = float64(n)
	} else if !ok && value.IsText() {
		delay, _ = strconv.ParseFloat(string(value.Data), 64)
	}
	if math.IsNaN(delay) {
		return 0
	}
	return int64(min(max(delay, 0), message.MaxTTL))
}
