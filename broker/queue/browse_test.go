package queue

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

// browse returns the ids of the ready messages, and their places.
func (h *harness) browse(budget int64) (ids []int, places []Place) {
	for at := (Place{Priority: math.MaxUint8}); ; {
		piece := h.q.Browse(at, h.q.LastSeq(), budget)
		if piece == nil {
			return ids, places
		}
		_, err := piece.Read(h.sources())
		h.must(err)
		for _, e := range piece.Entries {
			ids, places = append(ids, idOf(e.Message)), append(places, e.Place())
		}
		at = piece.Next()
		piece.Discard()
	}
}

func (h *harness) pick(places ...Place) (picked []*Browsing) {
	for _, at := range places {
		piece := h.q.Pick(at)
		_, err := piece.Read(h.sources())
		h.must(err)
		picked = append(picked, piece)
	}
	return picked
}

func (h *harness) removeReady(places ...Place) {
	h.t.Helper()
	picked := h.pick(places...)
	if !h.q.AreReady(picked) {
		h.t.Fatalf("%v are not all ready", places)
	}
	h.q.RemoveReady(&h.step, picked)
	for _, piece := range picked {
		if h.q.AreReady([]*Browsing{piece}) {
			h.t.Fatalf("%v could be removed twice", piece.Entries[0].Place())
		}
		piece.Discard()
	}
	h.settle()
}

func (h *harness) oldest() Arrival {
	h.t.Helper()
	for _, start := range h.q.UnreadFirsts() {
		for at, found := start, false; !found; {
			piece := h.q.Browse(at, math.MaxUint64, 1)
			_, err := piece.Read(h.sources())
			h.must(err)
			at, found = piece.Next(), len(piece.Entries) > 0
			if found {
				h.q.FoundFirst(start, piece.Entries[0].Message)
			}
			piece.Discard()
		}
	}
	oldest, exact := h.q.Oldest()
	if !exact {
		h.t.Fatal("the oldest message is unknown although every first one has been read")
	}
	return oldest
}

// Wherever a message is kept, it is found in its place, has its age, and can be removed alone.
func TestBrowsingAndRemovingActAsTheModel(t *testing.T) {
	for seed := range uint64(100) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) { runModel(t, rand.New(rand.NewPCG(seed, 0)), lookInside) })
	}
}

// lookInside compares a queue's ready messages with its model's, and now and then removes some from both.
func lookInside(h *harness, m *model, random *rand.Rand) {
	h.t.Helper()
	var want []int
	var oldest int64
	for _, l := range m.ready {
		want = append(want, l.id)
		if oldest == 0 || l.arrived < oldest {
			oldest = l.arrived
		}
	}
	if got := h.oldest().Time; got != oldest {
		h.t.Fatalf("the oldest message came at %d, want %d", got, oldest)
	}
	if random.IntN(12) > 0 {
		return
	}
	ids, places := h.browse(int64(1 + random.IntN(8000)))
	if !slices.Equal(ids, want) {
		h.t.Fatalf("browsed %v, want %v", ids, want)
	}
	var doomed []Place
	for i := range slices.Backward(places) {
		if random.IntN(5) == 0 {
			doomed, m.ready = append(doomed, places[i]), slices.Delete(m.ready, i, i+1)
		}
	}
	h.removeReady(doomed...)
	m.advance()
}

func TestMessagesThatCameBackInBulkCanBeFoundAndRemoved(t *testing.T) {
	const count = 2*packAt + 100
	h := newHarness(t, settingsOf(t, nil), 1<<30)
	var letters []letter
	var want []int
	for id := 1; id <= count; id++ {
		letters, want = append(letters, letter{id: id, persistent: id%2 == 0}), append(want, id)
	}
	h.offer(h.lookUp(letters...))
	k := h.consume(Consumer{})
	h.q.RemoveConsumer(&k.Consumer)
	// The first comes back first, so that the rest line up behind it, in runs that overlap.
	for _, remainder := range []int{0, 1} {
		for i := remainder; i < count; i += 2 {
			h.q.Settle(&h.step, []Settlement{{k.got[i].entry, &k.Consumer, Returned}})
		}
	}
	if returned := &h.q.lanes[0].returned; len(returned.packed) != 2 || len(returned.loose) == 0 {
		t.Fatalf("%d runs and %d loose entries came back, which does not test both", len(returned.packed), len(returned.loose))
	}
	ids, places := h.browse(100_000)
	if !slices.Equal(ids, want) {
		t.Fatalf("browsed %d messages, not the %d in order", len(ids), count)
	}
	h.removeReady(places[0], places[1], places[5000], places[count-1])
	want = slices.Concat(want[2:5000], want[5001:count-1])
	if got := h.consume(Consumer{}).ids(); !slices.Equal(got, want) {
		t.Fatalf("%d messages were delivered, not the %d that are left, in order", len(got), len(want))
	}
}

func TestOnlyAConsumerThatSettlesNothingIsStuck(t *testing.T) {
	h := newHarness(t, settingsOf(t, nil), 1<<30)
	hung, working := h.consume(Consumer{Prefetch: 3}), h.consume(Consumer{Prefetch: 1})
	for id := range 50 {
		h.publish(letter{id: id})
	}
	got, _ := h.q.Get(&h.step, false)
	expect := func(now int64, want Stuck) {
		t.Helper()
		if got := h.q.Stuck(now); got != want {
			t.Fatalf("at %d: got %+v, want %+v", now, got, want)
		}
	}
	expect(1000, Stuck{})
	h.answer(working, 0, Acknowledged)
	expect(minStall, Stuck{})
	h.answer(working, 0, Acknowledged)
	expect(1000+minStall, Stuck{Consumers: 1, Unacked: 4, Unclaimed: 1, Longest: minStall})
	h.q.Settle(&h.step, []Settlement{{Entry: got.Out()}})
	h.q.RemoveConsumer(&working.Consumer)
	h.answer(working, 0, Acknowledged)

	// A consumer that takes a minute for each message is not stuck after a minute.
	h.answer(hung, 0, Acknowledged)
	expect(61_000, Stuck{})
	expect(125_000, Stuck{})
	expect(181_000, Stuck{Consumers: 1, Unacked: 3, Longest: 120_000})
}
