package queue

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

// model is a queue as plain slices, with one consumer.
type model struct {
	settings Settings
	now      int64
	prefetch int
	paused   bool

	ready, delayed, out []*modelled
	dead                []death
	// seen is when each id's window ends.
	seen map[modelledID]int64
}

type modelledID struct {
	key        int
	persistent bool
}

type modelled struct {
	letter
	expires, due int64
	arrived      int64
	attempts     int64
	delivered    bool
}

func (l *modelled) String() string { return fmt.Sprintf("%+v", *l) }

func (m *model) over(count, bytes int) bool {
	held := m.ready
	if m.settings.Overflow != DropHead {
		held = slices.Concat(held, m.delayed)
	}
	for _, l := range held {
		bytes += l.size
	}
	return int64(len(held)+count) > m.settings.MaxLength || int64(bytes) > m.settings.MaxBytes
}

func (m *model) kill(l *modelled, reason Reason) {
	if m.settings.DeadLetter != nil {
		m.dead = append(m.dead, death{l.id, reason})
	}
}

// expire kills the expired messages at the head of each priority.
func (m *model) expire(limit int64) {
	var live []*modelled
	for _, l := range m.ready {
		if l.expires <= limit && (len(live) == 0 || live[len(live)-1].priority != l.priority) {
			m.kill(l, Expired)
		} else {
			live = append(live, l)
		}
	}
	m.ready = live
}

func (m *model) advance() {
	m.delayed = slices.DeleteFunc(m.delayed, func(l *modelled) bool {
		if l.due <= m.now {
			m.ready = append(m.ready, l)
		}
		return l.due <= m.now
	})
	slices.SortFunc(m.ready, func(a, b *modelled) int { return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(a.id, b.id)) })
	for m.expire(m.now); len(m.ready) > 0; m.expire(m.now) {
		switch first := m.ready[0]; {
		case !m.paused && len(m.out) < m.prefetch:
			m.out = append(m.out, first)
		case m.settings.Overflow == DropHead && m.over(0, 0):
			m.kill(first, MaxLength)
		default:
			return
		}
		m.ready = m.ready[1:]
	}
}

func (m *model) publish(l letter) bool {
	l.priority = min(l.priority, m.settings.MaxPriority)
	added := &modelled{letter: l, expires: Unlimited, arrived: m.now}
	if l.key > 0 && max(m.seen[modelledID{l.key, true}], m.seen[modelledID{l.key, l.persistent}]) > m.now {
		return false
	}
	sameKey := func(other *modelled) bool { return other.key == l.key }
	if l.key > 0 && m.settings.UniqueIDs && slices.ContainsFunc(slices.Concat(m.ready, m.delayed, m.out), sameKey) {
		m.kill(added, MaxLength)
		return false
	}
	if ttl := min(cmp.Or(l.ttl, Unlimited), m.settings.MessageTTL); ttl != Unlimited {
		added.expires = m.now + ttl
	}
	if m.settings.Overflow != DropHead && m.over(1, l.size) {
		if m.settings.Overflow == RejectPublishDLX {
			m.kill(added, MaxLength)
		}
		return false
	}
	m.ready = append(m.ready, added)
	m.seen[modelledID{l.key, l.persistent}] = m.now + m.settings.DeduplicationWindow
	return true
}

func (m *model) answer(i int, outcome Outcome) {
	l := m.out[i]
	m.out, l.delivered = slices.Delete(m.out, i, i+1), true
	if outcome == Returned || outcome == Failed {
		l.attempts++
	}
	switch retry := m.settings.Retry; {
	case outcome == Acknowledged:
	case outcome == Discarded:
		m.kill(l, Rejected)
	case l.attempts > m.settings.DeliveryLimit:
		m.kill(l, DeliveryLimit)
	case outcome == Failed && retry.Failed:
		l.due = m.now + min(retry.Min*l.attempts, retry.Max)
		m.delayed = append(m.delayed, l)
	default:
		m.ready = append(m.ready, l)
	}
}

func (m *model) restart() {
	for _, l := range m.out {
		l.delivered = true
	}
	transient := func(l *modelled) bool { return !l.persistent }
	m.ready, m.out = slices.DeleteFunc(append(m.ready, m.out...), transient), nil
	m.delayed = slices.DeleteFunc(m.delayed, transient)
	maps.DeleteFunc(m.seen, func(id modelledID, _ int64) bool { return !id.persistent })
}

