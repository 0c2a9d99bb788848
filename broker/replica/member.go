package replica

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/warren-mq/warren/broker/store"
)

// member runs Raft under one identity.
//
// Raft has no goroutine of its own. Whoever has news for it (the writer, a
// peer's connection, the ticker) takes mu, steps it, and calls advance, which
// queues the resulting work and never waits.
type member struct {
	replica *Replica
	store   *store.Store
	logger  *slog.Logger
	group   string
	id      uint64

	ctx       context.Context
	cancel    context.CancelFunc
	workers   sync.WaitGroup
	wakeWrite chan struct{}
	wakeApply chan struct{}
	wakeTick  chan struct{}

	// receiving is held while a snapshot arrives.
	receiving sync.Mutex
	// restored is the index of the last snapshot that Raft took.
	restored atomic.Uint64
	// writing times an append, and releasing the wait for the broker to release a leadership that has ended.
	writing, releasing stopwatch
	measuring          atomic.Bool
	// syncCost is about how long a small append takes. Only the writer uses it.
	syncCost time.Duration

	mu sync.Mutex
	// progress is broadcast when entries are written or applied, and when roles change.
	progress sync.Cond
	raft     *raft.RawNode
	cache    logCache
	role     raft.SoftState
	state    *raftpb.HardState
	last     uint64 // the last entry in Raft's log
	applied  uint64
	members  membership
	voters   []uint64
	remotes  map[uint64]*remote
	view     View

	writes    []write
	unwritten int // the bytes of entries that are not yet on disk
	offered   *store.Incoming
	applies   []*raftpb.Message
	applying  bool

	// These are the last handovers to this member for which it began and finished preparing.
	preparing, prepared handoverID

	election
	leaderState
}

func startMember(r *Replica, s *store.Store) (*member, error) {
	identity := s.Identity()
	m := &member{
		replica: r, store: s, logger: r.config.Logger, group: identity.Group, id: identity.Node,
		wakeWrite: make(chan struct{}, 1), wakeApply: make(chan struct{}, 1), wakeTick: make(chan struct{}, 1),
		applied: s.Applied(), remotes: map[uint64]*remote{},
	}
	m.progress.L = &m.mu
	m.cache = logCache{Storage: s, applied: m.applied, startFetch: m.startFetch}
	state, _, err := s.InitialState()
	if err != nil {
		return nil, err
	}
	last, err := s.LastIndex()
	if err != nil {
		return nil, err
	}
	m.state, m.last = state, last
	config := raftConfig(m.id, &m.cache, m.applied)
	config.ElectionTick += int(r.config.Leeway / tickInterval)
	config.Logger = &raft.DefaultLogger{Logger: slog.NewLogLogger(m.logger.Handler(), slog.LevelDebug)}
	m.raft, err = raft.NewRawNode(config)
	if err != nil {
		return nil, err
	}
	m.ctx, m.cancel = context.WithCancel(context.Background())

	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.setMembership(s.Membership()); err != nil {
		return nil, err
	}
	m.workers.Go(m.runWriter)
	m.workers.Go(m.runApplier)
	m.workers.Go(m.runTicker)
	m.advance()
	m.campaignIfAlone()
	m.publishView()
	return m, nil
}

func raftConfig(id uint64, storage raft.Storage, applied uint64) *raft.Config {
	return &raft.Config{
		ID:                        id,
		Storage:                   storage,
		Applied:                   applied,
		AsyncStorageWrites:        true,
		ElectionTick:              int(electionTimeout / tickInterval),
		HeartbeatTick:             int(heartbeatInterval / tickInterval),
		PreVote:                   true,
		CheckQuorum:               true,
		StepDownOnRemoval:         true,
		DisableProposalForwarding: true,
		MaxSizePerMsg:             1 << 20,
		MaxInflightMsgs:           32,
		MaxInflightBytes:          6 << 20,
		MaxCommittedSizePerReady:  maxUncommittedSize,
	}
}

// stop ends the member's work. It returns once nothing uses the store.
func (m *member) stop() {
	m.mu.Lock()
	m.cancel()
	m.endLeadership()
	m.progress.Broadcast()
	select {
	case <-m.replica.leaderships: // Nobody took it.
		m.granted = nil
	default:
	}
	for m.granted != nil {
		m.progress.Wait()
	}
	m.mu.Unlock()
	m.workers.Wait()
}

func (m *member) stopped() bool { return m.ctx.Err() != nil }

func (m *member) leads() bool { return m.role.RaftState == raft.StateLeader }

// step hands Raft a message. It drops those that it has no use for, such as a removed member's.
func (m *member) step(message *raftpb.Message) { _ = m.raft.Step(message) }

// advance queues all that Raft has to be done.
func (m *member) advance() {
	for !m.stopped() && m.raft.HasReady() {
		m.dispatch(m.raft.Ready())
	}
}

func (m *member) dispatch(ready raft.Ready) {
	previous, previousTerm := m.state, m.state.GetTerm()
	if ready.HardState != nil {
		m.state = ready.HardState
	}
	for _, message := range ready.Messages {
		switch message.GetTo() {
		case raft.LocalAppendThread:
			m.queueWrite(message, raft.MustSync(m.state, previous, len(message.Entries)))
		case raft.LocalApplyThread:
			m.applies = append(m.applies, message)
		default:
			m.send(message)
		}
	}
	if m.state.GetTerm() != previousTerm {
		m.termChanged()
	}
	if ready.SoftState != nil {
		m.roleChanged(*ready.SoftState, previousTerm)
	}
}

func (m *member) roleChanged(role raft.SoftState, previousTerm uint64) {
	previous := m.role
	m.role = role
	if previous.RaftState == raft.StateLeader {
		m.stepDown(previousTerm)
	}
	if m.leads() {
		m.becomeLeader()
	}
	if role.Lead != previous.Lead {
		m.leaderChanged()
	}
	m.publishView()
	m.progress.Broadcast()
}

// setMembership takes on the membership of the store's applied state.
func (m *member) setMembership(stored store.Membership) error {
	members, err := decodeMembership(stored.Roster)
	if err != nil {
		return err
	}
	m.members, m.voters = members, stored.Conf.GetVoters()
	for id, address := range members.Addresses {
		if id != m.id && m.remotes[id] == nil {
			m.connect(id, address)
		}
	}
	for id, remote := range m.remotes {
		if members.removed(id) {
			remote.disconnect()
			delete(m.remotes, id)
		}
	}
	m.wakeTicker()
	return nil
}
