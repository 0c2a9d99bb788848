package queue

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/warren-mq/warren/broker/wire"
)

func (h *harness) publishIDs(ids ...int) {
	for _, id := range ids {
		h.publish(letter{id: id, persistent: true})
	}
}

func expect(t *testing.T, k *taker, ids ...int) {
	t.Helper()
	if !slices.Equal(k.ids(), ids) {
		t.Fatalf("the consumer holds %v, want %v", k.ids(), ids)
	}
}

func TestEqualsTakeTurnsAndLowerPrioritiesGetTheRest(t *testing.T) {
	h := newHarness(t, settingsOf(t, nil), 1<<20)
	low, a, b := h.consume(Consumer{Priority: -1}), h.consume(Consumer{Prefetch: 2}), h.consume(Consumer{Prefetch: 2})
	h.publishIDs(1, 2, 3, 4, 5)
	h.answer(b, 0, Acknowledged)
	h.publishIDs(6, 7)
	expect(t, a, 1, 3)
	expect(t, b, 4, 6)
	expect(t, low, 5, 7)
}

func TestAHigherPriorityTakesOverOnceTheActiveConsumerHasFinished(t *testing.T) {
	h := newHarness(t, settingsOf(t, wire.Table{
		{Name: "x-single-active-consumer", Value: wire.Bool(true)}, {Name: "x-queue-type", Value: wire.String("quorum")},
	}), 1<<20)
	first, second := h.consume(Consumer{}), h.consume(Consumer{})
	h.publishIDs(1)
	high := h.consume(Consumer{Priority: 1})
	h.publishIDs(2)
	expect(t, first, 1)
	expect(t, high)
	h.answer(first, 0, Acknowledged)
	expect(t, high, 2)
	h.q.RemoveConsumer(&high.Consumer)
	h.publishIDs(3)
	expect(t, first, 3)
	expect(t, second)
}

func TestABacklogTakesNoMemory(t *testing.T) {
	const allowance = 10_000
	h := newHarness(t, settingsOf(t, nil), allowance)
	for id := range 2000 {
		h.publish(letter{id: id, size: 500, persistent: id%2 == 0})
	}
	if entries := h.q.lanes[0].head.Len(); h.q.resident > allowance || entries > 20 {
		t.Fatalf("the queue has %d entries and %d bytes in memory", entries, h.q.resident)
	}
	if k := h.consume(Consumer{}); len(k.got) != 2000 || !slices.IsSorted(k.ids()) || h.q.resident > allowance {
		t.Fatalf("%d unacknowledged messages take %d bytes", len(k.got), h.q.resident)
	}
}

func TestAnEditedTimeToLiveAppliesToWaitingMessages(t *testing.T) {
	ttl := func(ms int64) Settings {
		return settingsOf(t, wire.Table{{Name: "x-message-ttl", Value: wire.Int(ms)}})
	}
	for _, allowance := range []int64{0, 1 << 20} {
		h := newHarness(t, ttl(100), allowance)
		h.publishIDs(1, 2, 3)
		h.q.Configure(ttl(1000))
		h.step.Now += 500
		if h.settle(); h.q.Counts().Ready != 3 {
			t.Fatalf("a longer time to live left %+v", h.q.Counts())
		}
		h.q.Configure(ttl(400))
		if h.settle(); h.q.Counts().Ready != 0 {
			t.Fatalf("a shorter time to live left %+v", h.q.Counts())
		}
	}
}

func TestATimeToLiveOfZeroGivesOneDelivery(t *testing.T) {
	h := newHarness(t, settingsOf(t, wire.Table{{Name: "x-message-ttl", Value: wire.Int(0)}}), 1<<20)
	k := h.consume(Consumer{})
	h.publishIDs(1)
	h.answer(k, 0, Returned)
	if h.settle(); h.q.Counts().Held() != 0 || h.q.Totals().Delivered != 1 {
		t.Fatalf("a requeue in the same millisecond left %+v, after %+v", h.q.Counts(), h.q.Totals())
	}
}

func TestRefusalsBehindATailTakeNoMemoryAndAreNotDelivered(t *testing.T) {
	h := newHarness(t, settingsOf(t, wire.Table{
		{Name: "x-max-length", Value: wire.Int(2)}, {Name: "x-overflow", Value: wire.String("reject-publish-dlx")},
		{Name: "x-dead-letter-exchange", Value: wire.String("dead")},
	}), 0)
	for id := range 1000 {
		h.publishIDs(id)
	}
	roomier := *h.q.Settings()
	roomier.MaxLength++
	h.q.Configure(roomier)
	h.publishIDs(1000, 1001)
	if kept := len(h.q.lane(0).tail.except); kept > 1 {
		t.Errorf("the tail has %d exceptions", kept)
	}
	expect(t, h.consume(Consumer{}), 0, 1, 1000)
}

func TestAQuorumQueueServesTwoHighPrioritiesToOneNormal(t *testing.T) {
	for _, allowance := range []int64{0, 1 << 20} {
		h := newHarness(t, settingsOf(t, wire.Table{{Name: "x-queue-type", Value: wire.String("quorum")}}), allowance)
		for id, priority := range []uint8{9, 5, 9, 4, 0, 9, 9, 9, 9, 9} {
			h.publish(letter{id: id, priority: priority})
		}
		expect(t, h.consume(Consumer{}), 0, 1, 2, 5, 6, 3, 7, 8, 4, 9)
	}
}

func TestMessagesThatComeBackOneByOneDoNotShiftTheHeadEachTime(t *testing.T) {
	const count = 2000
	h := newHarness(t, settingsOf(t, nil), 1<<30)
	k := h.consume(Consumer{})
	for id := range count {
		h.publish(letter{id: id})
	}
	h.q.RemoveConsumer(&k.Consumer)
	for random := rand.New(rand.NewPCG(1, 0)); len(k.got) > 0; {
		h.answer(k, random.IntN(len(k.got)), Returned)
	}
	if placed := h.q.lane(0).head.Len(); placed > count/50 {
		t.Errorf("%d messages were each sorted into the head", placed)
	}
	if ids := h.consume(Consumer{}).ids(); len(ids) != count || !slices.IsSorted(ids) {
		t.Errorf("they came again as %v", ids)
	}
}