func randomSettings(t *testing.T, random *rand.Rand) Settings {
	s := settingsOf(t, nil)
	sometimes := func(set func()) {
		if random.IntN(3) == 0 {
			set()
		}
	}
	sometimes(func() { s.MaxPriority = 2 })
	sometimes(func() { s.DeliveryLimit = 2 })
	sometimes(func() { s.Retry = Retry{Failed: true, Min: 20, Max: 50} })
	sometimes(func() { s.Overflow = []Overflow{RejectPublish, RejectPublishDLX}[random.IntN(2)] })
	sometimes(func() { s.Retry = Retry{Failed: true, Min: delayWindow - 1000, Max: 2 * delayWindow} })
	sometimes(func() { s.DeduplicationWindow = 2000 })
	sometimes(func() { s.UniqueIDs = true })
	sometimes(func() { s.MaxLength = int64(random.IntN(20)) })
	sometimes(func() { s.MaxBytes = 20_000 })
	sometimes(func() { s.MessageTTL = 305 })
	if random.IntN(4) > 0 {
		s.DeadLetter = &DeadLetter{}
	}
	return s
}

// Whether a message is in memory, in the log or in scratch files must make no difference to anyone.
func TestQueueActsAsItsModel(t *testing.T) {
	for seed := range uint64(300) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) { runModel(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

func runModel(t *testing.T, random *rand.Rand, afterEachStep ...func(*harness, *model, *rand.Rand)) {
	settings := randomSettings(t, random)
	h := newHarness(t, settings, []int64{0, 3000, 20_000, 1 << 30}[random.IntN(4)])
	m := &model{settings: settings, now: h.step.Now, prefetch: 1 + random.IntN(5), seen: map[modelledID]int64{}}
	k := h.consume(Consumer{Prefetch: m.prefetch})
	for id := 1; id <= 300; id++ {
		switch choice := random.IntN(100); {
		case choice < 50:
			// Deadlines end in 5 and the time in 0, as a tie may go either way.
			l := letter{id, 4 + random.IntN(3000), uint8(random.IntN(4)), random.IntN(3) > 0, int64(random.IntN(8)/7) * 45, random.IntN(30)}
			if got, want := h.publish(l), m.publish(l); got != want {
				t.Fatalf("step %d: accepted %v, want %v", id, got, want)
			}
		case choice < 82 && len(m.out) > 0:
			i, outcome := random.IntN(len(m.out)), Outcome(random.IntN(int(Interrupted)+1))
			h.answer(k, i, outcome)
			m.answer(i, outcome)
		case choice < 92:
			m.now += int64(10*random.IntN(6) + random.IntN(5)/4*3000)
			h.step.Now = m.now
		case choice < 96:
			m.paused = !m.paused
			k.full = m.paused
			h.q.Resume(&k.Consumer)
		case choice < 97 && id%2 == 0:
			h.q.SpillHeads(&h.step, id%3*500)
			h.q.Evict()
			h.q.DropSpareLanes(&h.step)
		case choice < 97:
			if got, want := h.purge(), len(m.ready)+len(m.delayed); got != int64(want) {
				t.Fatalf("step %d: purged %d, want %d", id, got, want)
			}
			m.ready, m.delayed = nil, nil
		default:
			h.restart()
			m.restart()
			m.paused = true
			m.advance()
			m.paused, k = false, h.consume(Consumer{Prefetch: m.prefetch})
		}
		h.settle()
		m.advance()
		compare(t, id, h, k, m)
		for _, after := range afterEachStep {
			after(h, m, random)
			compare(t, id, h, k, m)
		}
	}
	for h.q.RemoveConsumer(&k.Consumer); len(k.got) > 0; {
		h.answer(k, 0, Acknowledged)
	}
	h.purge()
	h.pass(10 * sweepGather)
	if ids := h.log.idCount() + h.scratch.idCount(); ids > 0 || h.q.IDBytes() > 0 {
		t.Fatalf("an empty queue has %d ids in %d bytes", ids, h.q.IDBytes())
	}
	if h.settle(); h.q.Counts() != (Counts{}) || len(h.log.messages)+len(h.scratch.messages) > 0 {
		t.Fatalf("an empty queue has %+v, and %d and %d stored messages", h.q.Counts(), len(h.log.messages), len(h.scratch.messages))
	}
}

func compare(t *testing.T, step int, h *harness, k *taker, m *model) {
	t.Helper()
	if !slices.EqualFunc(k.got, m.out, func(got taken, want *modelled) bool { return got.id == want.id && (got.redelivered || !want.delivered) }) {
		t.Fatalf("step %d: the consumer holds %v, want %v", step, k.ids(), m.out)
	}
	want := Counts{Ready: int64(len(m.ready)), Unacked: int64(len(m.out)), Delayed: int64(len(m.delayed)), Consumers: 1, Resident: h.q.resident}
	for _, l := range m.ready {
		want.ReadyBytes += int64(l.size)
	}
	if got := h.q.Counts(); got != want {
		t.Fatalf("step %d: counts are %+v, want %+v", step, got, want)
	}
	byID := func(a, b death) int { return cmp.Compare(a.id, b.id) }
	slices.SortFunc(h.dead, byID)
	if slices.SortFunc(m.dead, byID); !slices.Equal(h.dead, m.dead) {
		t.Fatalf("step %d: dead letters are %v, want %v", step, h.dead, m.dead)
	}
}
