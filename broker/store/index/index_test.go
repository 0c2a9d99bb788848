package index

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store/crashfs"
	"github.com/warren-mq/warren/broker/store/disk"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func apply(t testing.TB, x *Index, at *Position, b *journal.Batch) {
	t.Helper()
	must(t, x.Apply(b.Data, *at))
	*at += Position(len(b.Data))
	b.Data = b.Data[:0]
}

func heap() int {
	runtime.GC()
	runtime.GC() // The second empties the pools.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestSizeIsInProportion(t *testing.T) {
	const n = 200_000
	random, payload := rand.New(rand.NewPCG(1, 1)), make([]byte, 400)
	put := func(b *journal.Batch, i uint64, size int) {
		b.Put(payload[:size], 1, journal.Placement{Lane: 1, Seq: i})
	}
	for _, c := range []struct {
		name  string
		limit float64 // bytes for each of n
		step  func(b *journal.Batch, i uint64)
	}{
		{"one size", 7, func(b *journal.Batch, i uint64) { put(b, i, 200) }},
		{"many sizes", 9, func(b *journal.Batch, i uint64) { put(b, i, 200+random.IntN(200)) }},
		{"with notes", 19, func(b *journal.Batch, i uint64) {
			put(b, i, 200)
			b.Annotate(1, i, journal.Note{Attempts: uint32(i), Weight: 1024})
		}},
		{"one in 200 survives", 0.2, func(b *journal.Batch, i uint64) {
			put(b, i, 200)
			if i > 1000 && i%200 != 0 {
				b.Settle(1, i-1000, i-1000, 1)
			}
		}},
		{"one message comes back for ever", 0.05, func(b *journal.Batch, i uint64) {
			if i == 1 {
				put(b, i, 200)
			}
			b.Annotate(1, 1, journal.Note{Attempts: uint32(i)})
		}},
		{"metadata of 32 bytes", 48, func(b *journal.Batch, i uint64) { b.Set(fmt.Sprintf("%016d", i), payload[:16]) }},
	} {
		x := New(crashfs.New().Temp, 1<<30) // so that all of it is in memory
		b := journal.Batch{Data: make([]byte, 0, 1024)}
		before, at := heap(), At(1, 0)
		for i := uint64(1); i <= n; i++ {
			c.step(&b, i)
			apply(t, x, &at, &b)
		}
		cost := float64(heap()-before) / n
		t.Logf("%s: %.2f bytes", c.name, cost)
		if cost > c.limit {
			t.Errorf("%s: over the limit of %v", c.name, c.limit)
		}
		runtime.KeepAlive(x)
	}
}

// Memory is measured with a view open, and in an index that is loaded from it.
func TestMemoryLevelsOff(t *testing.T) {
	const cache, messages, perLane = 256 << 10, 600_000, 200
	for name, c := range map[string]struct{ lanes, fanout int }{
		"one lane": {1, 1}, "a fanout": {100, 100}, "pairs": {2, 2}, "many lanes": {30_000, 1},
	} {
		dir := disk.OS(t.TempDir())
		x, loaded := New(dir.Temp, cache), New(dir.Temp, cache)
		before, at := heap(), At(1, 0)
		expect := func(when string, indexes int) {
			if used, limit := heap()-before, indexes*(3*cache/2+perLane*c.lanes); used > limit {
				t.Errorf("%s, %s: %d bytes are in use, over the limit of %d", name, when, used, limit)
			}
		}
		var b journal.Batch
		var placements []journal.Placement
		for i := range messages {
			placements = append(placements, journal.Placement{Lane: journal.LaneID(i / 4 % c.lanes), Seq: uint64(i + 1)})
			if c.fanout > 1 {
				placements[len(placements)-1].Lane = journal.LaneID(i % c.lanes)
			}
			if len(placements) == c.fanout {
				b.Put([]byte("payload"), 1, placements...)
				placements = placements[:0]
			}
			if len(b.Data) > 4096 || i == messages-1 {
				apply(t, x, &at, &b)
			}
		}
		view := x.View()
		expect("with a view", 1)
		var size int64
		must(t, view.WriteLanes(func(chunk []byte) error {
			size += int64(len(chunk))
			return loaded.Load(chunk, map[uint32]uint32{1: 1})
		}))
		expect("after loading", 2)
		if got, want := loaded.Totals(), x.Totals(); got.Messages != messages || got.LiveBytes != want.LiveBytes || size > view.EncodedSize {
			t.Errorf("%s: %+v was loaded from %d bytes, want %+v", name, got, size, want)
		}
		view.Close()
		x.Close()
		loaded.Close()
	}
}

