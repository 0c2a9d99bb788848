package store

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store/crashfs"
	"github.com/warren-mq/warren/test/poll"
)

func TestScratchAgreesWithTheModel(t *testing.T) {
	for seed := range uint64(20) {
		dir := crashfs.New()
		dir.SetCapacity(1 << 20)
		var broken atomic.Bool
		dir.SetHook(func(op crashfs.Op, _ string) error {
			if op == crashfs.Sync || op == crashfs.SyncDir {
				t.Error("scratch files were synced")
			} else if broken.Load() && op != crashfs.Remove {
				return io.ErrShortWrite
			}
			return nil
		})
		s, err := openScratch(dir, Options{CacheSize: testCache})
		check(t, err)
		w, m := workload{Rand: rand.New(rand.NewPCG(seed, 2))}, newModel()
		for step := range 600 {
			broken.Store(w.IntN(100) == 0)
			batch := w.batch()
			m.apply(batch)
			s.Apply(&journal.Batch{Data: bytes.Clone(batch)})
			s.queue.flush()
			if step%100 == 99 {
				check(t, m.compareMessages(s))
			}
		}
		check(t, s.Close())
		if dir.Used() != 0 {
			t.Fatalf("%d bytes are left", dir.Used())
		}
	}
}

func TestScratchDiskUseFollowsWhatIsLive(t *testing.T) {
	dir := crashfs.New()
	dir.SetCapacity(64 * testSegment)
	s, err := openScratch(dir, Options{CacheSize: testCache})
	check(t, err)
	defer s.Close()
	for round := uint64(1); round <= 200; round++ {
		s.Apply(&journal.Batch{Data: append(put(1, 1, 20), put(2, round, round)...)})
		s.Apply(&journal.Batch{Data: settle(1, 1, 20)})
	}
	s.queue.flush()
	poll.Until(t, "the waste is gone", func() bool { return dir.Used() < 5*testSegment })
	wantCount(t, s, 2, 200)
	s.Apply(&journal.Batch{Data: settle(2, 1, 200)})
	poll.Until(t, "the files are gone", func() bool { return dir.Used() < testSegment/16 })
}

func TestScratchMakesNothingUntilUsedAndStartsEmpty(t *testing.T) {
	path := filepath.Join(t.TempDir(), "scratch")
	first, err := OpenScratch(path, Options{})
	check(t, err)
	defer first.Close()
	first.Apply(&journal.Batch{Data: settle(1, 1, 1)})
	wantCount(t, first, 1, 0)
	if _, err := os.Stat(path); err == nil {
		t.Fatal("the folder exists")
	}
	first.Apply(&journal.Batch{Data: put(1, 1, 3)})
	wantCount(t, first, 1, 3)
	second, err := OpenScratch(path, Options{})
	check(t, err)
	defer second.Close()
	if names, _ := os.ReadDir(path); len(names) > 0 {
		t.Fatalf("%v is left", names)
	}
	wantCount(t, second, 1, 0)
}

func TestScratchOnAHungDiskHoldsNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, thaw := crashfs.New(), make(chan struct{})
		defer close(thaw)
		dir.SetHook(func(crashfs.Op, string) error { <-thaw; return nil })
		s, err := openScratch(dir, Options{CacheSize: testCache})
		check(t, err)
		for seq := uint64(1); s.queue.size.Load() <= maxScratchQueued; seq += 100 {
			s.Apply(&journal.Batch{Data: put(1, seq, seq+99)})
		}
		var throttled atomic.Bool
		throttled.Store(true)
		go func() { s.Throttle(nil); throttled.Store(false) }()
		read := make(chan error)
		go func() { _, err := intact(s, 1); read <- err }()
		time.Sleep(time.Minute)
		if s.Stalled() != time.Minute || !throttled.Load() {
			t.Fatalf("stalled for %v, and throttled is %v", s.Stalled(), throttled.Load())
		}
		if s.Close() == nil {
			t.Error("Close reported that the files are gone")
		}
		if err := <-read; !errors.Is(err, ErrClosed) || throttled.Load() {
			t.Fatalf("after Close the read gave %v, and throttled is %v", err, throttled.Load())
		}
	})
}
