package replica

import (
	"errors"
	"log"
	"sync"
	"testing"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/internal/chans"
	"github.com/warren-mq/warren/test/poll"
)

func noLeeway(config *Config) { config.Leeway = 0 }

// stallReads holds up a disk's reads until resume is called. The first one signals entered.
func stallReads(t *testing.T, n *testNode) (entered <-chan struct{}, resume func()) {
	reading, gate := make(chan struct{}, 1), make(chan struct{})
	n.fs.SetReadHook(func() {
		chans.Signal(reading)
		<-gate
	})
	resume = sync.OnceFunc(func() { close(gate) })
	t.Cleanup(resume)
	return reading, resume
}

func TestALeaderWhoseWriteHangsGivesWay(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 3, noLeeway)
	leader, log := g.leader(t)
	stall(t, leader)
	if err := log.Wait(put(log, 1)); !errors.Is(err, journal.ErrClosed) {
		t.Fatalf("got %v", err)
	}
	g.except(leader).commit(t, 2)
}

func TestALeaderWhoseReadHangsGivesWayThoughItsBatchIsLocked(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 3, noLeeway)
	g.commit(t, 1)
	leader, log := g.leader(t)
	stallReads(t, leader)
	go func() {
		log.Begin()
		defer log.End()
		_ = log.Read(lane, 1, 1, func(uint64, []byte) bool { return true })
	}()
	g.except(leader).commit(t, 2)
}

func TestReadingOldEntriesForAFollowerHoldsUpNoCommit(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 3)
	leader, _ := g.leader(t)
	late := g.except(leader)[0]
	poll.Until(t, "the leader keeps entries for its followers", func() bool { return late.view().CaughtUp })
	late.stop()
	const count = 15_000 // 22 MB, more than the leader keeps in memory
	g.except(late).commit(t, count)
	entered, resume := stallReads(t, leader)
	late.start(t)
	<-entered
	if log := g.except(late).commit(t, count+1); log != leader.leadership.Load() {
		t.Error("the leadership has changed")
	}
	resume()
	expectLane(t, g.handOver(t, late), count+1)
	if late.replica.Load().member.Load().restored.Load() != 0 {
		t.Error("the follower was sent a snapshot in place of the entries")
	}
}

// fillVolume has something else take what is left of a member's volume, once the store has set its own reserve aside.
func (n *testNode) fillVolume(t *testing.T) {
	poll.UntilOK(t, "the store has set room aside", func() error {
		ballast, err := n.fs.Open("ballast")
		if err != nil {
			return err
		}
		defer ballast.Close()
		if size, _ := ballast.Size(); size == 0 {
			return errors.New("it is empty")
		}
		return nil
	})
	n.fs.SetCapacity(n.fs.Used())
}

// putTooLarge appends a record that is larger than the store's reserve.
func putTooLarge(log *Leadership) error {
	log.Begin().Put(make([]byte, 8<<20), 1, journal.Placement{Lane: lane, Seq: storedMessages + 1})
	return log.Wait(log.End())
}

// dropAll may need several leaders, as the members give up a record one after the other.
func (g testGroup) dropAll(t *testing.T) {
	poll.UntilOK(t, "a leader has dropped the messages", func() error {
		_, log := g.leader(t)
		log.Begin().Drop(lane)
		return log.Wait(log.End())
	})
}

func TestRecordsThatFreeRoomGetPastOneThatCannotBeStored(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		size        int
		leaderFills bool
	}{"alone": {1, true}, "on any member": {3, true}, "on any follower": {3, false}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := startGroup(t, test.size, noLeeway)
			g.fill(t)
			leader, log := g.leader(t)
			for _, n := range g {
				if n != leader || test.leaderFills {
					n.fillVolume(t)
				}
			}
			if err := putTooLarge(log); !errors.Is(err, journal.ErrClosed) {
				t.Fatalf("a record that does not fit gave %v", err)
			}
			if _, log := g.leader(t); expectLane(t, log, storedMessages) != storedMessages {
				t.Fatal("the record that did not fit is there")
			}
			g.dropAll(t)
			g.commit(t, 100)
		})
	}
}

func TestAFullFollowerIsReplacedOnceTheGroupHasFreedItsData(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 3, func(config *Config) { config.Leeway = time.Second })
	g.fill(t)
	leader, log := g.leader(t)
	full := g.except(leader)[0]
	id := full.view().ID
	full.fillVolume(t)
	must(t, putTooLarge(log))
	g.dropAll(t)
	poll.Until(t, "it has caught up as a new member", func() bool {
		view := full.view()
		return view.ID != id && view.CaughtUp
	})
}

// Before it stands for election, Raft reads the entries that it does not know to be applied.
func TestAMemberCanCampaignThoughACheckpointDroppedWhatItIsApplying(t *testing.T) {
	storage := raft.NewMemoryStorage()
	must(t, storage.ApplySnapshot(&raftpb.Snapshot{Metadata: &raftpb.SnapshotMetadata{
		Index: new(uint64(1)), Term: new(uint64(1)), ConfState: &raftpb.ConfState{Voters: []uint64{1, 2, 3}},
	}}))
	must(t, storage.Append([]*raftpb.Entry{{Index: new(uint64(2)), Term: new(uint64(1))}, {Index: new(uint64(3)), Term: new(uint64(1))}}))
	must(t, storage.SetHardState(&raftpb.HardState{Term: new(uint64(1)), Commit: new(uint64(3))}))
	cache := &logCache{Storage: storage, applied: 1}
	config := raftConfig(1, cache, 1)
	config.Logger = &raft.DefaultLogger{Logger: log.New(t.Output(), "", 0)}
	node, err := raft.NewRawNode(config)
	must(t, err)

	cache.applying = node.Ready().CommittedEntries
	must(t, storage.Compact(3))
	must(t, node.Campaign())
	if state := node.BasicStatus().RaftState; state != raft.StatePreCandidate {
		t.Errorf("it is in %v", state)
	}
}
