package queue

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/wire"
)

// keyedLetter has a key in its routing key and another in its header. 0 is none.
type keyedLetter struct {
	letter
	routingKey, header int
}

func (l keyedLetter) message(now int64) *message.Message {
	plain := l.letter.message(now)
	defer plain.Release()
	envelope := plain.Envelope()
	envelope.Address = wire.NewAddress("", "")
	if l.routingKey > 0 {
		envelope.Address = wire.NewAddress("", strconv.Itoa(l.routingKey))
	}
	if l.header > 0 {
		headers := envelope.Properties.Headers().Table().With("k", wire.Int(int64(l.header)))
		envelope.Properties = envelope.Properties.With(wire.Headers, headers.Raw())
	}
	m := message.Of(envelope, plain.Body())
	m.SetTime(now)
	return m
}

func (l keyedLetter) keyBy(by GroupBy) int {
	return map[GroupBy]int{"routingKey": l.routingKey, "header:k": l.header}[by]
}

func (h *harness) offerKeyed(l keyedLetter) bool {
	p := &publishing{messages: []*message.Message{l.message(h.step.Now)}}
	h.q.BeginLookup(&p.lookup)
	p.lookup.Add(p.messages[0])
	h.must(p.lookup.Read(h.sources()))
	return h.offer(p) == 1
}

// groupModel knows what each message is doing. It does not say which group goes next, but what may go and what must.
type groupModel struct {
	*harness
	random   *rand.Rand
	settings Settings
	live     map[int]*tracked
	takers   []*taker
	// getter holds what Get has handed out.
	getter taker
}

type tracked struct {
	keyedLetter
	expires, due, attempts int64
	out, delivered         bool
}

func (m *groupModel) isReady(l *tracked) bool { return !l.out && l.due <= m.step.Now }

// blocker returns a message that must end before another may go, or nil.
func (m *groupModel) blocker(l *tracked) *tracked {
	by := m.settings.GroupBy
	for _, other := range m.live {
		if other != l && l.keyBy(by) != 0 && other.keyBy(by) == l.keyBy(by) && (other.id < l.id || !m.isReady(other)) {
			return other
		}
	}
	return nil
}

// check follows what the queue has done since the last call, and judges it.
func (m *groupModel) check() {
	m.t.Helper()
	m.settle()
	m.checkDeaths()
	var fresh []*tracked
	for _, k := range m.holders() {
		for _, got := range k.got {
			if l := m.live[got.id]; l == nil {
				m.t.Fatalf("%d was delivered after it had ended", got.id)
			} else if !l.out {
				if !m.isReady(l) || l.expires < m.step.Now || l.delivered && !got.redelivered {
					m.t.Fatalf("%+v was delivered at %d, as %+v", l, m.step.Now, got)
				}
				fresh = append(fresh, l)
			}
		}
	}
	for _, l := range fresh {
		if other := m.blocker(l); other != nil {
			m.t.Fatalf("%+v was delivered in spite of %+v", l, other)
		}
		l.out, l.delivered = true, true
	}
	m.checkRest()
}

func (m *groupModel) holders() []*taker { return append([]*taker{&m.getter}, m.takers...) }

func (m *groupModel) checkDeaths() {
	for _, d := range m.dead {
		l := m.live[d.id]
		switch {
		case l == nil:
			continue // It was rejected or refused.
		case d.reason == Expired && l.expires > m.step.Now, d.reason != Expired && d.reason != MaxLength, l.out:
			m.t.Fatalf("%+v died as %v at %d", l, d.reason, m.step.Now)
		}
		delete(m.live, d.id)
	}
	for _, d := range m.dead {
		for _, l := range m.live {
			if d.reason == MaxLength && m.settings.GroupBy != "" && m.settings.Overflow == DropHead && m.isReady(l) && l.id < d.id && !m.isHeld(l.id) {
				m.t.Fatalf("%d was dropped before %+v", d.id, l)
			}
		}
	}
	m.dead = nil
}

func (m *groupModel) isHeld(id int) bool {
	return slices.ContainsFunc(m.holders(), func(k *taker) bool { return slices.Contains(k.ids(), id) })
}

// checkRest checks that nothing more could have been done, and the counts.
func (m *groupModel) checkRest() {
	want := Counts{Consumers: int64(len(m.takers)), Resident: m.q.resident}
	hungry := slices.ContainsFunc(m.takers, func(k *taker) bool { return len(k.got) < k.Prefetch && m.q.Active(&k.Consumer) })
	keys, by := map[int]int64{}, m.settings.GroupBy
	for _, l := range m.live {
		keys[l.keyBy(by)]++
		switch {
		case l.out:
			want.Unacked++
		case !m.isReady(l):
			want.Delayed++
		case m.blocker(l) == nil && (hungry || l.keyBy(by) != 0 && l.expires <= m.step.Now):
			m.t.Fatalf("%+v is still waiting at %d", l, m.step.Now)
		default:
			want.Ready++
			want.ReadyBytes += int64(l.size)
		}
	}
	if got := m.q.Counts(); got != want || want.Ready > m.settings.MaxLength && m.settings.Overflow == DropHead {
		m.t.Fatalf("counts are %+v, want %+v", got, want)
	}
	delete(keys, 0)
	report, reported := m.q.GroupReport(100, m.step.Now), map[int]int64{}
	for _, g := range report.Deepest {
		key, _ := strconv.Atoi(g.Key)
		reported[key] = g.Messages
	}
	if !maps.Equal(reported, keys) || report.Unsorted != 0 || report.Paused {
		m.t.Fatalf("the report is %+v, want the depths %v", report, keys)
	}
}

