package replica

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/test/poll"
)

func TestANewGroupStartsAtTheHighestLevel(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 3)
	for _, n := range g {
		if level := g.handOver(t, n).Level(); level != journal.MaxLevel {
			t.Errorf("a leader is at level %d", level)
		}
	}
}

func TestTheLevelRisesOnlyWhenEveryMemberIsThereAndAcceptsIt(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 3, func(config *Config) { config.MaxLevel, config.LevelDelay = journal.Level1, time.Millisecond })
	restart := func(n *testNode) {
		n.stop()
		n.config.MaxLevel = 0
		n.start(t)
	}
	restart(g[0])
	restart(g[1])
	log, leader, last := g.handOver(t, g[0]), g[0].replica.Load(), g[2]
	expectWaiting := func(reason string) {
		t.Helper()
		poll.UntilOK(t, "a feature is refused because "+reason, func() error {
			err := log.RequireLevel(journal.Level2, "a feature")
			if err == nil {
				t.Fatal("the level has risen")
			}
			if !strings.HasSuffix(err.Error(), reason) {
				return err
			}
			return nil
		})
		if refusal, ok := errors.AsType[*control.Error](leader.SetLevel(control.RaiseLevel)); !ok || !strings.HasSuffix(refusal.Reason, reason) {
			t.Fatalf("raising the level gave %v", refusal)
		}
	}
	expectWaiting(last.config.Address + " has --max-feature-level 1")
	last.stop()
	expectWaiting(last.config.Address + " cannot be reached")
	restart(last)
	<-log.LevelReached(journal.Level2)
	must(t, log.RequireLevel(journal.Level2, "a feature"))
}
