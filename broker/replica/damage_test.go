package replica

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/test/poll"
)

const storedMessages = 2000

func startFilledGroup(t *testing.T, size int) testGroup {
	g := startGroup(t, size)
	g.fill(t)
	return g
}

// fill returns once every member has applied the messages.
func (g testGroup) fill(t *testing.T) {
	g.commit(t, storedMessages)
	for _, n := range g {
		poll.Within(t, poll.Patience, func() error {
			if held := n.replica.Load().Figures().Usage.Messages; held < storedMessages {
				return fmt.Errorf("a member holds %d messages", held)
			}
			return nil
		})
	}
}

// spoil zeroes part of a member's large files, and has it read them.
func (n *testNode) spoil(t *testing.T) {
	names, err := n.fs.List()
	must(t, err)
	for _, name := range names {
		if file, err := n.fs.Open(name); err == nil { // else it has just been removed
			if size, _ := file.Size(); size > 512<<10 {
				_, err = file.WriteAt(make([]byte, 64<<10), 256<<10)
			}
			must(t, errors.Join(err, file.Close()))
		}
	}
	err = n.replica.Load().member.Load().store.Read(lane, 1, storedMessages, func(uint64, []byte) bool { return true })
	must(t, err)
	if n.replica.Load().Figures().Usage.Damaged == 0 {
		t.Fatal("reading found no damage")
	}
}

func TestDamagedMembersAreReplacedWhileOneIsSound(t *testing.T) {
	t.Parallel()
	for name, pick := range map[string]func(leader *testNode, followers testGroup) testGroup{
		"the leader": func(leader *testNode, _ testGroup) testGroup { return testGroup{leader} },
		"a follower": func(_ *testNode, followers testGroup) testGroup { return followers[:1] },
		"both":       func(leader *testNode, followers testGroup) testGroup { return testGroup{leader, followers[0]} },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := startFilledGroup(t, 3)
			leader, _ := g.leader(t)
			former := map[*testNode]uint64{}
			for _, n := range pick(leader, g.except(leader)) {
				former[n] = n.view().ID
				n.spoil(t)
			}
			for n, id := range former {
				poll.Within(t, poll.Patience, func() error {
					if view := n.view(); view.ID == id || !view.CaughtUp {
						return fmt.Errorf("it is %+v", view)
					}
					return nil
				})
			}
			for _, n := range g {
				expectLane(t, g.handOver(t, n), storedMessages)
			}
		})
	}
}

func TestADamagedLeaderHandsOverThoughItCannotBeSpared(t *testing.T) {
	t.Parallel()
	g := startFilledGroup(t, 3)
	damaged, _ := g.leader(t)
	sound, absent := g.except(damaged)[0], g.except(damaged)[1]
	id := damaged.view().ID
	absent.stop()
	poll.Within(t, poll.Patience, func() error {
		leader, _ := g.except(absent).leader(t)
		group, err := leader.replica.Load().Group()
		if err == nil && !slices.ContainsFunc(group.Members, func(m control.Member) bool { return !m.Reachable }) {
			return errors.New("the absent member is not missed yet")
		}
		return err
	})
	damaged.spoil(t)
	poll.Within(t, poll.Patience, func() error {
		group, err := sound.replica.Load().Group()
		if !slices.ContainsFunc(group.Members, func(m control.Member) bool { return m.Damaged && m.Address == damaged.config.Address }) {
			return fmt.Errorf("the sound member knows of %+v (%w)", group, err)
		}
		return nil
	})
	expectLane(t, g.except(absent).commit(t, storedMessages+1), storedMessages+1)
	if damaged.view().ID != id {
		t.Error("it was replaced, though the majority needs it")
	}
}

func TestAMemberThatHasLostWritesIsReplaced(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 3)
	leader, _ := g.leader(t)
	forgetful := g.except(leader)[0]
	id, old := forgetful.view().ID, forgetful.fs.Copy()
	g.fill(t)
	poll.Until(t, "the leader knows what it holds", func() bool {
		group, _ := leader.replica.Load().Group()
		return !slices.ContainsFunc(group.Members, func(m control.Member) bool { return m.Lag > 0 })
	})
	forgetful.stop()
	forgetful.fs = old
	forgetful.start(t)
	poll.Until(t, "it is replaced", func() bool { return !slices.Contains([]uint64{0, id}, forgetful.view().ID) })
	expectLane(t, g.handOver(t, forgetful), storedMessages)
}
