package replica

import (
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store/disk"
	"github.com/warren-mq/warren/internal/chans"
)

func TestRecordsGatherUntilTheyAreWantedOrOld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLeadership(nil, make(chan struct{}, 1))
		l.Begin()
		if l.End() != 0 {
			t.Error("nothing at all has a ticket to wait for")
		}
		first := put(l, 1)
		if put(l, 2) != first || l.take() != nil {
			t.Fatal("a batch that nobody waits for was cut at once")
		}
		wake := make(chan struct{}, 1)
		l.Notify(first, wake)
		batch := l.take()
		second := put(l, 3)
		l.commit(len(batch))
		if len(wake) != 1 || l.Committed() != first || second <= first {
			t.Fatalf("ticket %d is committed, of %d and %d", l.Committed(), first, second)
		}
		time.Sleep(2 * lazyDelay)
		synctest.Wait()
		if l.take() == nil {
			t.Error("an old batch was left waiting")
		}
	})
}

func TestThrottleBoundsWhatIsUncommitted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLeadership(nil, make(chan struct{}, 1))
		go func() {
			for seq := uint64(1); !chans.Closed(l.Done()); seq++ {
				put(l, seq)
			}
		}()
		var sizes []int
		for synctest.Wait(); l.inFlight.Load() <= maxUncommittedSize; synctest.Wait() {
			sizes = append(sizes, len(l.take()))
		}
		if sizes[0] > maxBatchSize+16<<10 || l.gathered.Load() != 0 {
			t.Errorf("the batches have %v bytes, and %d more gathered", sizes, l.gathered.Load())
		}
		l.commit(sizes[0])
		synctest.Wait()
		if l.gathered.Load() == 0 {
			t.Error("a commit made no room")
		}
		l.end()
	})
}

func TestNothingCommitsAfterTheEnd(t *testing.T) {
	l := newLeadership(nil, make(chan struct{}, 1))
	before := put(l, 1)
	l.end()
	l.Begin()
	for _, ticket := range []journal.Ticket{l.End(), before, put(l, 2)} {
		if err := l.Wait(ticket); !errors.Is(err, journal.ErrClosed) || l.take() != nil {
			t.Errorf("ticket %d gave %v", ticket, err)
		}
	}
}

// BenchmarkCommit is one awaited 1 KiB record on a real disk.
func BenchmarkCommit(b *testing.B) {
	r, err := Open(b.Context(), Config{Dir: disk.OS(b.TempDir()), Logger: slog.New(slog.DiscardHandler)})
	must(b, err)
	log, body := <-r.Leaderships(), make([]byte, 1024)
	b.ReportAllocs()
	for seq := uint64(1); b.Loop(); seq++ {
		log.Begin().Put(body, 1024, journal.Placement{Lane: lane, Seq: seq})
		must(b, log.Wait(log.End()))
	}
	log.Release()
	must(b, r.Close())
}

// BenchmarkStream is 1 KiB records on a real disk, each settled later, with up to 1,000 uncommitted.
func BenchmarkStream(b *testing.B) {
	r, err := Open(b.Context(), Config{Dir: disk.OS(b.TempDir()), Logger: slog.New(slog.DiscardHandler)})
	must(b, err)
	log, body := <-r.Leaderships(), make([]byte, 1024)
	var tickets [1000]journal.Ticket
	wake := make(chan struct{}, 1)
	b.SetBytes(int64(len(body)))
	for seq := uint64(1); b.Loop(); seq++ {
		oldest := &tickets[seq%uint64(len(tickets))]
		must(b, log.Wait(*oldest))
		batch := log.Begin()
		batch.Put(body, 1024, journal.Placement{Lane: lane, Seq: seq})
		if seq > uint64(len(tickets)) {
			batch.Settle(lane, seq-uint64(len(tickets)), seq-uint64(len(tickets)), 1024)
		}
		*oldest = log.End()
		if seq%64 == 0 {
			log.Notify(*oldest, wake)
		}
	}
	log.Release()
	must(b, r.Close())
}