func contents(t *testing.T, x *Index) map[uint64]Entry {
	entries := map[uint64]Entry{}
	must(t, x.Walk(1, func(e Entry) error { entries[e.Seq] = e; return nil }))
	return entries
}

func reclaimAll(t *testing.T, x *Index) (steps int) {
	for ; x.WantsReclaim(); steps++ {
		_, err := x.Reclaim()
		must(t, err)
	}
	return steps
}

// One long lane, so that blocks are emptied, merged and paged, with views taken on the way.
func TestLongLaneAgreesWithAMap(t *testing.T) {
	for seed := range uint64(12) {
		random, dir := rand.New(rand.NewPCG(seed, 1)), crashfs.New()
		x := New(dir.Temp, 2<<10<<seed)
		var last uint64
		var offset int64
		position := func(segment uint32) Position {
			offset += 8 + random.Int64N(1<<random.IntN(14))
			return At(segment, offset)
		}
		want := map[uint64]Entry{}
		put := func(seq uint64) {
			m := Message{Seq: seq, At: position(1 + random.Uint32N(2)), Size: random.Uint32N(3), Sum: random.Uint32(), Sharers: random.Uint32N(2)}
			must(t, x.Put(1, m, 1))
			want[seq] = Entry{Message: m}
		}
		for round := range 12 {
			view, frozen := x.View(), maps.Clone(want)
			for range random.IntN(2500) {
				last += 1 + random.Uint64N(20)/19
				put(last)
			}
			for range 600 {
				seq := []uint64{random.Uint64N(last + 2), last - min(last, random.Uint64N(300))}[random.IntN(8)/7]
				e, live := want[seq]
				switch random.IntN(7) {
				case 0, 1:
					to := seq + random.Uint64N(1<<random.IntN(9))
					must(t, x.Settle(1, seq, to, 0))
					for ; seq <= to; seq++ {
						delete(want, seq)
					}
					continue
				case 2:
					put(seq + 1)
					continue
				case 3, 4:
					var b journal.Batch
					e.Note, e.Noted = journal.Note{Due: random.Int64() * int64(round/4%2), Weight: 1}, true
					b.Annotate(1, seq, e.Note)
					apply(t, x, new(Position), &b)
				default:
					to := position(3)
					must(t, x.Move([]Move{{Placement: journal.Placement{Lane: 1, Seq: seq}, From: e.At, To: to}}))
					e.At, e.Sharers = to, 0
				}
				if live {
					want[seq] = e
				}
			}
			if round%4 == 3 { // A purge leaves a few at each end.
				from, to := random.Uint64N(20), last-random.Uint64N(20)
				must(t, x.Settle(1, from, to, 0))
				maps.DeleteFunc(want, func(seq uint64, _ Entry) bool { return from <= seq && seq <= to })
			}

			loaded := New(dir.Temp, 8<<10)
			err := view.WriteLanes(func(chunk []byte) error { return loaded.Load(chunk, map[uint32]uint32{1: 1, 2: 2, 3: 3}) })
			if err != nil || !maps.Equal(contents(t, loaded), frozen) {
				t.Fatalf("seed %d: the view changed (%v)", seed, err)
			}
			view.Close()
			if !maps.Equal(contents(t, x), want) || x.Totals().Messages != int64(len(want)) {
				t.Fatalf("seed %d: the index differs", seed)
			}
			if seqs := slices.Sorted(maps.Keys(want)); len(seqs) > 0 {
				info := journal.LaneInfo{ID: 1, Count: int64(len(seqs)), Weight: x.Lanes()[0].Weight, First: seqs[0], Last: seqs[len(seqs)-1]}
				for _, e := range want {
					info.Delayed += min(e.Note.Due, 1)
				}
				info.DelayedWeight = info.Delayed
				if got := x.Lanes()[0]; got != info {
					t.Fatalf("seed %d: the lane is %+v, want %+v", seed, got, info)
				}
			}
		}
		must(t, x.Settle(1, 0, math.MaxUint64, 0))
		reclaimAll(t, x)
		_, paged := x.pager.Usage()
		if totals := x.Totals(); totals != (Totals{}) || x.LiveIn(1)|x.LiveIn(2)|x.LiveIn(3)|x.resident.bytes|x.sharing.bytes|paged != 0 {
			t.Fatalf("seed %d: an empty index has %+v, and %d bytes of pages", seed, totals, paged)
		}
	}
}

