package store

import (
	"testing"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store/crashfs"
)

func TestStartOnAVolumeThatWasFilledMeanwhilePagesTheIndexOut(t *testing.T) {
	const lanes, count = 100, 4000
	dir, options := crashfs.New(), Options{SegmentSize: testSegment, CacheSize: 64 << 10}
	s, err := open(dir, options)
	check(t, err)
	for seq := uint64(1); seq <= count; seq += 20 {
		check(t, commit(s, fanOut(lanes, seq, seq+19)))
	}
	check(t, s.checkpoint(false))
	check(t, s.maintain())
	check(t, s.Close())

	paged := func() int64 {
		s, err = open(dir, options)
		check(t, err)
		return s.index.Totals().PagedBytes
	}
	want := paged()
	check(t, s.Close())
	dir.SetCapacity(dir.Used())
	got := paged()
	defer s.Close()
	if want < 10*options.CacheSize || got < want {
		t.Fatalf("%d bytes of the index are on disk, and %d when the volume has room", got, want)
	}

	// There is still room for what frees the volume.
	wantCount(t, s, 0, count)
	full := dir.Used()
	for lane := range journal.LaneID(lanes) {
		check(t, commit(s, settle(lane, 1, count)))
	}
	check(t, s.maintain())
	if dir.Used() > full/2 {
		t.Fatalf("%d bytes of %d are still in use", dir.Used(), full)
	}
}
