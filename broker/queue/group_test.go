package queue

import (
	"slices"
	"testing"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/wire"
)

func newGroupedHarness(t *testing.T, allowance int64) *harness {
	h := newHarness(t, settingsOf(t, wire.Table{{Name: "x-group-by", Value: wire.String("header:k")}}), allowance)
	h.q.GroupAllowance = 1 << 30
	return h
}

// publishTo publishes a persistent message to each group, numbered on from the last.
func (h *harness) publishTo(keys ...int) {
	for _, key := range keys {
		h.offerKeyed(keyedLetter{letter: letter{id: int(h.q.lastSeq) + 1, persistent: true}, header: key})
	}
	h.settle()
}

// drain acknowledges what a consumer gets, until it gets no more.
func (h *harness) drain(k *taker) (ids []int) {
	for len(k.got) > 0 {
		ids = append(ids, k.got[0].id)
		h.answer(k, 0, Acknowledged)
	}
	return ids
}

func TestGroupsTakeTurnsWhereverTheirMessagesAre(t *testing.T) {
	for _, allowance := range []int64{0, 1 << 30} {
		h := newGroupedHarness(t, allowance)
		h.publishTo(1, 1, 1, 1, 2, 2, 0, 0, 0, 3)
		if allowance == 0 {
			h.restart()
		}
		if got, want := h.drain(h.consume(Consumer{Prefetch: 1})), []int{1, 5, 7, 10, 2, 6, 8, 3, 9, 4}; !slices.Equal(got, want) {
			t.Errorf("with %d bytes of memory, got %v, want %v", allowance, got, want)
		}
	}
}

func TestADeepGroupTakesAFewBytesAMessageAndDelaysNoOther(t *testing.T) {
	const deep = 100_000
	h := newGroupedHarness(t, 1<<20)
	k := h.consume(Consumer{Prefetch: 10})
	h.publishTo(slices.Repeat([]int{1}, deep)...)
	if state := h.q.Footprint().State; state > 4*deep+1<<18 {
		t.Errorf("the group takes %d bytes", state)
	}
	h.offerKeyed(keyedLetter{letter: letter{id: deep + 1}, header: 2})
	h.q.Advance(&h.step)
	h.q.Flush()
	if got := k.ids(); !slices.Equal(got, []int{1, deep + 1}) {
		t.Errorf("with nothing read, the consumer has %v", got)
	}
	if purged := h.q.Purge(&h.step); purged != deep-1 {
		t.Errorf("purged %d", purged)
	}
	if log, _ := h.step.Records(); len(log.Data) > 100 {
		t.Errorf("the purge logs %d bytes", len(log.Data))
	}
}