// A reader must never miss a message, whatever the writer does around it.
func TestReadersRaceWithPaging(t *testing.T) {
	const count, keepEvery = 20_000, 100
	x := New(crashfs.New().Temp, 16<<10)
	for seq := uint64(1); seq <= count; seq++ {
		must(t, x.Put(1, Message{Seq: seq, At: At(1, int64(seq))}, 1))
	}
	var done atomic.Bool
	var readers sync.WaitGroup
	readers.Go(func() {
		for !done.Load() {
			kept := 0
			err := x.Walk(1, func(e Entry) error {
				if e.Seq%keepEvery == 0 {
					kept++
				}
				return nil
			})
			if err != nil || kept != count/keepEvery {
				t.Errorf("%d messages were seen (%v), want %d", kept, err, count/keepEvery)
				return
			}
		}
	})
	defer readers.Wait()
	defer done.Store(true)
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(count) {
		if seq := uint64(i); seq%keepEvery != 0 {
			must(t, x.Settle(1, seq, seq, 1))
		}
	}
}

// countingFile counts the reads of a temporary file.
type countingFile struct {
	disk.TempFile
	reads *int
}

func (f countingFile) ReadAt(buffer []byte, offset int64) (int, error) {
	*f.reads++
	return f.TempFile.ReadAt(buffer, offset)
}

func TestPurgeOfALongLaneIsDoneInSteps(t *testing.T) {
	const count = 300_000
	var reads int
	x := New(func() (disk.TempFile, error) {
		file, err := crashfs.New().Temp()
		return countingFile{file, &reads}, err
	}, 64<<10)
	for seq := uint64(1); seq <= count; seq++ {
		must(t, x.Put(1, Message{Seq: seq, At: At(1, int64(seq))}, 1))
	}
	var retried journal.Batch
	retried.Annotate(1, 3, journal.Note{Due: 5, Attempts: 1, Weight: 1})
	must(t, x.Apply(retried.Data, 0))
	reads = 0
	must(t, x.Settle(1, 11, count, count-10)) // The first ten are with a consumer, and one of them has been delayed.
	want := []journal.LaneInfo{{ID: 1, Count: 10, Weight: 10, First: 1, Last: 10, Delayed: 1, DelayedWeight: 1}}
	if got := x.Lanes(); reads > 4 || !slices.Equal(got, want) {
		t.Fatalf("the purge read %d pages, and left %+v", reads, got)
	}
	if steps := reclaimAll(t, x); steps < 50 || x.LiveIn(1) != 10*recordOverhead {
		t.Fatalf("after %d steps, %d bytes are live", steps, x.LiveIn(1))
	}
}

func TestShortQueueAllocatesNothing(t *testing.T) {
	for _, fanout := range []int{1, 3, 2} {
		x, at, seq := New(crashfs.New().Temp, 1<<20), At(1, 0), uint64(0)
		var b journal.Batch
		if fanout == 2 { // A consumer sits on a whole block of old messages.
			for seq < blockSlots {
				seq++
				must(t, x.Put(0, Message{Seq: seq, At: at}, 1))
			}
		}
		placements := make([]journal.Placement, fanout)
		allocations := testing.AllocsPerRun(1000, func() {
			seq++
			for i := range placements {
				placements[i] = journal.Placement{Lane: journal.LaneID(i), Seq: seq}
			}
			b.Put([]byte("payload"), 1, placements...)
			apply(t, x, &at, &b)
			for _, p := range placements {
				b.Settle(p.Lane, seq, seq, 1)
			}
			apply(t, x, &at, &b)
		})
		if allocations > 0 {
			t.Errorf("a message for %d lanes takes %v allocations", fanout, allocations)
		}
	}
}
