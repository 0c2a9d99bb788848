package replica

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/peer"
)

// DefaultLevelDelay is how long a group must be healthy before its feature level rises.
const DefaultLevelDelay = 10 * time.Minute

// holdKey is in the log's metadata while an administrator holds the feature
// level. The first release keeps keys that it does not know, and ignores them.
const holdKey = "level/hold"

// levelOffer is what a member has announced about feature levels. It is zero until the member has called.
type levelOffer struct {
	supports journal.Level // the highest that its release can read
	accepts  journal.Level // the same, or lower if its configuration holds it
}

func offerOf(hello peer.Hello) levelOffer {
	return levelOffer{supports: hello.Supports, accepts: min(hello.Supports, cmp.Or(hello.HeldAt, hello.Supports))}
}

// levelState is what a leader keeps to decide when the feature level rises.
type levelState struct {
	// healthySince is zero unless nothing but the delay keeps the level from rising.
	healthySince time.Time
	// held caches whether holdKey is set, and is nil until that has been looked up.
	held *bool
	// reason says why the level is below journal.MaxLevel.
	reason string
}

// checkLevel refuses a node whose release cannot read what the group writes.
func checkLevel(inForce, supports journal.Level) error {
	if supports >= inForce {
		return nil
	}
	return fmt.Errorf("the group is at feature level %d, and that node's release reads only level %d; run a newer release on it", inForce, supports)
}

// levelObstacle says which member cannot take a feature level. It is empty if all can.
func levelObstacle(level journal.Level, states []memberState) string {
	for _, s := range states {
		name := cmp.Or(s.address, "this broker")
		switch {
		case !s.reachable:
			return name + " cannot be reached"
		case s.offer.supports < level:
			return name + " runs an older release"
		case s.offer.accepts < level:
			return fmt.Sprintf("%s has --max-feature-level %d", name, s.offer.accepts)
		}
	}
	return ""
}

// healthObstacle says in what way the group is not yet whole and sound. It is empty if it is.
func healthObstacle(roster []string, states []memberState) string {
	for _, s := range states {
		switch {
		case !s.voter || !s.caughtUp:
			return s.address + " is catching up"
		case s.damaged || s.stalled:
			return cmp.Or(s.address, "this broker") + " has a faulty disk"
		}
	}
	for _, address := range roster {
		if !slices.ContainsFunc(states, func(s memberState) bool { return s.address == address }) && len(roster) > 1 {
			return address + " has not joined"
		}
	}
	return ""
}

// nextLevel is the highest level that every member accepts, or else the one after that in force.
func nextLevel(inForce journal.Level, states []memberState) journal.Level {
	common := journal.MaxLevel
	for _, s := range states {
		common = min(common, s.offer.accepts)
	}
	return max(common, inForce+1)
}

// tickLevel raises the feature level once the group has been ready for it for long enough.
func (m *member) tickLevel(states []memberState) {
	inForce := m.store.Level()
	if inForce >= journal.MaxLevel {
		return
	}
	next := nextLevel(inForce, states)
	obstacle := cmp.Or(levelObstacle(next, states), healthObstacle(m.members.Roster, states))
	if m.levelHeld() {
		obstacle = "an administrator holds it"
	}
	if obstacle != "" {
		m.level.healthySince = time.Time{}
		m.explainLevel(obstacle)
		return
	}
	if m.level.healthySince.IsZero() {
		m.level.healthySince = time.Now()
	}
	delay := m.replica.config.LevelDelay
	m.explainLevel(fmt.Sprintf("it rises only when the broker has been healthy for %v", delay))
	if time.Since(m.level.healthySince) >= delay && !m.changing() {
		_ = m.proposeLevel(next) // It is tried again at the next tick.
	}
}

// levelMayRise says that the leader has yet to look at the feature level, or that only time keeps it from rising.
func (m *member) levelMayRise() bool {
	return m.store.Level() < journal.MaxLevel && (m.level.reason == "" || !m.level.healthySince.IsZero())
}

func (m *member) explainLevel(reason string) {
	if reason != m.level.reason {
		m.logger.Info("the feature level waits", "featureLevel", m.store.Level(), "reason", reason)
	}
	m.level.reason = reason
	if leadership := m.leadership.Load(); leadership != nil {
		leadership.ExplainLevel(reason)
	}
}

// levelHeld needs every entry of earlier leaders to have been applied.
func (m *member) levelHeld() bool {
	if m.level.held == nil {
		held := false
		m.store.Metadata(func(key string, _ []byte) { held = held || key == holdKey })
		m.level.held = &held
	}
	return *m.level.held
}

func (m *member) proposeLevel(level journal.Level) error {
	var batch journal.Batch
	batch.SetLevel(level)
	batch.Unset(holdKey)
	if err := m.proposeOwn(&batch); err != nil {
		return err
	}
	m.level.held = new(false)
	m.logger.Info("raising the feature level; older releases cannot open this broker's data from now on", "featureLevel", level)
	return nil
}

func (m *member) proposeHold(held bool) error {
	var batch journal.Batch
	if held {
		batch.Set(holdKey, []byte("{}"))
	} else {
		batch.Unset(holdKey)
	}
	if err := m.proposeOwn(&batch); err != nil {
		return err
	}
	m.level.held = &held
	return nil
}

// proposeOwn logs records of the member's own. They count as a change of
// membership, so that no node is admitted under a level that is about to rise.
func (m *member) proposeOwn(batch *journal.Batch) error {
	if m.raft.Propose(batch.Data) != nil {
		return journal.ErrClosed // Raft takes no proposals during a handover.
	}
	m.advance()
	m.changed = m.last
	return nil
}

// SetLevel holds the feature level, lets it go or raises it, and returns once that is committed.
func (r *Replica) SetLevel(action control.LevelAction) error {
	return r.asLeader(func(m *member) error {
		if err := m.awaitChange(); err != nil {
			return err
		}
		if err := m.proposeLevelAction(action); err != nil {
			return err
		}
		if err := m.awaitChange(); err != nil {
			return err
		}
		m.tickLevel(m.memberStates())
		m.wakeTicker()
		return nil
	})
}

func (m *member) proposeLevelAction(action control.LevelAction) error {
	switch action {
	case control.HoldLevel, control.ReleaseLevel:
		return m.proposeHold(action == control.HoldLevel)
	case control.RaiseLevel:
		inForce, states := m.store.Level(), m.memberStates()
		if inForce >= journal.MaxLevel {
			return m.proposeHold(false)
		}
		next := nextLevel(inForce, states)
		if obstacle := levelObstacle(next, states); obstacle != "" {
			return refused("the feature level cannot rise to %d because %s", next, obstacle)
		}
		return m.proposeLevel(next)
	}
	return refused("the action is %s, %s or %s, not %.30q", control.HoldLevel, control.ReleaseLevel, control.RaiseLevel, action)
}
