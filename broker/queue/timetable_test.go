package queue

import (
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/warren-mq/warren/broker/message"
)

func TestATimetableGivesBackEveryEntryInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var table timetable
	var want []Entry
	held, seq := new(message.Message), uint64(0)
	for round := range 12 {
		for range random.IntN(3 * packEvery) {
			seq++
			e := Entry{
				Seq: seq, deadline: 1 + random.Int64N(1<<random.IntN(40)), Size: random.Uint32() >> random.IntN(32),
				Attempts: uint16(random.Uint32()), Priority: uint8(random.Uint32()), flags: uint8(random.Uint32()),
			}
			if random.IntN(10) == 0 {
				e.Message = held
			}
			table.add(e)
			want = append(want, e)
		}
		slices.SortFunc(want, byDue)
		for range random.IntN(len(want) + 1) {
			if due, got := table.due(), table.take(); got != want[0] || due != got.deadline {
				t.Fatalf("round %d: took %+v, due at %d; want %+v", round, got, due, want[0])
			}
			want = want[1:]
		}
	}
	var rest []Entry
	table.drain(func(e *Entry) { rest = append(rest, *e) })
	if slices.SortFunc(rest, byDue); !slices.Equal(rest, want) || table.due() != Unlimited {
		t.Fatalf("drained %d entries, want %d", len(rest), len(want))
	}
}

func TestATimetableTakesAFewBytesForEachEntryThatIsLeft(t *testing.T) {
	const entries, day = 500_000, 86_400_000
	var table timetable
	check := func(most int) {
		t.Helper()
		size := cap(table.groups) * int(unsafe.Sizeof(group{}))
		for _, g := range table.groups {
			size += cap(g.rest)
		}
		if size > most {
			t.Errorf("%d entries take %d bytes", table.count, size)
		}
	}
	for seq := range uint64(entries) {
		e := Entry{Seq: seq + 1, deadline: int64(seq / 100), Size: 1000 + uint32(seq%50)}
		if seq%1000 == 0 {
			e.deadline += day
		}
		table.add(e)
	}
	check(8 * entries)
	for table.due() < day {
		table.take()
	}
	check(entries)
}
