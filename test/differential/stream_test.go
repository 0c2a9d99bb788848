//go:build rabbitmq

package differential

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/warren-mq/warren/broker/wire"
)

// streamScript draws calls on one stream. RabbitMQ's count of a stream is some seconds old, so the script keeps its own.
type streamScript struct {
	*script
	name  string
	count int64
}

func (s *streamScript) declare() *wire.QueueDeclare {
	arguments := s.fields(4,
		either("x-max-age", str("7D"), str("1Y"), str("7d"), str("1")),
		either("x-max-length-bytes", number(1<<30), number(-1)),
		either("x-stream-max-segment-size-bytes", number(1<<20), number(3_000_000_001)))
	if s.oneIn(4) {
		arguments = wire.Table{pick(s.script, wire.Field{Name: "x-message-ttl", Value: number(5)}, wire.Field{Name: "x-max-priority", Value: number(5)},
			wire.Field{Name: "x-delivery-limit", Value: number(5)}, wire.Field{Name: "x-queue-mode", Value: str("lazy")})}
	}
	// With several faults, the two would name different ones first.
	arguments = arguments[:min(len(arguments), 1)]
	m := &wire.QueueDeclare{Queue: fmt.Sprint(s.name, "-", s.Uint32()), Durable: true, Arguments: arguments.With("x-queue-type", str("stream"))}
	if len(arguments) == 0 {
		m.Durable, m.AutoDelete = pick(s.script, true, false), s.oneIn(2)
	}
	return m
}

func (s *streamScript) append() step {
	properties := wire.NoProperties.With(wire.DeliveryMode, []byte{wire.Persistent}).With(wire.MessageID, fmt.Append(nil, "id-", s.count))
	if fields := s.fields(2, either("h", number(1), str("1"), wire.Bool(true)), either("x-stream-filter-value", str("a"))); len(fields) > 0 {
		properties = properties.With(wire.Headers, fields.Raw())
	}
	address, body := pick(s.script, wire.NewAddress("", s.name), wire.NewAddress("amq.topic", s.name+".a")), fmt.Append(nil, "m", s.count)
	s.count++
	return step{0, fmt.Sprintf("publish %s", body), func(c *client, _ func()) {
		c.conn.Publish(1, wire.Publish{Address: address}, properties, body)
		c.listen()
	}}
}

// read takes what a consumer gets with its prefetch, settles one of those in some way, and takes what that lets through.
func (s *streamScript) read() step {
	offset, prefetch := s.Int64N(s.count+2), int64(1+s.IntN(4))
	from := number(offset)
	switch s.IntN(5) {
	case 0:
		offset, from = 0, pick(s.script, str("first"), str("1D"), wire.Timestamp(1))
	case 1:
		offset, from = s.count, str("next")
	}
	left := max(s.count-offset, 0)
	settlement := wire.Settlement{Method: pick(s.script, wire.IDBasicAck, wire.IDBasicNack, wire.IDBasicReject), Tag: 1, Requeue: s.oneIn(2)}
	m := &wire.BasicConsume{Queue: s.name, ConsumerTag: "c", Arguments: wire.Table{{Name: "x-stream-offset", Value: from}}}
	return together(step{1, fmt.Sprintf("read from %s with prefetch %d, and %+v", from, prefetch, settlement), func(c *client, _ func()) {
		if !c.call(&wire.BasicQos{PrefetchCount: uint16(prefetch)}) || !c.call(m) {
			return
		}
		for range min(left, prefetch) {
			c.note(c.conn.ExpectID(wire.IDBasicDeliver))
		}
		if left > 0 {
			c.conn.Settle(1, settlement)
		}
		if left > prefetch {
			c.note(c.conn.ExpectID(wire.IDBasicDeliver))
		}
	}}, reconnectQuietly(1))
}

// reconnectQuietly does not look at what is still on its way: RabbitMQ sends a batch whole, even past the prefetch.
func reconnectQuietly(who int) step {
	return step{who, "reconnect", func(c *client, _ func()) {
		_ = c.conn.Close()
		c.connect()
	}}
}

func (s *streamScript) refused() step {
	consume := &wire.BasicConsume{Queue: s.name, ConsumerTag: "c"}
	prefetch := uint16(1)
	switch s.IntN(5) {
	case 0:
		return call(2, pick[wire.Method](s.script, &wire.BasicGet{Queue: s.name}, &wire.QueuePurge{Queue: s.name}))
	case 1:
		consume.NoAck = true
	case 2:
		prefetch = 0
	case 3:
		consume.Arguments = wire.Table{{Name: "x-priority", Value: number(1)}}
	default:
		consume.Arguments = wire.Table{{Name: "x-stream-offset", Value: pick(s.script, str("10x"), str("10"))}}
	}
	return together(call(2, &wire.BasicQos{PrefetchCount: prefetch}), call(2, consume))
}

// withoutErlang cuts the two refusals that end in RabbitMQ's own terms.
func withoutErlang(lines []string) []string {
	for i, line := range lines {
		for _, start := range []string{"invalid arg 'x-stream-offset'", "basic.get not supported by stream queues"} {
			if before, _, found := strings.Cut(line, start); found {
				lines[i] = before + start
			}
		}
	}
	return lines
}

func compareStreams(t *testing.T, reference, subject string) {
	tally := 0
	for seed := *firstSeed; seed < *firstSeed+max(*seeds/8, 1); seed++ {
		r := &run{t: t, rabbit: newSide(t, reference, false), warren: newSide(t, subject, false)}
		s := &streamScript{script: &script{Rand: rand.New(rand.NewPCG(seed, 1))}, name: fmt.Sprint("stream", seed)}
		all := []step{
			call(0, &wire.QueueDeclare{Queue: s.name, Durable: true, Arguments: wire.Table{{Name: "x-queue-type", Value: str("stream")}}}),
			call(0, &wire.QueueBind{Queue: s.name, Exchange: "amq.topic", RoutingKey: s.name + ".*"}),
		}
		for range *steps / 5 {
			all = append(all, pick(s.script, s.append, s.append, s.append, s.read, s.read, s.refused, func() step { return call(2, s.declare()) })())
		}
		for _, one := range all {
			r.history = append(r.history, one.text)
			var heard [2][]string
			for i, side := range []*side{r.rabbit, r.warren} {
				c := side.clients[one.client]
				c.heard = nil
				one.do(c, nil)
				heard[i] = withoutErlang(c.heard)
			}
			r.agree("the answer", heard[0], heard[1])
			if slices.ContainsFunc(heard[0], func(line string) bool { return strings.Contains(line, "x-stream-offset=l") }) {
				tally++
			}
		}
	}
	if tally == 0 {
		t.Error("no delivery from a stream was compared")
	}
}