func (m *groupModel) publish(id int) {
	r := m.random
	// Deadlines end in 5 and the time in 0, as a tie may go either way.
	l := keyedLetter{letter{id, 4 + r.IntN(3000), uint8(r.IntN(8)), r.IntN(3) > 0, int64(r.IntN(8)/7) * 45, id}, r.IntN(5), r.IntN(3) * r.IntN(9)}
	added := &tracked{keyedLetter: l, expires: Unlimited}
	if ttl := min(cmp.Or(l.ttl, Unlimited), m.settings.MessageTTL); ttl != Unlimited {
		added.expires = m.step.Now + ttl
	}
	// A message that is not logged stands for one that came before the queue had groups.
	m.q.durable = l.persistent || m.settings.Type == Quorum
	if m.offerKeyed(l) {
		m.live[id] = added
	}
	m.q.durable = true
}

func (m *groupModel) answer(k *taker, i int, outcome Outcome) {
	got := k.got[i]
	k.got = slices.Delete(k.got, i, i+1)
	settlement := Settlement{got.entry, &k.Consumer, outcome}
	if k == &m.getter {
		settlement.Consumer = nil
	}
	m.q.Settle(&m.step, []Settlement{settlement})
	l := m.live[got.id]
	l.out = false
	if outcome == Returned || outcome == Failed {
		l.attempts++
	}
	switch retry := m.settings.Retry; {
	case outcome == Acknowledged, outcome == Discarded, l.attempts > m.settings.DeliveryLimit:
		delete(m.live, l.id)
	case outcome == Failed && retry.Failed:
		l.due = m.step.Now + min(retry.Min*l.attempts, retry.Max)
	}
}

// get does what the broker does for basic.get.
func (h *harness) get() (taken, bool) {
	for {
		if e, found := h.q.Get(&h.step, false); found {
			got := taken{idOf(e.Message), e.Redelivered(), e.Out()}
			h.q.Lent(&e, false)
			return got, true
		}
		if h.q.ready == 0 || h.q.HeldBack() {
			return taken{}, false
		}
		h.store()
		if load := h.q.NextLoad(true); load != nil {
			_, err := load.Read(h.sources())
			h.must(cmp.Or(err, h.q.Loaded(load)))
		}
	}
}

func (m *groupModel) get() {
	if got, found := m.harness.get(); found {
		m.getter.got = append(m.getter.got, got)
		return
	}
	m.check()
	for _, l := range m.live {
		if m.isReady(l) && m.blocker(l) == nil {
			m.t.Fatalf("a get did not find %+v", l)
		}
	}
}

func (m *groupModel) addTaker(held []taken) {
	k := &taker{Consumer: Consumer{Prefetch: 1 + m.random.IntN(4)}, got: held}
	k.Outlet, k.Prefetch = k, max(k.Prefetch, len(held))
	k.Inherit(len(held))
	m.q.AddConsumer(&k.Consumer)
	m.takers = append(m.takers, k)
}

func (m *groupModel) removeTaker() {
	k := m.takers[0]
	m.takers = m.takers[1:]
	for m.q.RemoveConsumer(&k.Consumer); len(k.got) > 0; {
		m.answer(k, 0, Failed)
	}
}

// failOver has a new leader take over. Some of the consumers come back with their deliveries.
func (m *groupModel) failOver() {
	m.restore()
	maps.DeleteFunc(m.live, func(_ int, l *tracked) bool { return !l.persistent && m.settings.Type != Quorum })
	for _, l := range m.live {
		l.out = false
	}
	survivors := m.takers[:m.random.IntN(len(m.takers)+1)]
	m.takers, m.getter.got = nil, nil
	var claims []*Claim
	claimed := map[*Claim]*taken{}
	for _, k := range survivors {
		held := slices.DeleteFunc(k.got, func(got taken) bool { return m.live[got.id] == nil })
		m.addTaker(held)
		for i := range held {
			claims = append(claims, &Claim{Entry: held[i].entry})
			claimed[claims[len(claims)-1]], m.live[held[i].id].out = &held[i], true
		}
	}
	m.must(FindClaims(m.sources(), 1, claims))
	m.q.Reclaim(&m.step, claims)
	m.must(m.q.ReclaimIDs(m.sources(), claims))
	for claim, got := range claimed {
		got.entry = claim.Entry
	}
}

