package index

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/warren-mq/warren/broker/journal"
)

func apply(t *testing.T, x *Index, at *Position, b *journal.Batch) {
	t.Helper()
	if err := x.Apply(b.Data, *at); err != nil {
		t.Fatal(err)
	}
	*at += Position(len(b.Data))
	b.Data = b.Data[:0]
}

func heap() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestMemoryIsInProportion(t *testing.T) {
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
			b.Annotate(1, i, journal.Note{Due: 1.8e12 + int64(i), Weight: 1024})
		}},
		{"one in 200 survives", 0.2, func(b *journal.Batch, i uint64) {
			if put(b, i, 200); i > 1000 && i%200 != 0 {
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
		var x Index
		b := journal.Batch{Data: make([]byte, 0, 1024)}
		before, at := heap(), At(1, 0)
		for i := uint64(1); i <= n; i++ {
			c.step(&b, i)
			apply(t, &x, &at, &b)
		}
		cost := float64(heap()-before) / n
		if t.Logf("%s: %.2f bytes", c.name, cost); cost > c.limit {
			t.Errorf("%s: over the limit of %v", c.name, c.limit)
		}
		runtime.KeepAlive(&x)
	}
}

func contents(x *Index) (messages map[uint64]item) {
	messages = map[uint64]item{}
	x.Messages(1, 0, math.MaxUint64, func(m Message) bool { messages[m.Seq] = item{Message: m}; return true })
	x.Notes(1, func(seq uint64, note journal.Note) { messages[seq] = item{messages[seq].Message, note, true} })
	return messages
}

// One long lane, so that blocks are emptied, merged and swept, with views taken on the way.
func TestLongLaneAgreesWithAMap(t *testing.T) {
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 1))
		var x Index
		var last uint64
		want := map[uint64]item{}
		for range 12 {
			view, frozen := x.View(), maps.Clone(want)
			for range random.IntN(2500) {
				last += 1 + random.Uint64N(20)/19
				m := Message{Seq: last, At: At(1+random.Uint32N(2), random.Int64N(1<<30)), Size: random.Uint32N(3), Sum: random.Uint32(), Sharers: random.Uint32N(2)}
				x.Put(1, m, 1)
				want[last] = item{Message: m}
			}
			for range 600 {
				seq := random.Uint64N(last + 2)
				it, live := want[seq]
				switch random.IntN(3) {
				case 0:
					to := seq + random.Uint64N(1<<random.IntN(9))
					for x.Settle(1, seq, to, 0); seq <= to; seq++ {
						delete(want, seq)
					}
					continue
				case 1:
					var b journal.Batch
					it.note, it.noted = journal.Note{Due: random.Int64()}, true
					b.Annotate(1, seq, it.note)
					apply(t, &x, new(Position), &b)
				case 2:
					to := At(3, random.Int64N(1<<30))
					x.Move([]Move{{Placement: journal.Placement{Lane: 1, Seq: seq}, From: it.At, To: to}})
					it.At, it.Sharers = to, 0
				}
				if live {
					want[seq] = it
				}
			}

			var loaded Index
			err := view.WriteLanes(func(chunk []byte) error { return loaded.Load(chunk, map[uint32]uint32{1: 1, 2: 2, 3: 3}) })
			if err != nil || !maps.Equal(contents(&loaded), frozen) {
				t.Fatalf("seed %d: the view changed (%v)", seed, err)
			}
			if !maps.Equal(contents(&x), want) || x.Count() != int64(len(want)) {
				t.Fatalf("seed %d: the index differs", seed)
			}
			if seqs := slices.Sorted(maps.Keys(want)); len(seqs) > 0 {
				if info := x.Lanes()[0]; info.First != seqs[0] || info.Last != seqs[len(seqs)-1] {
					t.Fatalf("seed %d: the lane is %+v", seed, info)
				}
			}
		}
		if x.Settle(1, 0, last, 0); x.LiveBytes()|x.LiveIn(1)|x.LiveIn(2)|x.LiveIn(3) != 0 {
			t.Fatalf("seed %d: bytes are live in an empty index", seed)
		}
	}
}
