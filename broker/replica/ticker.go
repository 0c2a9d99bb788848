package replica

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/warren-mq/warren/internal/chans"
)

const (
	tickInterval      = 50 * time.Millisecond
	heartbeatInterval = 100 * time.Millisecond
	// electionTimeout sets how long a silent leader is followed: it is given up after once to twice this.
	electionTimeout = 700 * time.Millisecond

	ticksPerStatus = 4
	ticksPerSample = 10
)

func (m *member) runTicker() {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for ticks := 0; ; ticks++ {
		select {
		case <-m.ctx.Done():
			return
		case <-ticker.C:
		}
		needed := m.tick(ticks)
		if needed {
			continue
		}
		ticker.Stop()
		select {
		case <-m.ctx.Done():
		case <-m.wakeTick:
			ticker.Reset(tickInterval)
		}
	}
}

// tick reports whether more ticks are needed: a lone leader has no use for them.
func (m *member) tick(count int) bool {
	if count%ticksPerStatus == 0 {
		m.refreshSpace()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.replica.config.Keys == nil && !m.soleVoter() && m.applied >= m.state.GetCommit() {
		m.replica.fail(fmt.Errorf("%s belongs to a cluster: start it with its --cluster flags or, if the other members are lost, run `warren recover`",
			m.replica.config.Dir.Path("")))
	}
	if !m.abstains() {
		m.raft.Tick()
	}
	m.advance()
	if count%ticksPerSample == 0 {
		m.recent, m.nextRecent = m.nextRecent, m.state.GetCommit()
	}
	if count%ticksPerStatus == 0 {
		m.broadcastStatus()
	}
	for _, remote := range m.remotes {
		remote.sendDeferred()
	}
	if m.leads() {
		m.tickLeader()
	}
	m.cache.trim(m.sent())
	if len(m.cache.fetches) > 0 {
		m.cache.dropFetches(slices.Collect(maps.Values(m.nextIndexes())))
	}
	m.publishView()
	m.progress.Broadcast()
	if len(m.applies) > 0 {
		chans.Signal(m.wakeApply)
	}
	if len(m.remotes) > 0 || !m.leads() || m.handover != nil || m.members.Addresses[m.id] != m.replica.config.Address || m.levelMayRise() {
		return true
	}
	m.store.Retain(m.last+1, 0)
	return false
}

// wakeTicker restarts the ticks of a member that had no use for them.
func (m *member) wakeTicker() { chans.Signal(m.wakeTick) }
