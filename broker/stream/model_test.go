package stream

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/wire"
)

// The model is the list of all that was ever published. Each delivery is checked against it as it happens.
type model struct {
	*rig
	random    *rand.Rand
	published []published
	limits    Retention
	clients   []*client
	// done is, for each name, the offset before which everything has been dealt with.
	done map[string]int64
	load *Load
	trim *Trim
}

type published struct {
	time, size int64
	filter     string
}

// client is a consumer, which outlives a leader.
type client struct {
	model   *model
	reader  *Reader
	filter  string
	refuses bool
	// expected is the next offset that it may be sent, or -1 until it has its turn.
	expected int64
	held     []int64
	returned []int64
	position uint64
}

func (c *client) wants(offset int64) bool {
	return c.filter == "" || c.model.published[offset].filter == c.filter
}

func (c *client) Reserve(int) bool { return !c.refuses }

func (c *client) Deliver(entries *queue.Entries) {
	m := c.model
	for i := range entries.Len() {
		e := entries.At(i)
		header, _ := e.Message.Properties().Headers().Get(OffsetHeader)
		offset, _ := header.Int()
		body, _, _ := strings.Cut(string(e.Message.Body()), " ")
		if c.expected < 0 || offset < c.expected || !c.wants(offset) || body != strconv.FormatInt(offset, 10) || e.Seq != uint64(offset)+1 {
			m.t.Fatalf("a client that expects %d, with the filter %q, got %q at offset %d", c.expected, c.filter, body, offset)
		}
		c.checkNothingMissed(offset)
		c.expected, c.held = offset+1, append(c.held, offset)
	}
	if len(c.held) > c.reader.Prefetch {
		m.t.Fatalf("a client holds %d with a prefetch of %d", len(c.held), c.reader.Prefetch)
	}
	c.position = c.reader.Position()
}

// checkNothingMissed allows only for retention.
func (c *client) checkNothingMissed(before int64) {
	for offset := max(c.expected, int64(c.model.stream.first-1)); offset < before; offset++ {
		if c.wants(offset) {
			c.model.t.Fatalf("a client with the filter %q missed offset %d", c.filter, offset)
		}
	}
}

// owed is the first offset that the client has not dealt with.
func (c *client) owed() int64 {
	return slices.Min(slices.Concat(c.held, c.returned, []int64{c.expected}))
}

func (m *model) publish() {
	for range 1 + m.random.IntN(8) {
		filter, properties := []string{"", "a", "b"}[m.random.IntN(3)], wire.NoProperties
		if filter != "" {
			properties = properties.With(wire.Headers, wire.Table{{Name: FilterHeader, Value: wire.String(filter)}}.Raw())
		}
		size := m.random.IntN(200)
		if m.random.IntN(30) == 0 {
			size = m.random.IntN(200_000)
		}
		stored := m.append(properties, fmt.Sprint(len(m.published), " ", strings.Repeat("x", size)))
		m.published = append(m.published, published{m.now, int64(stored), filter})
	}
}

func (m *model) filterFor(c *client) Filter {
	if c.filter == "" {
		return Filter{}
	}
	return Filter{values: map[string]struct{}{c.filter: {}}}
}

func (m *model) join() {
	name := []string{"", "", "all", "a"}[m.random.IntN(4)]
	c := &client{model: m, filter: []string{"", "a", "b"}[m.random.IntN(3)]}
	if name != "" {
		c.filter = strings.TrimSuffix(name, "all")
	}
	c.reader = &Reader{Outlet: c, Prefetch: 1 + m.random.IntN(20), Filter: m.filterFor(c), Name: name}
	first, next := int64(m.stream.first-1), int64(len(m.published))
	c.expected = m.random.Int64N(next + 5)
	seq := uint64(c.expected) + 1
	if m.random.IntN(3) == 0 {
		since := m.now - m.random.Int64N(3000)
		m.commit()
		seq, _, _ = Search(m.store, Lane(1), m.stream.first, m.stream.next, since)
		c.expected = int64(len(m.published))
		for c.expected > 0 && m.published[c.expected-1].time >= since {
			c.expected--
		}
	}
	c.expected = min(max(c.expected, first), next)
	if _, known := m.done[name]; name != "" && !known {
		m.done[name] = c.expected
	}
	if name != "" {
		c.expected = -1
	}
	m.clients = append(m.clients, c)
	m.stream.AddReader(c.reader, seq)
	m.giveTurn(name)
	c.position = c.reader.Position()
}

func (m *model) giveTurn(name string) {
	at := slices.IndexFunc(m.clients, func(c *client) bool { return c.reader.Name == name })
	if name != "" && at >= 0 && m.clients[at].expected < 0 {
		m.clients[at].expected = m.done[name]
	}
}

func (m *model) leave(c *client) {
	c.reader.Halt()
	for len(c.held) > 0 {
		m.settle(c, 0, queue.Failed)
	}
	name := c.reader.Name
	if name != "" && c.expected >= 0 {
		m.done[name] = c.owed()
	}
	m.clients = slices.DeleteFunc(m.clients, func(other *client) bool { return other == c })
	m.stream.RemoveReader(c.reader)
	m.giveTurn(name)
}

func (m *model) settle(c *client, at int, outcome queue.Outcome) {
	offset := c.held[at]
	c.held = slices.Delete(c.held, at, at+1)
	if outcome == queue.Failed {
		c.returned = append(c.returned, offset)
	}
	m.stream.Settle(c.reader, uint64(offset)+1, outcome)
}

