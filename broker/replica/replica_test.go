package replica

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/store/crashfs"
	"github.com/warren-mq/warren/internal/chans"
	"github.com/warren-mq/warren/test/poll"
)

func TestCommittedRecordsOutliveAPowerCut(t *testing.T) {
	for _, size := range []int{1, 3} {
		t.Run(fmt.Sprint(size, " members"), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(size), 0))
			g := startGroup(t, size)
			var committed atomic.Uint64
			for range 5 {
				_, log := g.leader(t)
				seq := expectLane(t, log, committed.Load())
				enough := seq + 50 + random.Uint64N(200)
				var writer sync.WaitGroup
				writer.Go(func() {
					for seq++; ; seq++ {
						if ticket := put(log, seq); seq%7 == 0 && log.Wait(ticket) != nil {
							return
						} else if seq%7 == 0 {
							committed.Store(seq)
						}
					}
				})
				poll.Within(t, poll.Patience, func() error {
					if committed.Load() < enough && !chans.Closed(log.Done()) {
						return errors.New("too little is committed")
					}
					return nil
				})
				for _, n := range g {
					n.fs = n.fs.Unplug(random)
				}
				for _, n := range g {
					n.stop()
				}
				writer.Wait()
				for _, n := range g {
					n.start(t)
				}
			}
			_, log := g.leader(t)
			expectLane(t, log, committed.Load())
		})
	}
}

// stall holds up a disk's syncs until the result is called.
func stall(t *testing.T, n *testNode) (resume func()) {
	gate := make(chan struct{})
	n.fs.SetHook(func(op crashfs.Op, _ string) error {
		if op == crashfs.Sync {
			<-gate
		}
		return nil
	})
	resume = sync.OnceFunc(func() { close(gate) })
	t.Cleanup(resume)
	return resume
}

func TestNothingCommitsUntilAFollowerHasSynced(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 3)
	leader, log := g.leader(t)
	followers := g.except(leader)
	resume := stall(t, followers[0])
	stall(t, followers[1])
	ticket := put(log, 1)
	wake := make(chan struct{}, 1)
	log.Notify(ticket, wake)
	select {
	case <-wake:
		t.Fatal("a record was committed that only the leader has synced")
	case <-time.After(300 * time.Millisecond):
	}
	resume()
	must(t, log.Wait(ticket))
}

func TestASlowFollowerHoldsNobodyUpAndCatchesUpIntact(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 3)
	leader, _ := g.leader(t)
	slow := g.except(leader)[0]
	resume := stall(t, slow)
	const count = 30_000 // 45 MB, more than every buffer on the way holds
	g.except(slow).commit(t, count)
	for _, n := range g {
		m := n.replica.Load().member.Load()
		m.mu.Lock()
		if m.unwritten > 2*maxUnwrittenSize || m.cache.size > 4*maxUnwrittenSize {
			t.Errorf("a member holds %d unwritten bytes in a cache of %d", m.unwritten, m.cache.size)
		}
		m.mu.Unlock()
	}
	resume()
	expectLane(t, g.handOver(t, slow), count)
}

func TestAFailedSyncIsFatalAndCommitsNothing(t *testing.T) {
	t.Parallel()
	n, log := startGroup(t, 1).leader(t)
	n.fs.SetHook(func(op crashfs.Op, _ string) error {
		if op == crashfs.Sync {
			return errors.New("input/output error")
		}
		return nil
	})
	ticket := put(log, 1) // nobody waits for it, and still it is written
	if err := <-n.replica.Load().Failed(); !strings.Contains(err.Error(), "input/output error") || log.Committed() >= ticket {
		t.Errorf("got %v, with ticket %d of %d committed", err, log.Committed(), ticket)
	}
}

func TestDiskSpaceIsThatOfTheFullestMember(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 3)
	leader, _ := g.leader(t)
	const small = 64 << 20
	g.except(leader)[0].fs.SetCapacity(small)
	poll.Within(t, poll.Patience, func() error {
		if free, total := leader.replica.Load().DiskSpace(); free > small || total != small {
			return fmt.Errorf("%d of %d bytes are free", free, total)
		}
		return nil
	})
}

func TestBadRostersAndSuccessorsAreRefused(t *testing.T) {
	t.Parallel()
	n, _ := startGroup(t, 1).leader(t)
	r := n.replica.Load()
	for want, err := range map[string]error{
		"1 to 9":          r.SetRoster(nil),
		"not 10":          r.SetRoster(make([]string, 10)),
		"HOST:PORT":       r.SetRoster([]string{"no-port"}),
		`" b:1" is not`:   r.SetRoster([]string{"a:1", " b:1"}),
		"twice":           r.SetRoster([]string{"a:1", "a:1"}),
		"no other member": r.TransferLeadership(""),
		"not a member":    r.TransferLeadership("a:1"),
	} {
		if refusal, ok := errors.AsType[*control.Error](err); !ok || !strings.Contains(refusal.Reason, want) {
			t.Errorf("got %v, want a refusal with %q", err, want)
		}
	}
}

func TestAFollowerAppliesWhatItHasStoredWhileALaterSyncIsUnderWay(t *testing.T) {
	t.Parallel()
	g := startFilledGroup(t, 5)
	leader, log := g.leader(t)
	prompt, others := g.except(leader)[0], g.except(leader)[1:]
	var resumes []func()
	for _, n := range others {
		resumes = append(resumes, stall(t, n))
	}
	m := prompt.replica.Load().member.Load()
	stored, _ := m.store.LastIndex()
	first := put(log, storedMessages+1)
	poll.Until(t, "one follower has stored the first record", func() bool {
		last, _ := m.store.LastIndex()
		return last > stored
	})
	stall(t, prompt)
	put(log, storedMessages+2)
	poll.Until(t, "it is busy with the second", func() bool { return m.store.Stalled() > tickInterval })

	for _, resume := range resumes {
		resume()
	}
	must(t, log.Wait(first))
	poll.Until(t, "it has applied the first", func() bool { return m.store.Usage().Messages == storedMessages+1 })
}