func (m *groupModel) regroup() {
	m.settings.GroupBy = []GroupBy{"", "routingKey", "header:k"}[m.random.IntN(3)]
	m.q.Configure(m.settings)
	census := m.q.AwaitsDeliveries()
	if census == nil {
		return
	}
	var out []Entry
	for _, k := range m.holders() {
		for _, got := range k.got {
			out = append(out, got.entry)
		}
	}
	// The list may be out of date by the time that the queue has it.
	m.answerAny()
	m.q.ListDeliveries(census, out)
}

func (m *groupModel) answerAny() {
	holders := slices.DeleteFunc(m.holders(), func(k *taker) bool { return len(k.got) == 0 })
	if len(holders) > 0 {
		k := holders[m.random.IntN(len(holders))]
		m.answer(k, m.random.IntN(len(k.got)), Outcome(m.random.IntN(int(Interrupted)+1)))
	}
}

// removeOne browses all the ready messages, and removes one of them.
func (m *groupModel) removeOne() {
	places := map[int]Place{}
	for from := (Place{Priority: 255}); ; {
		piece := m.q.Browse(from, Unlimited, 5000)
		if piece == nil {
			break
		}
		_, err := piece.Read(m.sources())
		m.must(err)
		for i := range piece.Entries {
			places[idOf(piece.Entries[i].Message)] = piece.Entries[i].Place()
		}
		from = piece.Next()
		piece.Discard()
	}
	ids := slices.Sorted(maps.Keys(places))
	if int64(len(ids)) != m.q.ready || slices.ContainsFunc(ids, func(id int) bool { return !m.isReady(m.live[id]) }) {
		m.t.Fatalf("browsing found %v of %d", ids, m.q.ready)
	}
	if len(ids) == 0 {
		return
	}
	id := ids[m.random.IntN(len(ids))]
	picked := []*Browsing{m.q.Pick(places[id])}
	defer picked[0].Discard()
	_, err := picked[0].Read(m.sources())
	m.must(err)
	if !m.q.AreReady(picked) {
		m.t.Fatalf("%d is not ready", id)
	}
	m.q.RemoveReady(&m.step, picked)
	delete(m.live, id)
}

func (m *groupModel) purge() {
	before := len(m.live)
	maps.DeleteFunc(m.live, func(_ int, l *tracked) bool { return !l.out })
	if got := m.harness.purge(); got != int64(before-len(m.live)) {
		m.t.Fatalf("purged %d, want %d", got, before-len(m.live))
	}
}

func (m *groupModel) act(id int) {
	switch choice := m.random.IntN(100); {
	case choice < 45:
		m.publish(id)
	case choice < 73:
		m.answerAny()
	case choice < 81:
		m.step.Now += int64(10*m.random.IntN(6) + m.random.IntN(5)/4*3000)
	case choice < 85:
		m.get()
	case choice < 88 && len(m.takers) < 3:
		m.addTaker(nil)
	case choice < 90 && len(m.takers) > 0:
		m.removeTaker()
	case choice < 92:
		m.q.SpillHeads(&m.step, id%3*5000)
		m.q.Evict()
		m.q.DropSpareLanes(&m.step)
	case choice < 94:
		m.removeOne()
	case choice < 97:
		m.regroup()
	case choice < 98 && id%2 == 0:
		m.purge()
	default:
		m.failOver()
	}
}

// Groups must keep their promise under every other setting, and wherever the messages are.
func TestGroupsActAsTheirModel(t *testing.T) {
	for seed := range uint64(150) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) { runGroupModel(t, rand.New(rand.NewPCG(seed, 1))) })
	}
}

func runGroupModel(t *testing.T, random *rand.Rand) {
	settings := randomSettings(t, random)
	settings.GroupBy, settings.DeadLetter, settings.SingleActiveConsumer = "header:k", &DeadLetter{}, random.IntN(6) == 0
	settings.Type = []Type{Classic, Quorum}[random.IntN(2)]
	m := &groupModel{harness: newHarness(t, settings, []int64{0, 3000, 20_000, 1 << 30}[random.IntN(4)]), random: random, settings: settings, live: map[int]*tracked{}}
	m.addTaker(nil)
	for id := 1; id <= 300; id++ {
		m.act(id)
		m.check()
	}
	for len(m.takers) > 0 {
		m.removeTaker()
	}
	for len(m.getter.got) > 0 {
		m.answer(&m.getter, 0, Acknowledged)
	}
	m.check()
	m.purge()
	m.pass(10 * sweepGather)
	stored := len(m.log.messages) + len(m.scratch.messages) + m.log.idCount() + m.scratch.idCount()
	if m.q.Counts() != (Counts{}) || m.q.unstored != 0 || stored > 0 {
		t.Fatalf("an empty queue has %+v, and %d stored messages and ids", m.q.Counts(), stored)
	}
	for priority := range uint8(3) {
		if weight := m.log.weights[Lane(1, priority)]; weight != 0 {
			t.Fatalf("an empty lane weighs %d", weight)
		}
	}
	if gs := m.q.groups; gs != nil && (len(gs.all)+len(gs.byID)+len(gs.holders)+gs.turns.count > 0 || gs.memory != 0 || gs.count != 0) {
		t.Fatalf("an empty queue has the groups %+v", gs)
	}
}
