package queue

import (
	"slices"
	"testing"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/wire"
)

func TestATimeToLiveOfZeroReachesAWaitingConsumerWithNoMemoryToSpare(t *testing.T) {
	h := newHarness(t, settingsOf(t, wire.Table{{Name: "x-message-ttl", Value: wire.Int(0)}}), 0)
	k := h.consume(Consumer{NoAck: true})
	for id, persistent := range []bool{true, false} {
		m := letter{id: id, persistent: persistent}.message(h.step.Now)
		h.put(m, h.q.Enqueue(&h.step, m))
		h.step.Now++ // reading it back would take time
		h.settle()
	}
	if !slices.Equal(k.ids(), []int{0, 1}) {
		t.Fatalf("the consumer got %v", k.ids())
	}
}

func TestOnlyDeliveredPrioritiesAreMarkedAfterARestart(t *testing.T) {
	h := newHarness(t, settingsOf(t, wire.Table{{Name: "x-max-priority", Value: wire.Int(9)}}), 1<<20)
	for id, priority := range []uint8{0, 0, 9} {
		h.publish(letter{id: id, priority: priority, persistent: true})
	}
	h.consume(Consumer{Prefetch: 1})
	h.restart()
	var marked []int
	for _, got := range h.consume(Consumer{}).got {
		if got.redelivered {
			marked = append(marked, got.id)
		}
	}
	if !slices.Equal(marked, []int{2}) {
		t.Fatalf("%v are marked as redelivered", marked)
	}
}

func TestDamageWithholdsOnlyTheDamagedMessage(t *testing.T) {
	for name, allowance := range map[string]int64{"in the tail": 0, "in the head": 1 << 20} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, settingsOf(t, nil), allowance)
			m := letter{size: 100, persistent: true}
			for m.id = range 5 {
				message := m.message(h.step.Now)
				h.put(message, h.q.Enqueue(&h.step, message))
			}
			h.q.Evict()
			h.log.messages[journal.Placement{Lane: Lane(1, 0), Seq: 3}].payload = nil
			if got := h.consume(Consumer{NoAck: true}).ids(); !slices.Equal(got, []int{0, 1, 3, 4}) {
				t.Fatalf("the consumer got %v", got)
			}
			if counts := h.q.Counts(); counts != (Counts{Damaged: 1, Consumers: 1}) || len(h.log.messages) != 1 {
				t.Fatalf("the queue has %+v, and %d are stored", counts, len(h.log.messages))
			}
			purged := h.q.Purge(&h.step)
			h.settle()
			if purged != 1 || len(h.log.messages) != 0 {
				t.Fatalf("%d were purged, and %d are stored", purged, len(h.log.messages))
			}
		})
	}
}

// meteredReader counts the bytes that are fetched.
type meteredReader struct {
	journal.Source
	fetched *int
}

func (r meteredReader) Select(lane journal.LaneID, from, to uint64, choose journal.Chooser, visit func(uint64, []byte) bool) error {
	return r.Source.Select(lane, from, to, choose, func(seq uint64, payload []byte) bool {
		*r.fetched += len(payload)
		return visit(seq, payload)
	})
}

func TestDrainingReadsAboutWhatItDelivers(t *testing.T) {
	const small, large = 1000, 1 << 20
	h := newHarness(t, settingsOf(t, nil), 0)
	for id := range 300 {
		h.publish(letter{id: id, size: small})
	}
	h.publish(letter{id: 300, size: large, persistent: true})
	k := &taker{Consumer: Consumer{NoAck: true}}
	k.Outlet = k
	h.q.AddConsumer(&k.Consumer)
	fetched := 0
	sources := Sources{Log: meteredReader{h.log, &fetched}, Scratch: meteredReader{h.scratch, &fetched}}
	for load := h.q.NextLoad(false); load != nil; load = h.q.NextLoad(false) {
		_, err := load.Read(sources)
		h.must(err)
		h.must(h.q.Loaded(load))
		h.q.Advance(&h.step)
		h.q.Flush()
	}
	if delivered := 300*small + large; len(k.got) != 301 || fetched > delivered*11/10 {
		t.Fatalf("%d bytes were read for %d messages of %d in all", fetched, len(k.got), delivered)
	}
}

func TestManyMessagesComeBackInOrderAndPacked(t *testing.T) {
	const messages = 5 * packAt
	h := newHarness(t, settingsOf(t, nil), 1<<30)
	for id := range messages {
		h.q.Enqueue(&h.step, letter{id: id}.message(h.step.Now))
	}
	first := h.consume(Consumer{})
	h.q.RemoveConsumer(&first.Consumer)
	// They come back in five interleaved parts.
	for part := range 5 {
		var settlements []Settlement
		for i := part; i < messages; i += 5 {
			settlements = append(settlements, Settlement{first.got[i].entry, &first.Consumer, Interrupted})
		}
		h.q.Settle(&h.step, settlements)
	}
	if h.q.Footprint().State == 0 {
		t.Fatal("none are packed")
	}
	if got := h.consume(Consumer{}).ids(); !slices.Equal(got, first.ids()) {
		t.Fatal("they came again in another order")
	}
}
