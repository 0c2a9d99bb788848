package index

import (
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/warren-mq/warren/broker/journal"
)

func noteDue(key journal.DueKey) journal.Note {
	return journal.Note{Due: key.Due, Attempts: uint32(key.Seq), Weight: 3}
}

func (f *pagedFixture) delayed(delays *Delays, lane journal.LaneID) (keys []journal.DueKey) {
	f.must(delays.Delayed(lane, journal.DueKey{}, func(seq uint64, note journal.Note) bool {
		keys = append(keys, journal.DueKey{Due: note.Due, Seq: seq})
		return note == noteDue(keys[len(keys)-1])
	}))
	return keys
}

func TestDelaysComeInOrderThoughSomeAreBuffered(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	f := newPagedFixture(t)
	const bufferBytes = 3000 * bufferedDelaySize
	delays := NewDelays(f.pager, bufferBytes)
	var model [2][]journal.DueKey
	for seq := range uint64(8 * smallDelayedLane) {
		lane := journal.LaneID(random.IntN(len(model)))
		keys := &model[lane]
		if last := len(*keys) - 1; last > 0 && random.IntN(5) == 0 {
			i := last - random.IntN(min(last, 2000)) // the latest are the likeliest to be buffered
			f.must(delays.Remove(lane, (*keys)[i].Seq, noteDue((*keys)[i])))
			(*keys)[i], *keys = (*keys)[last], (*keys)[:last]
			continue
		}
		key := journal.DueKey{Due: 1 + random.Int64N(10_000), Seq: seq}
		f.must(delays.Add(lane, seq, noteDue(key)))
		*keys = append(*keys, key)
	}
	for i, want := range model {
		lane := journal.LaneID(i)
		slices.SortFunc(want, journal.DueKey.Compare)
		count, weight := delays.Sum(lane)
		if got := f.delayed(delays, lane); !slices.Equal(got, want) || count != int64(len(want)) || weight != 3*count {
			t.Errorf("of %d delays, %d are counted and %d read", len(want), count, len(got))
		}
		f.must(delays.Drop(lane))
	}
	if _, pages := f.pager.Usage(); pages > 0 || delays.room != bufferBytes/bufferedDelaySize {
		t.Errorf("with no delays, %d bytes of pages are in use, and the buffers have room for %d", pages, delays.room)
	}
}

func TestRandomDelaysShareTheirPagesAndAreNeverMissed(t *testing.T) {
	const count = 100_000
	random := rand.New(rand.NewPCG(2, 0))
	f := newPagedFixture(t)
	delays := NewDelays(f.pager, fixtureCache/2)
	add := func(seq uint64) {
		f.must(delays.Add(1, seq, noteDue(journal.DueKey{Due: 1 + random.Int64N(1<<30), Seq: seq})))
	}
	for seq := range uint64(count) {
		add(seq)
	}
	if transfers := f.transfers.Load(); transfers > count/10 {
		t.Errorf("%d delays took %d reads and writes", count, transfers)
	}
	var (
		done   atomic.Bool
		writer sync.WaitGroup
	)
	writer.Go(func() {
		for seq := uint64(count); !done.Load() && seq < 2*count; seq++ {
			add(seq)
		}
	})
	for range 3 {
		keys := slices.DeleteFunc(f.delayed(delays, 1), func(key journal.DueKey) bool { return key.Seq >= count })
		if len(keys) != count || !slices.IsSortedFunc(keys, journal.DueKey.Compare) {
			t.Errorf("while delays were moving, %d of %d were read", len(keys), count)
		}
	}
	done.Store(true)
	writer.Wait()
}
