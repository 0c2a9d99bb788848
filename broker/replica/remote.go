package replica

import (
	"context"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/warren-mq/warren/broker/peer"
)

// How far behind the log's end a member may fall before it needs a snapshot.
const (
	retainForAbsent     = 256 << 20
	retainForCatchingUp = 16 << 30
)

// remote is another member. The member's lock guards it.
type remote struct {
	address    string
	ctx        context.Context
	disconnect context.CancelFunc
	// Entries have a link of their own, so that heartbeats and votes never queue behind them.
	control, entries *link
	// deferred is an append that carries only a commit index. The next real one
	// usually replaces it, which halves the messages that a lone confirm costs.
	deferred *raftpb.Message

	lastContact time.Time
	status      status
	offer       levelOffer
	// alive ends when the peer falls silent. Clients that came through it end with it.
	alive    context.Context
	markLost context.CancelFunc
	warned   bool
	snapshot bool // a snapshot is on its way to it
}

func (m *member) connect(id uint64, address string) *remote {
	if old := m.remotes[id]; old != nil {
		old.disconnect()
	}
	timeout := linkTimeout + m.replica.config.Leeway
	r := &remote{address: address, control: newLink(&m.cache.refs, timeout), entries: newLink(&m.cache.refs, timeout)}
	r.ctx, r.disconnect = context.WithCancel(m.ctx)
	r.alive, r.markLost = context.WithCancel(r.ctx)
	m.remotes[id] = r
	dial := func(ctx context.Context) (*peer.Conn, error) { return m.dial(ctx, id, address, peer.Raft) }
	for _, link := range []*link{r.control, r.entries} {
		m.workers.Go(func() {
			link.run(r.ctx, dial, func(err error) {
				m.mu.Lock()
				defer m.mu.Unlock()
				if !r.warned {
					r.warned = true
					m.logger.Warn("cannot reach a member", "member", address, "error", err)
				}
				m.raft.ReportUnreachable(id)
			})
		})
	}
	m.wakeTicker()
	return r
}

func (m *member) dial(ctx context.Context, id uint64, address string, purpose peer.Purpose) (*peer.Conn, error) {
	conn, err := m.replica.Dial(ctx, address, peer.Hello{Purpose: purpose, Group: m.group, From: m.id, To: id})
	if err != nil {
		return nil, err
	}
	if err := checkLevel(m.store.Level(), conn.Supports); err != nil {
		conn.Abort()
		return nil, err
	}
	return conn, nil
}

func (m *member) send(message *raftpb.Message) {
	r := m.remotes[message.GetTo()]
	if r == nil {
		return
	}
	link := r.control
	switch message.GetType() {
	case raftpb.MsgSnap:
		m.startSnapshot(r, message)
		return
	case raftpb.MsgApp:
		r.deferred = nil
		if len(message.Entries) == 0 {
			r.deferred = message
			return
		}
		link = r.entries
	case raftpb.MsgAppResp:
		link = r.entries
	}
	if !link.send(frame{message: message}) {
		m.raft.ReportUnreachable(message.GetTo())
	}
}

func (r *remote) sendDeferred() {
	if r.deferred != nil {
		r.entries.send(frame{message: r.deferred})
		r.deferred = nil
	}
}

func (m *member) broadcastStatus() {
	space := m.replica.space.Load()
	p := status{
		SteppedDown: m.steppedDown, Recent: m.recent, PreparedTerm: m.prepared.term, Prepared: m.prepared.number,
		DiskFree: uint64(space.Free), DiskTotal: uint64(space.Total), LiveBytes: uint64(m.replica.liveBytes.Load()), Damaged: uint64(m.store.Damaged()),
	}
	if m.stalled() {
		p.Stalled = 1
	}
	if m.handover != nil && m.handover.stopCopying == nil {
		p.Successor, p.Handover = m.successor, m.handover.number
	}
	if m.leads() {
		p.RetainFrom, p.RetainBytes = retention(m.memberStates())
		m.store.Retain(p.RetainFrom, int64(p.RetainBytes))
	}
	for id, r := range m.remotes {
		p.Unheard = 0
		if !m.reachable(id) {
			p.Unheard = 1
		}
		r.control.send(frame{status: p})
		r.entries.send(frame{status: p})
	}
}

// retention says which entries some member still needs. Much is kept for one
// that is catching up, which would otherwise chase one snapshot after another.
func retention(states []memberState) (from, bytes uint64) {
	var anyone, catchingUp uint64
	lower := func(index *uint64, s memberState) {
		if *index == 0 || s.match+1 < *index {
			*index = s.match + 1
		}
	}
	for _, s := range states {
		lower(&anyone, s)
		if s.reachable && !s.caughtUp {
			lower(&catchingUp, s)
		}
	}
	if catchingUp > 0 {
		return catchingUp, retainForCatchingUp
	}
	return anyone, retainForAbsent
}
