package session

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/internal/chans"
)

// storedLease is a member's right to bring its sessions to the next leader. It is in the log from when a leader
// welcomes the member until one gives up on its sessions, and so on their deliveries and exclusive queues.
type storedLease struct {
	ID uint64 `json:"id"`
	// Leader says that the member led when this was written.
	Leader bool `json:"leader,omitempty"`
}

// attachment is the host's end of a Link. For the leader's own member it is the whole of it.
type attachment struct {
	host   *Host
	member uint64
	// stream is nil for the leader's own member.
	stream *serving

	done    chan struct{}
	endOnce sync.Once
	how     ending

	// These are guarded by the host's lock.
	sessions map[uint64]*hosted
	// offered is what the member had from the last leader, once it has reported.
	offered *welcome
	// kept says that its sessions have been taken back.
	kept  bool
	lease uint64
}

// Link attaches the member that leads, under its id in the group.
func (h *Host) Link(member *Member, id uint64) Link {
	member.budget.Pair(h.broker.Budget())
	return h.attach(id, nil)
}

func (h *Host) attach(member uint64, stream *serving) *attachment {
	a := &attachment{host: h, member: member, stream: stream, done: make(chan struct{}), sessions: map[uint64]*hosted{}}
	h.mu.Lock()
	if stream != nil {
		stream.attachment = a
		h.streams.Store(new(append(slices.Clip(*h.streams.Load()), stream)))
	}
	former := h.attachments[member]
	h.attachments[member] = a
	h.mu.Unlock()
	if former != nil {
		former.Close()
	}
	if chans.Closed(h.closed) {
		a.Close()
	}
	return a
}

func (h *Host) removeStream(stream *serving) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.streams.Store(new(slices.DeleteFunc(slices.Clone(*h.streams.Load()), func(s *serving) bool { return s == stream })))
}

func (a *attachment) Done() <-chan struct{} { return a.done }
func (a *attachment) ending() ending        { return a.how }
func (a *attachment) Close() {
	a.end(ending{reason: "this node has lost its connection to the leader"})
}

func (a *attachment) end(how ending) {
	a.endOnce.Do(func() {
		a.how = how
		close(a.done)
	})
}

func (a *attachment) connect(st *state, events events) port {
	h := a.host
	s := &hosted{host: h, attachment: a, id: st.id, events: events, offer: st, channels: map[uint32]*hostedChannel{}, gone: make(chan struct{})}
	s.user, s.configured = st.user, st.configured
	h.mu.Lock()
	defer h.mu.Unlock()
	s.paused.Store(h.pausing.Load()) // Pause may have been through the sessions already.
	if a.sessions[s.id] == nil {
		h.countSessions(1)
	}
	a.sessions[s.id] = s
	return s
}

func (a *attachment) remove(s *hosted) {
	a.host.mu.Lock()
	defer a.host.mu.Unlock()
	if a.sessions[s.id] == s {
		delete(a.sessions, s.id)
		a.host.countSessions(-1)
	}
}

func (a *attachment) report(last welcome) (welcome, bool) {
	h := a.host
	h.mu.Lock()
	a.offered = &last
	h.mu.Unlock()
	chans.Signal(h.reported)
	select {
	case <-h.started:
	case <-a.done:
		return welcome{}, false
	}
	h.mu.Lock()
	lease := last.lease
	if !a.kept {
		lease = core.RandomID()
	}
	a.lease = lease
	h.mu.Unlock()
	if h.broker.KeepsSessions() {
		a.writeLease(true) // It must be in the log before any session opens under it.
	} else {
		go a.logLease()
	}
	return welcome{lease: lease, lineage: h.broker.Lineage()}, true
}

func leaseKey(member uint64) string { return core.LeasePrefix + strconv.FormatUint(member, 10) }

// logLease does so as soon as the feature level allows.
func (a *attachment) logLease() {
	h := a.host
	select {
	case <-h.log.LevelReached(journal.Level2):
	case <-a.done:
	}
	if h.broker.KeepsSessions() {
		a.writeLease(true)
	}
}

// writeLease sets or removes the lease, unless the member has a later attachment or none.
func (a *attachment) writeLease(held bool) {
	h := a.host
	h.mu.Lock()
	defer h.mu.Unlock()
	records := h.log.Begin()
	switch {
	case h.attachments[a.member] != a:
	case held:
		value, _ := json.Marshal(storedLease{ID: a.lease, Leader: a.stream == nil}) //nolint:errchkjson // it has only a number and a boolean
		records.Set(leaseKey(a.member), value)
	default:
		records.Unset(leaseKey(a.member))
		delete(h.attachments, a.member)
	}
	h.log.End()
}

// giveUp ends the sessions of a member that has been lost, if this one still leads.
func (a *attachment) giveUp() {
	h := a.host
	select {
	case <-h.started:
	case <-h.closed:
	}
	// If it is the leader that is cut off, its records might still reach the others. So it first shows that it can commit.
	h.log.Begin().Unset(core.LeasePrefix) // No such key exists, so this changes nothing.
	if h.log.Wait(h.log.End()) != nil || h.stopping.Load() {
		return
	}
	a.writeLease(false)
	h.mu.Lock()
	sessions := slices.Collect(maps.Values(a.sessions))
	h.mu.Unlock()
	for _, s := range sessions {
		s.act(s.halt)
	}
	for _, s := range sessions {
		s.forget()
	}
}
