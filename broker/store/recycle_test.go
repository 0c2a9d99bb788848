package store

import (
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store/crashfs"
	"github.com/warren-mq/warren/test/poll"
)

func openAtLevel2(t *testing.T, dir *crashfs.FS) *Store {
	t.Helper()
	s := openIdle(t, dir)
	check(t, commit(s, setLevel(journal.Level2)))
	return s
}

// putAndSettle commits one entry that leaves lane 1 empty.
func putAndSettle(t *testing.T, s *Store) {
	t.Helper()
	first := s.Applied() * 10
	check(t, commit(s, append(put(1, first, first+9), settle(1, first, first+9)...)))
}

// passThrough puts messages in lane 1 and settles them, until the log has moved on by some segments.
func passThrough(t *testing.T, s *Store, segments uint32) {
	t.Helper()
	for end := s.active.id + segments; s.active.id < end; {
		putAndSettle(t, s)
		check(t, s.maintain())
	}
}

func spareFiles(t *testing.T, dir *crashfs.FS) []string {
	t.Helper()
	names, err := dir.List()
	check(t, err)
	return slices.DeleteFunc(names, func(name string) bool { return !isSpare(name) })
}

func TestABusyLogMakesNoNewFilesAndRecoversOverOldFrames(t *testing.T) {
	dir := crashfs.New()
	s := openAtLevel2(t, dir)
	passThrough(t, s, 6)
	dir.SetHook(func(op crashfs.Op, name string) error {
		if op == crashfs.Create && strings.HasSuffix(name, logSuffix) {
			t.Errorf("%s was made anew", name)
		}
		return nil
	})
	passThrough(t, s, 10)
	dir.SetHook(nil)
	check(t, commit(s, put(2, 1, 5)))
	if next := s.prepared.Load(); !s.active.Recycled || next == nil || !next.Recycled {
		t.Fatal("the active segment and the next are not both recycled")
	}

	after := dir.PowerCut(rand.New(rand.NewPCG(1, 1)))
	recovered := openIdle(t, after)
	wantCount(t, recovered, 1, 0)
	wantCount(t, recovered, 2, 5)
	if recovered.Applied() != s.Applied() || len(spareFiles(t, after)) > 0 {
		t.Fatalf("%d of %d entries came back, with the spares %v", recovered.Applied(), s.Applied(), spareFiles(t, after))
	}
}

func TestTheFirstFormatIsNeverRecycled(t *testing.T) {
	dir := crashfs.New()
	s := openIdle(t, dir)
	passThrough(t, s, 6)
	if s.active.Recycled || s.hasSpares() {
		t.Fatal("a folder that the first release may open has a recycled segment")
	}
}

func TestSparesAreGivenUp(t *testing.T) {
	withSpares := func(t *testing.T) (*crashfs.FS, *Store) {
		dir := crashfs.New()
		s := openAtLevel2(t, dir)
		for len(s.spares) == 0 {
			passThrough(t, s, 1)
		}
		return dir, s
	}
	t.Run("when room is short", func(t *testing.T) {
		dir, s := withSpares(t)
		dir.SetCapacity(dir.Used())
		check(t, s.maintain())
		if s.hasSpares() || len(spareFiles(t, dir)) > 0 {
			t.Fatal("some are left")
		}
	})
	t.Run("when the store is idle", func(t *testing.T) {
		t.Parallel()
		dir, s := withSpares(t)
		s.background.Go(s.runMaintenance)
		poll.Until(t, "the spares to go", func() bool { return !s.hasSpares() && len(spareFiles(t, dir)) == 0 })
	})
}

func TestASpareThatAReaderLeavesToAnIdleStoreIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := crashfs.New()
		s := openAtLevel2(t, dir)
		passThrough(t, s, 1)
		held := s.active.File
		held.Acquire()
		passThrough(t, s, 4)
		s.background.Go(s.runMaintenance)
		time.Sleep(2 * spareLifetime)

		held.Release()
		if len(spareFiles(t, dir)) != 1 {
			t.Fatal("the segment has not become the only spare")
		}
		time.Sleep(2 * spareLifetime)
		if left := spareFiles(t, dir); len(left) > 0 {
			t.Errorf("%v is left", left)
		}
	})
}

func TestAPowerCutAtAnyStepOfRecyclingLosesNothing(t *testing.T) {
	dir, random := crashfs.New(), rand.New(rand.NewPCG(2, 1))
	s := openAtLevel2(t, dir)
	passThrough(t, s, 4)
	type cut struct {
		dir     *crashfs.FS
		applied uint64
	}
	var cuts []cut
	applied := s.Applied()
	dir.SetHook(func(crashfs.Op, string) error {
		cuts = append(cuts, cut{dir.PowerCut(random), applied})
		return nil
	})
	for end := s.active.id + 3; s.active.id < end; {
		putAndSettle(t, s)
		applied = s.Applied()
		check(t, s.maintain())
	}
	dir.SetHook(nil)
	for _, c := range cuts {
		recovered := openIdle(t, c.dir)
		wantCount(t, recovered, 1, 0)
		if got := recovered.Applied(); got != c.applied && got != c.applied+1 {
			t.Fatalf("%d entries came back, after %d were stored", got, c.applied)
		}
	}
}

func TestADiskErrorWhileASpareIsKeptEndsTheStore(t *testing.T) {
	dir := crashfs.New()
	s := openAtLevel2(t, dir)
	passThrough(t, s, 4)
	dir.SetHook(func(op crashfs.Op, name string) error {
		if op == crashfs.Rename && strings.HasSuffix(name, logSuffix) {
			return syscall.EIO
		}
		return nil
	})
	for end := s.active.id + 4; s.active.id < end && s.Err() == nil; {
		putAndSettle(t, s)
		_ = s.maintain()
	}
	if s.Err() == nil {
		t.Fatal("the error went unnoticed")
	}
}