func TestKeysThatThereIsNoMemoryForWaitInOrder(t *testing.T) {
	const keys = 1000
	h := newGroupedHarness(t, 0)
	h.q.GroupAllowance = 0
	var want []int
	for i := range 2 * keys {
		h.offerKeyed(keyedLetter{letter: letter{id: i + 1, persistent: true}, header: 1 + i%keys})
		want = append(want, i+1)
	}
	h.settle()
	if report, state := h.q.GroupReport(1, 0), h.q.Footprint().State; report.Unsorted < keys || state > 2*minGroupAllowance {
		t.Fatalf("%+v take %d bytes", report, state)
	}
	if got := h.drain(h.consume(Consumer{Prefetch: 5})); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestInterleavedGroupsReturnToTheOrderOfArrival(t *testing.T) {
	h := newGroupedHarness(t, 0)
	var want []int
	for i := range 3 * unpackAtOnce {
		h.offerKeyed(keyedLetter{letter: letter{id: i + 1, persistent: true}, header: 1 + i%7})
		want = append(want, i+1)
	}
	h.settle()
	h.q.Configure(settingsOf(t, nil))
	if entries := h.q.lanes[0].head.Len(); entries > unpackAtOnce+7 {
		t.Errorf("%d entries were unpacked at once", entries)
	}
	if got := h.consume(Consumer{}).ids(); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestADeliveryWaitsOnlyForTheEndOfTheOneBeforeItInItsGroup(t *testing.T) {
	h := newGroupedHarness(t, 1<<20)
	h.publishTo(1, 1, 1, 2, 2)
	const own = journal.Ticket(1 << 40)
	next := func(want int) (Entry, journal.Ticket) {
		got, _ := h.get()
		if got.id != want {
			t.Fatalf("got %d, want %d", got.id, want)
		}
		fence := h.q.GroupFence(own)
		h.store()
		return got.entry, fence
	}
	first, fence := next(1)
	other, _ := next(4)
	if fence != 0 {
		t.Errorf("the first of a group waits for %d", fence)
	}
	h.q.Settle(&h.step, []Settlement{{Entry: first}})
	second, fence := next(2)
	if fence != own {
		t.Errorf("a delivery in the step that ends its predecessor waits for %d", fence)
	}
	h.q.Settle(&h.step, []Settlement{{Entry: other}})
	h.store()
	ended := h.committed
	h.q.Settle(&h.step, []Settlement{{Entry: second}})
	if _, fence := next(5); fence != ended {
		t.Errorf("a later delivery waits for %d, want %d", fence, ended)
	}
}

func TestADeliveryWaitsForTheEndOfOneThatACensusHadNotReached(t *testing.T) {
	h := newHarness(t, settingsOf(t, nil), 1<<20)
	h.publishTo(1, 1)
	first, _ := h.get()
	h.q.Configure(*newGroupedHarness(t, 0).q.Settings())
	h.q.Settle(&h.step, []Settlement{{Entry: first.entry}})
	const own = journal.Ticket(1 << 40)
	if got, _ := h.get(); got.id != 2 || h.q.GroupFence(own) != own {
		t.Errorf("%d waits for %d", got.id, h.q.GroupFence(own))
	}
}

func TestADeliveryThatACensusMissesPausesTheQueue(t *testing.T) {
	h := newHarness(t, settingsOf(t, nil), 1<<20)
	k := h.consume(Consumer{Prefetch: 1})
	h.publishTo(1, 1, 2)
	h.q.Configure(*newGroupedHarness(t, 0).q.Settings())
	h.q.ListDeliveries(h.q.AwaitsDeliveries(), nil)
	other := h.consume(Consumer{})
	if !h.q.GroupReport(1, 0).Paused || len(other.got) > 0 {
		t.Fatalf("%v were delivered", other.ids())
	}
	h.q.RemoveConsumer(&k.Consumer)
	h.answer(k, 0, Failed)
	if got := other.ids(); !slices.Equal(got, []int{1, 3}) {
		t.Errorf("got %v", got)
	}
}

func TestAMoveTakesMessagesInOrderOfArrivalEvenFromAHeldGroup(t *testing.T) {
	h := newGroupedHarness(t, 0)
	h.publishTo(1, 1, 2, 1, 1)
	held, _ := h.get()
	var borrowed []Settlement
	for h.q.ready > 1 {
		if e, found := h.q.Borrow(&h.step); found {
			borrowed = append(borrowed, Settlement{Entry: e, Outcome: Interrupted})
			if id := idOf(e.Message); id != len(borrowed)+1 {
				t.Fatalf("borrowed %d", id)
			}
			continue
		}
		if h.q.HeldBack() {
			t.Fatal("the move would give up")
		}
		load := h.q.NextLoad(true)
		_, err := load.Read(h.sources())
		h.must(err)
		h.must(h.q.Loaded(load))
	}
	borrowed[0].Outcome = Acknowledged
	h.q.Settle(&h.step, append(borrowed, Settlement{Entry: held.entry, Outcome: Failed}))
	if got := h.drain(h.consume(Consumer{Prefetch: 1})); !slices.Equal(got, []int{3, 1, 4, 5}) {
		t.Errorf("got %v", got)
	}
}

func TestAReportNamesTheDeepestAndTheStuckGroups(t *testing.T) {
	h := newGroupedHarness(t, 1<<20)
	settings := *h.q.Settings()
	settings.Retry = Retry{Failed: true, Min: 1 << 30, Max: 1 << 30}
	h.q.Configure(settings)
	h.publishTo(1, 2, 2, 3, 3, 3, 0)
	k := h.consume(Consumer{Prefetch: 1})
	h.pass(100)
	h.answer(k, 0, Failed)
	failed, slow := GroupInfo{"1", 1, GroupRetrying, 1, stuckAfter + 100}, GroupInfo{"2", 2, GroupDelivered, 0, stuckAfter}
	if early := h.q.GroupReport(2, h.step.Now); early.StuckGroups != 1 {
		t.Errorf("at first the report is %+v", early)
	}
	got := h.q.GroupReport(2, h.step.Now+stuckAfter)
	if got.Groups != 3 || got.Held != 2 || got.Ungrouped != 1 || !slices.Equal(got.Stuck, []GroupInfo{failed, slow}) ||
		!slices.Equal(got.Deepest, []GroupInfo{{Key: "3", Messages: 3}, slow}) {
		t.Errorf("the report is %+v", got)
	}
}

func TestAGroupIsStuckWhenMessagesWaitForLongerThanIsUsual(t *testing.T) {
	h := newGroupedHarness(t, 1<<20)
	k := h.consume(Consumer{Prefetch: 10})
	h.publishTo(1, 1, 1, 2, 2, 3, 0, 0)
	after := func(pause int64, want StuckGroups) {
		t.Helper()
		h.step.Now += pause
		if got := h.q.Stuck(h.step.Now).Groups; got != want {
			t.Errorf("at %d, got %+v, want %+v", h.step.Now, got, want)
		}
	}
	after(5000, StuckGroups{})
	after(5000, StuckGroups{Count: 2, Behind: 3, Longest: 10_000})
	// Once a message has taken 10 s, the others are given 20.
	h.answer(k, slices.Index(k.ids(), 4), Acknowledged)
	after(5000, StuckGroups{})
	after(5000, StuckGroups{Count: 1, Behind: 2, Longest: 20_000})
	h.answer(k, slices.Index(k.ids(), 1), Returned)
	after(5000, StuckGroups{Count: 1, Behind: 2, Longest: 25_000})
	h.drain(k)
	after(0, StuckGroups{})
}

func TestATransientMessageStaysFirstInItsGroupThroughACrash(t *testing.T) {
	h := newGroupedHarness(t, 1<<20)
	h.offerKeyed(keyedLetter{letter: letter{id: 1}, header: 1})
	h.publishTo(1)
	h.restart()
	if got, want := h.drain(h.consume(Consumer{Prefetch: 10})), []int{1, 2}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