// failOver has a new leader take over from what is stored, and from what the clients know.
func (m *model) failOver() {
	m.finishReads()
	m.commit()
	before := m.stream.Info()
	m.restore()
	m.stream.Retain(m.limits)
	for _, c := range m.clients {
		c.reader = &Reader{Outlet: c, Prefetch: c.reader.Prefetch, Filter: c.reader.Filter, Name: c.reader.Name}
		m.stream.ResumeReader(c.reader, c.position, len(c.held))
		for _, offset := range slices.Backward(c.held) {
			m.stream.Hold(c.reader, uint64(offset)+1)
		}
	}
	if after := m.stream.Info(); fmt.Sprint(after) != fmt.Sprint(before) {
		m.t.Fatalf("the stream was %+v, and is %+v after a change of leader", before, after)
	}
}

// finishReads ends the reads that were begun earlier, so that other steps come in between.
func (m *model) finishReads() {
	if m.load != nil {
		m.finishLoad(m.load)
	}
	if m.trim != nil {
		_ = m.trim.Read(m.store)
		m.stream.Trimmed(&m.log, m.trim, m.now)
		if dropped := int64(m.stream.first - 1); m.trim.count > 0 && dropped > m.firstRetained() {
			m.t.Fatalf("all before offset %d has gone, but %d must be retained", dropped, m.firstRetained())
		}
	}
	m.load, m.trim = nil, nil
}

func (m *model) firstRetained() int64 {
	first, bytes := len(m.published), int64(0)
	for first > 0 {
		p := m.published[first-1]
		bytes += p.size
		if m.now-p.time >= m.limits.MaxAge || bytes > m.limits.MaxBytes && first < len(m.published) {
			break
		}
		first--
	}
	return int64(first)
}

func (m *model) step() {
	var c *client
	if len(m.clients) > 0 {
		c = m.clients[m.random.IntN(len(m.clients))]
	}
	switch n := m.random.IntN(100); {
	case n < 20:
		m.publish()
	case n < 25 && len(m.clients) < 8:
		m.join()
	case n < 33:
		m.commit()
	case n < 40:
		m.now += m.random.Int64N(400)
	case n < 58:
		m.finishReads()
		m.load, m.trim = m.stream.NextLoad(), m.stream.NextTrim(m.now)
	case n < 60:
		m.failOver()
	case n < 62:
		m.stream.Allowance = []int64{-1, 5000, 1 << 30}[m.random.IntN(3)]
	case n < 63:
		m.stream.Evict()
	case c == nil:
	case n < 66:
		m.leave(c)
	case n < 70:
		c.refuses = !c.refuses
		m.stream.Resume(c.reader)
	default:
		for range m.random.IntN(len(c.held) + 1) {
			outcome := []queue.Outcome{queue.Discarded, queue.Failed, queue.Acknowledged}[min(m.random.IntN(60), 2)]
			m.settle(c, m.random.IntN(min(len(c.held), 3)), outcome)
		}
	}
	m.advance()
}

// drain has every client take all that is left, and checks where that leaves them and the stream.
func (m *model) drain() {
	m.now += trimInterval
	for busy := true; busy; {
		m.finishReads()
		for _, c := range m.clients {
			c.refuses = false
			m.stream.Resume(c.reader)
			for len(c.held) > 0 {
				m.settle(c, 0, queue.Acknowledged)
			}
		}
		busy = m.advance()
		m.commit()
		m.load, m.trim = m.stream.NextLoad(), m.stream.NextTrim(m.now)
		busy = m.advance() || busy || m.load != nil || m.trim != nil
	}
	for _, c := range m.clients {
		if c.expected >= 0 {
			c.checkNothingMissed(int64(len(m.published)))
		}
	}
	var counts queue.Counts
	m.stream.AddCounts(&counts)
	var bytes int64
	for _, p := range m.published[m.stream.first-1:] {
		bytes += p.size
	}
	info, count := m.stream.Info(), int64(len(m.published))-int64(m.stream.first-1)
	if info.NextOffset != int64(len(m.published)) || counts.Ready != count || counts.ReadyBytes != bytes || int64(len(m.store.messages)) != count {
		m.t.Fatalf("the stream has %+v and %+v, and stores %d; want %d messages of %d bytes", info, counts, len(m.store.messages), count, bytes)
	}
	if !slices.EqualFunc(info.Positions, slices.Sorted(maps.Keys(m.done)), hasName) {
		m.t.Fatalf("the positions are %+v, want those of %v", info.Positions, m.done)
	}
}

func TestAStreamAgreesWithItsModel(t *testing.T) {
	for seed := range uint64(150) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			m := &model{rig: newRig(t), random: rand.New(rand.NewPCG(seed, 17)), done: map[string]int64{}}
			m.limits = []Retention{Forever, {2000, queue.Unlimited}, {queue.Unlimited, 100_000}, {3000, 300_000}}[seed%4]
			m.stream.Retain(m.limits)
			for range 500 {
				m.step()
			}
			m.drain()
			m.now += trimInterval
			m.drain()
			if first := int64(m.stream.first - 1); first != m.firstRetained() {
				t.Fatalf("the first offset is %d, want %d", first, m.firstRetained())
			}
			for len(m.clients) > 0 {
				m.leave(m.clients[0])
			}
			if m.stream.resident != 0 || m.stream.readers.memory != 0 {
				t.Errorf("with no reader it is charged %+v", m.stream.Footprint())
			}
			m.stream.Destroy(&m.log)
			m.commit()
			if len(m.store.messages)+len(m.store.values) != 0 {
				t.Errorf("it left %d messages and %v", len(m.store.messages), m.store.values)
			}
		})
	}
}
