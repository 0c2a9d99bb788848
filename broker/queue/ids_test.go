package queue

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/wire"
)

func windowOf(t *testing.T, milliseconds int64) Settings {
	return settingsOf(t, wire.Table{{Name: "x-deduplication-window", Value: wire.Int(milliseconds)}, {Name: "x-max-length", Value: wire.Int(0)}})
}

func cacheOf(t *testing.T, size int64) Settings {
	s := windowOf(t, 1_000_000_000)
	s.Type, s.CacheSize = Quorum, size
	return s
}

func uniqueIDs(t *testing.T) Settings {
	s := settingsOf(t, nil)
	s.UniqueIDs = true
	return s
}

func keyed(key int) letter { return letter{id: key, key: key, persistent: true} }

// publishKeys publishes those from one key up to another, a hundred each millisecond, and counts the ones accepted.
func (h *harness) publishKeys(from, to int) (accepted int) {
	for ; from < to; from += 100 {
		var letters []letter
		for key := from; key < min(from+100, to); key++ {
			letters = append(letters, keyed(key))
		}
		h.step.Now++
		accepted += h.offer(h.lookUp(letters...))
		h.settle()
	}
	return accepted
}

func (h *harness) pass(milliseconds int64) {
	h.step.Now += milliseconds
	h.settle()
}

func TestAnIDIsRememberedOnlyAsWellAsItsMessage(t *testing.T) {
	h := newHarness(t, windowOf(t, 100), 1<<20)
	kept, lost := letter{id: 1, persistent: true}, letter{id: 2}
	if !h.publish(kept) || !h.publish(lost) || h.publish(kept) || h.publish(lost) {
		t.Fatal("only the first of each should be accepted")
	}
	h.restart()
	if h.publish(kept) || !h.publish(lost) {
		t.Fatal("after a restart, only the transient message should be accepted again")
	}
	lost.persistent = true
	if !h.publish(lost) {
		t.Fatal("a transient original stood in for a persistent copy")
	}
	h.pass(100)
	if !h.publish(kept) {
		t.Fatal("an id outlived its window")
	}
	h.pass(100 + sweepGather)
	if left := h.log.idCount() + h.scratch.idCount(); left > 0 || h.q.IDBytes() > 0 {
		t.Fatalf("after the window, %d ids are stored in %d bytes", left, h.q.IDBytes())
	}
}

func TestAMessageCanSayHowLongAnExchangeRemembersIt(t *testing.T) {
	h := newHarness(t, cacheOf(t, 10), 1<<20)
	headers := wire.Table{{Name: DeduplicationHeader, Value: wire.String("a")}, {Name: "x-cache-ttl", Value: wire.Int(10)}}
	m := message.Of(message.Envelope{Address: wire.NewAddress("x", ""), Properties: wire.NoProperties.With(wire.Headers, headers.Raw())}, nil)
	h.q.Remember(&h.step, m)
	if !h.q.Duplicate(&h.step, m) {
		t.Error("the id was not remembered")
	}
	h.step.Now += 10
	if h.q.Duplicate(&h.step, m) {
		t.Error("the id outlived its header")
	}
}

func TestIDsTakeNoMoreMemoryTheMoreThereAre(t *testing.T) {
	const count = 20_000
	for name, settings := range map[string]Settings{"window": windowOf(t, 60_000), "cache": cacheOf(t, count), "unique": uniqueIDs(t)} {
		h := newHarness(t, settings, 0)
		if accepted := h.publishKeys(1, count+1); accepted != count || h.q.TimerMemory() > 3*generationSize*idMemory {
			t.Errorf("%s: %d ids take %d bytes", name, accepted, h.q.TimerMemory())
		}
		h.pass(generationAge)
		h.pass(generationAge)
		if idle := h.q.TimerMemory(); idle > 100*idMemory {
			t.Errorf("%s: idle ids take %d bytes", name, idle)
		}
		h.restart()
		if accepted := h.publishKeys(count-200, count+2); accepted != 1 {
			t.Errorf("%s: after a restart, %d were taken for new", name, accepted)
		}
	}
}

// Storage is read before the original is in it, and the queue has forgotten the original by the time the copy is offered.
func TestALookupSeesWhatWasAddedWhileItRan(t *testing.T) {
	for name, settings := range map[string]Settings{"window": windowOf(t, 60_000), "unique": uniqueIDs(t)} {
		h := newHarness(t, settings, 0)
		early := h.lookUp(keyed(1), keyed(1_000_000))
		h.publishKeys(1, 5*generationSize)
		if accepted := h.offer(early); accepted != 1 {
			t.Errorf("%s: %d were taken for new, want 1", name, accepted)
		}
	}
}

func TestAnIDStaysInMemoryUntilItIsCommitted(t *testing.T) {
	h := newHarness(t, windowOf(t, 60_000), 0)
	h.holdLog = true
	h.publishKeys(1, 3*generationSize)
	h.pass(3 * generationAge)
	if accepted := h.publishKeys(1, 3*generationSize); accepted > 0 || h.log.idCount() > 0 {
		t.Fatalf("%d duplicates passed, with %d ids committed", accepted, h.log.idCount())
	}
}

