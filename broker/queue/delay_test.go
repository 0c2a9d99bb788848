package queue

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/warren-mq/warren/broker/journal"
)

func (h *harness) publishDelayed(id int, delay int64) {
	m := letter{id: id}.message(h.step.Now)
	defer m.Release()
	h.put(m, h.q.EnqueueDelayed(&h.step, m, h.step.Now+delay))
}

// purge is Purge as the broker does it.
func (h *harness) purge() (count int64) {
	for {
		purged, scan := h.q.PurgeDelayed(&h.step)
		count += purged
		if scan == nil {
			return count + h.q.Purge(&h.step)
		}
		h.store()
		h.runScan(scan)
	}
}

func TestDelayedMessagesLeaveInOrderAfterARestart(t *testing.T) {
	h := newHarness(t, settingsOf(t, nil), 1<<20)
	for id, delay := range []int64{300, 100, 100, 200} {
		h.publishDelayed(id, delay)
	}
	h.settle()
	h.restart()
	h.pass(200)
	if !slices.Equal(h.dead, []death{{1, Due}, {2, Due}, {3, Due}}) || h.q.Advance(&h.step) != h.step.Now+100 {
		t.Fatalf("%v left, and the next is due at %d", h.dead, h.q.Advance(&h.step))
	}
}

func TestMessagesThatAreDueMuchLaterTakeNoMemory(t *testing.T) {
	h := newHarness(t, settingsOf(t, nil), 1<<20)
	for id := range 1000 {
		h.publishDelayed(id, 3_600_000-int64(id))
	}
	h.settle()
	first := h.step.Now + 3_600_000 - 999
	if wake := h.q.Advance(&h.step); h.q.TimerMemory() > 0 || wake != first-delayLead || h.q.Counts().Delayed != 1000 {
		t.Fatalf("%+v take %d bytes, and the queue wakes at %d", h.q.Counts(), h.q.TimerMemory(), wake)
	}
	h.pass(first - h.step.Now)
	if !slices.Equal(h.dead, []death{{999, Due}}) {
		t.Fatalf("%v left", h.dead)
	}
}

// Messages arrive while scans are under way, commits come late, and the clock may step back.
func TestEachDelayedMessageIsReleasedOnceAndInOrderWhateverOverlaps(t *testing.T) {
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 0))
		h := newHarness(t, settingsOf(t, nil), 0)
		h.q.durable, h.holdLog, h.step.Now = seed%2 == 0, true, 1_000_000
		const count = 4 * maxNear
		due := map[uint64]int64{}
		var (
			scan     *Scan
			read     bool
			previous journal.DueKey
		)
		for published := 0; published < count || len(due) > 0; {
			longest := []int64{10, 2 * delayLead, 3 * delayWindow}[random.IntN(3)]
			for n := random.IntN(4000); n > 0 && published < count; n-- {
				delay := 1 + random.Int64N(longest)
				published++
				due[uint64(published)] = h.step.Now + delay
				h.publishDelayed(published, delay)
			}
			h.step.Now += random.Int64N(100) + int64(published/count*500)
			if seed >= 2 && random.IntN(10) == 0 {
				h.step.Now, previous = h.step.Now-200, journal.DueKey{}
			}
			h.q.Advance(&h.step)
			for _, e := range h.q.TakeLeaving(count) {
				if due[e.Seq] != e.deadline || e.deadline > h.step.Now || e.dueKey().Before(previous) {
					t.Fatalf("seed %d: at %d, %+v came after %+v, and was due at %d", seed, h.step.Now, e, previous, due[e.Seq])
				}
				previous = e.dueKey()
				delete(due, e.Seq)
				h.q.Forwarded(&h.step, e)
			}
			h.store()
			switch {
			case scan == nil:
				scan, read = h.q.NextScan(h.step.Now), false
			case !read:
				h.commit(scan.After)
				h.must(scan.Read(h.sources()))
				read = true
			default:
				h.q.Scanned(&h.step, scan)
				scan = nil
			}
			if got := h.q.Counts().Delayed; got != int64(len(due)) || h.q.TimerMemory() > 2*maxNear*32 {
				t.Fatalf("seed %d: %d of %d are counted, in %d bytes", seed, got, len(due), h.q.TimerMemory())
			}
		}
	}
}

func retrying(t *testing.T, delay int64, count int) (*harness, *taker) {
	settings := settingsOf(t, nil)
	settings.Retry = Retry{Failed: true, Min: delay, Max: delay}
	h := newHarness(t, settings, 1<<30)
	for id := range count {
		m := letter{id: id, persistent: true}.message(h.step.Now)
		h.put(m, h.q.Enqueue(&h.step, m))
		m.Release()
	}
	k := h.consume(Consumer{})
	h.q.RemoveConsumer(&k.Consumer)
	var failed []Settlement
	for _, got := range k.got[1:] {
		failed = append(failed, Settlement{got.entry, &k.Consumer, Failed})
	}
	k.got = k.got[:1]
	h.q.Settle(&h.step, failed)
	h.settle()
	return h, k
}

func TestRetriesThatNobodyTakesStayInStorage(t *testing.T) {
	const count = 2 * maxReadyRetries
	h, _ := retrying(t, 100, count+1)
	h.pass(100)
	if counts := h.q.Counts(); counts.Ready > maxReadyRetries*3/2 || counts.Ready+counts.Delayed != count {
		t.Fatalf("the queue has %+v", counts)
	}
	if k := h.consume(Consumer{}); len(k.got) != count || !slices.IsSorted(k.ids()) {
		t.Fatalf("%d came back", len(k.got))
	}
}

func TestAPurgeTakesStoredRetriesInStepsAndSparesWhatIsOut(t *testing.T) {
	const count = 2 * maxNear
	h, k := retrying(t, 60_000, count+1)
	if purged := h.purge(); purged != count {
		t.Fatalf("%d were purged", purged)
	}
	h.settle()
	if len(h.log.messages) != 1 || h.q.Counts().Held() != 1 {
		t.Fatalf("%d messages are stored for %+v", len(h.log.messages), h.q.Counts())
	}
	h.answer(k, 0, Failed)
	h.restart()
	h.pass(60_000)
	expect(t, h.consume(Consumer{}), 0)
}
