package store

import (
	"fmt"
	"math"
	"runtime"
	"testing"
	"time"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store/disk"
)

// fill commits count messages to lane 1, settling them as it goes unless they are to be kept.
func fill(b *testing.B, s *Store, count, size, perBatch int, keep bool) {
	payload := make([]byte, size)
	var batch journal.Batch
	for first := uint64(1); first <= uint64(count); first += uint64(perBatch) {
		batch.Data = batch.Data[:0]
		for i := range uint64(perBatch) {
			batch.Put(payload, uint32(size), journal.Placement{Lane: 1, Seq: first + i})
		}
		if !keep {
			batch.Settle(1, 0, first-1, 0)
		}
		check(b, commit(s, batch.Data))
	}
}

func BenchmarkCommit(b *testing.B) {
	for _, shape := range []struct{ size, perBatch int }{{16, 4000}, {1024, 500}, {1024, 1}} {
		b.Run(fmt.Sprintf("%dB/%d_a_sync", shape.size, shape.perBatch), func(b *testing.B) {
			s, err := Open(disk.OS(b.TempDir()), Options{})
			check(b, err)
			defer s.Close()
			b.ReportAllocs()
			b.ResetTimer()
			fill(b, s, b.N, shape.size, shape.perBatch, false)
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "msgs/s")
		})
	}
}

func heapBytes() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkBacklog takes b.N messages of 1 KiB through a fill, a restart and a drain.
// Run it with -benchtime 2000000x.
func BenchmarkBacklog(b *testing.B) {
	seconds := func(unit string, work func()) {
		start := time.Now()
		work()
		b.ReportMetric(time.Since(start).Seconds(), unit)
	}
	var s *Store
	path, before := b.TempDir(), heapBytes()
	reopen := func() {
		var err error
		s, err = Open(disk.OS(path), Options{})
		check(b, err)
		check(b, s.applyRest(func(_ uint64, err error) error { return err }))
	}
	seconds("first-open-s", reopen)
	b.ReportMetric(heapBytes()-before, "idle-B")
	seconds("fill-s", func() { fill(b, s, b.N, 1024, 500, true) })
	check(b, s.Close()) // which writes no checkpoint, so this is the start after a kill
	b.ReportMetric((heapBytes()-before)/float64(b.N), "index-B/msg")
	seconds("open-s", reopen)
	defer s.Close()
	seconds("drain-s", func() {
		for s.Usage().Messages > 0 {
			var last uint64
			check(b, s.Read(1, 0, math.MaxUint64, func(seq uint64, _ []byte) bool { last = seq; return seq%1000 != 0 }))
			check(b, commit(s, settle(1, 0, last)))
		}
	})
	check(b, s.maintain())
	b.ReportMetric(float64(s.Usage().DiskBytes>>20), "drained-MiB")
}

// BenchmarkSnapshot sends b.N messages of 1 KiB to a follower. Run it with -benchtime 2000000x.
func BenchmarkSnapshot(b *testing.B) {
	leader, err := Open(disk.OS(b.TempDir()), Options{})
	check(b, err)
	defer leader.Close()
	follower, err := Open(disk.OS(b.TempDir()), Options{})
	check(b, err)
	defer follower.Close()
	fill(b, leader, b.N, 1024, 500, true)
	b.SetBytes(1024)
	b.ReportAllocs()
	b.ResetTimer()
	check(b, transfer(leader, follower))
}