func TestASweepSparesAnIDThatCameAgainWhileItRan(t *testing.T) {
	h := newHarness(t, windowOf(t, 10_000), 0)
	h.publishKeys(1, 3)
	h.step.Now += 20_000
	scan := h.q.NextScan(h.step.Now)
	h.must(scan.Read(h.sources()))
	h.offer(h.lookUp(keyed(1)))
	for range 3 {
		h.step.Now += generationAge
		h.store()
	}
	h.q.Scanned(&h.step, scan)
	h.settle()
	if h.log.idCount() != 1 || h.publish(keyed(1)) {
		t.Fatalf("%d ids are left, and should be just the one that came again", h.log.idCount())
	}
}

func TestALargeCacheKeepsAtLeastItsSizeAndLittleMore(t *testing.T) {
	const size = 2 * sweepSample
	h := newHarness(t, cacheOf(t, size), 0)
	for next := 1; next < 2*size; next += 1000 {
		h.publishKeys(next, next+1000)
		if count := h.log.idCount(); count > size+size/8 || count < min(size, next) {
			t.Fatalf("after %d ids, the cache has %d", next, count)
		}
	}
	last := int(h.q.Totals().Published)
	if recent, old := h.publishKeys(last-size+1, last+1), h.publishKeys(1, 101); recent != 0 || old != 100 {
		t.Fatalf("%d of the latest ids, and %d of the first hundred, were forgotten", recent, old)
	}
}

func TestASmallCacheMakesRoomAmongTheIDsThatItInherited(t *testing.T) {
	h := newHarness(t, cacheOf(t, 3), 0)
	for key := 1; key <= 5; key++ {
		h.publishKeys(key, key+1)
		h.restart()
	}
	if recent := h.publishKeys(3, 6); recent != 0 || h.log.idCount() != 3 {
		t.Fatalf("the cache has %d ids, and forgot %d of the latest", h.log.idCount(), recent)
	}
}

func TestAPurgeFreesIDsAtOnceAndRemovesThemLater(t *testing.T) {
	for _, crash := range []bool{false, true} {
		t.Run(strconv.FormatBool(crash), func(t *testing.T) {
			const count = 3 * sweepRemovals
			h := newHarness(t, uniqueIDs(t), 0)
			h.publishKeys(1, count+1)
			h.consume(Consumer{Prefetch: 1})
			h.q.Purge(&h.step)
			if log, _ := h.step.Records(); len(log.Data) > 4096 {
				t.Fatalf("the purge wrote %d bytes with the queue locked", len(log.Data))
			}
			h.store()
			if crash {
				h.restore()
			}
			// The first is with the consumer.
			letters := []letter{keyed(1), keyed(2), keyed(count), keyed(count)}
			if accepted := h.offer(h.lookUp(letters...)); accepted != 2 {
				t.Fatalf("%d were accepted before the sweep, want 2", accepted)
			}
			h.settle()
			if accepted := h.offer(h.lookUp(letters...)); accepted != 0 || h.log.idCount() != 3 {
				t.Fatalf("after the sweep %d were accepted, and %d ids are stored", accepted, h.log.idCount())
			}
		})
	}
}

func TestOnlyTheMessageThatHoldsAnIDFreesIt(t *testing.T) {
	h := newHarness(t, uniqueIDs(t), 0)
	h.publish(keyed(1))
	deadLetter := h.lookUp(keyed(1))
	h.q.UseLookup(&deadLetter.lookup)
	h.put(deadLetter.messages[0], h.q.Enqueue(&h.step, deadLetter.messages[0]))
	h.settle()
	h.restart()
	k := h.consume(Consumer{})
	h.answer(k, 1, Acknowledged)
	if h.publish(keyed(1)) {
		t.Fatal("the id was freed by another message")
	}
	h.answer(k, 0, Acknowledged)
	if h.log.idCount() != 0 || !h.publish(keyed(1)) {
		t.Fatal("the id was not freed")
	}
}

// Lookups overlap each other, commits come late, and sweeps run in between.
func TestWindowsAgreeWithAMapWhateverOverlaps(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		const window = 3000
		h := newHarness(t, windowOf(t, window), 0)
		until := map[int]int64{}
		var waiting []*publishing
		for range 400 {
			h.holdLog = random.IntN(3) > 0
			h.pass(random.Int64N(400))
			waiting = append(waiting, h.lookUp(keyed(1+random.IntN(20))))
			for len(waiting) > random.IntN(12) {
				last := len(waiting) - 1
				i := random.IntN(len(waiting))
				p := waiting[i]
				waiting[i], waiting = waiting[last], waiting[:last]
				key := idOf(p.messages[0])
				fresh := until[key] <= h.step.Now
				if fresh {
					until[key] = h.step.Now + window
				}
				if accepted := h.offer(p) == 1; accepted != fresh {
					t.Fatalf("seed %d: id %d was accepted: %v", seed, key, accepted)
				}
				h.settle()
			}
		}
		h.holdLog = false
		h.pass(2 * window)
		if h.log.idCount() > 0 {
			t.Fatalf("seed %d: %d ids were never removed", seed, h.log.idCount())
		}
	}
}
