package session

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/wire"
)

func TestPackedDeliveriesActAsAMap(t *testing.T) {
	random, consumers := rand.New(rand.NewPCG(1, 0)), []*Consumer{{id: 1}, {id: 2}}
	var ds deliveries
	want := map[uint64]delivery{}
	for range 12 {
		for range 2 * maxUnpacked {
			ds.lastTag += 1 + uint64(random.IntN(50)/49)
			d := delivery{tag: ds.lastTag, sent: 999}
			d.consumer, d.entry = consumers[random.IntN(20)/19], queue.Entry{Seq: random.Uint64N(1 << 40), Size: random.Uint32(), Priority: uint8(random.IntN(2))}
			want[d.tag] = d
			ds.add(&d)
		}
		r := new(request)
		for range 500 {
			tag := 1 + random.Uint64N(ds.lastTag)
			if _, known := want[tag]; (ds.resolve(r, wire.Settlement{Method: wire.IDBasicAck, Tag: tag}, 0) == Settled) != known {
				t.Fatalf("the tag %d is known: %v", tag, known)
			}
			delete(want, tag)
		}
		ds.tidy()
	}
	d := ds.next(0)
	for _, tag := range slices.Sorted(maps.Keys(want)) {
		if d == nil || *d != want[tag] {
			t.Fatalf("found %+v, want %+v", d, want[tag])
		}
		d = ds.next(tag + 1)
	}
	if d != nil || ds.count != len(want) {
		t.Fatalf("it counts %d of %d, and ends in %+v", ds.count, len(want), d)
	}
}

func BenchmarkTransactionsOverManyDeliveries(b *testing.B) {
	var ds deliveries
	consumer := new(Consumer)
	for ds.lastTag < 100_000 {
		ds.lastTag++
		ds.add(&delivery{consumer: consumer, tag: ds.lastTag})
	}
	for b.Loop() {
		for tag := range ds.lastTag {
			ds.resolve(nil, wire.Settlement{Method: wire.IDBasicAck, Tag: tag + 1, Multiple: true}, 0)
		}
		ds.endTransaction(nil)
	}
}
