package replica

import (
	"math/rand/v2"
	"time"

	"go.etcd.io/raft/v3"
)

// minVoteBackoff is how long the first round of voting is left undisturbed.
const minVoteBackoff = 200 * time.Millisecond

// election is what a member keeps to elect a leader without delay.
//
// Raft waits out its timeout before each attempt. That is right for telling a
// slow leader from a dead one, and wasted once the leader is known to be gone,
// so a member without a leader campaigns early. With pre-vote that cannot
// unseat a leader that a majority still follows.
type election struct {
	since    time.Time // when an election last became possible
	notUntil time.Time // a round of voting is under way until then
	backoff  time.Duration
	timer    *time.Timer // nil unless early campaigns are under way

	// recent is the commit index of about a second ago. A member that holds it has caught up.
	recent, nextRecent uint64
}

func (m *member) soleVoter() bool { return len(m.voters) == 1 && m.voters[0] == m.id }

// campaignIfAlone spares a sole voter the wait for an election.
func (m *member) campaignIfAlone() {
	if m.role.RaftState == raft.StateFollower && m.soleVoter() && m.applied >= m.state.GetCommit() {
		m.campaign()
	}
}

func (m *member) campaign() {
	_ = m.raft.Campaign() // Raft ignores it on a member that may not lead
	m.advance()
}

// forgetLeader gives up on a leader that is known to be gone.
func (m *member) forgetLeader(id uint64) {
	if m.role.Lead == id {
		_ = m.raft.ForgetLeader() // It cannot fail.
		m.advance()
	}
}

func (m *member) termChanged() {
	m.backoff = min(max(2*m.backoff, minVoteBackoff), 4*electionTimeout)
	m.notUntil = time.Now().Add(m.backoff)
}

func (m *member) leaderChanged() {
	if m.role.Lead == raft.None {
		m.logger.Info("no leader", "term", m.state.GetTerm())
		m.campaignEarly()
		return
	}
	if !m.leads() {
		m.logger.Info("following", "leader", m.addressOf(m.role.Lead), "term", m.state.GetTerm())
	}
	m.backoff, m.notUntil = 0, time.Time{}
}

// campaignEarly starts the early campaigns.
func (m *member) campaignEarly() {
	m.since = time.Now()
	m.scheduleCampaign()
}

// scheduleCampaign picks a random moment, so that two members seldom split the vote.
func (m *member) scheduleCampaign() {
	if m.timer != nil {
		m.timer.Stop()
	}
	spread := min(tickInterval+time.Since(m.since)/4, electionTimeout)
	m.timer = time.AfterFunc(max(time.Until(m.notUntil), 0)+rand.N(spread), func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.role.Lead != raft.None || m.stopping || m.stopped() || !m.quorate() {
			m.timer = nil
			return
		}
		if time.Now().After(m.notUntil) && !m.stalled() && !m.abstains() {
			m.campaign()
		}
		m.scheduleCampaign()
	})
}
