package session

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/internal/chans"
)

// Controller answers control calls.
type Controller interface {
	// Call returns the body of the reply.
	Call(login *core.Login, name string, request []byte) []byte
}

// HostConfig is what a Host needs of its node. A broker that is in no group needs only the Controller.
type HostConfig struct {
	Controller Controller
	// Reachable reports whether this member and another have heard from each other lately.
	Reachable func(member uint64) bool
	// Leeway is added to the wait for such a member.
	Leeway time.Duration
}

// Host serves the sessions of every member, for as long as its broker lasts.
type Host struct {
	broker *core.Broker
	log    journal.Log
	config HostConfig

	// started is closed when the sessions of the last leader have come back, and closed by Close.
	started, closed chan struct{}
	// reported is signalled when a member has offered its sessions.
	reported chan struct{}
	// pausing says that no more requests are applied, and stopping that nothing else is done for a session either.
	pausing, stopping atomic.Bool
	// changing counts the control calls under way that may change something.
	changing atomic.Int64
	lastRank atomic.Uint64
	// window is how many bytes of deliveries may be on their way to one client.
	window atomic.Int64
	// streams lists those of the other members. It changes under mu.
	streams atomic.Pointer[[]*serving]
	churn   struct {
		connectionsOpened, connectionsClosed, channelsOpened, channelsClosed atomic.Int64
	}

	// committed is signalled when some session's events may go, and begun when the first begins to wait.
	committed, begun chan struct{}
	waitingMu        sync.Mutex
	waiting          []*hosted

	mu sync.Mutex
	// attachments holds the latest of each member.
	attachments map[uint64]*attachment
	sessions    int
	crowdedAt   map[*budget.Account]time.Time
}

// NewHost returns a host that serves nobody until Start.
func NewHost(broker *core.Broker, config HostConfig) *Host {
	h := &Host{
		broker: broker, log: broker.Log(), config: config,
		started: make(chan struct{}), closed: make(chan struct{}), reported: make(chan struct{}, 1),
		committed: make(chan struct{}, 1), begun: make(chan struct{}, 1),
		attachments: map[uint64]*attachment{}, crowdedAt: map[*budget.Account]time.Time{},
	}
	broker.ListDeliveriesWith(h.listDeliveries)
	h.streams.Store(new([]*serving))
	go h.releaseEvents()
	return h
}

// countSessions shares the memory for deliveries anew. The host is locked.
func (h *Host) countSessions(delta int) {
	h.sessions += delta
	h.window.Store(Window(h.broker.MemoryLimit(), h.sessions))
}

// minWindow is the least that Window returns.
const minWindow = 8 << 10

// Window is how many bytes may wait for each of that many sockets.
func Window(memoryLimit int64, sockets int) int64 {
	return min(max(memoryLimit/32/int64(sockets+1), minWindow), 512<<10)
}

// nextRank is above those of this host and, as far as the clocks agree, of earlier ones.
func (h *Host) nextRank() uint64 {
	for {
		last := h.lastRank.Load()
		if next := max(last+1, uint64(time.Now().UnixMicro())); h.lastRank.CompareAndSwap(last, next) {
			return next
		}
	}
}

func (h *Host) list() (attachments []*attachment, sessions []*hosted) {
	h.mu.Lock()
	defer h.mu.Unlock()
	attachments = slices.Collect(maps.Values(h.attachments))
	for _, a := range attachments {
		sessions = slices.AppendSeq(sessions, maps.Values(a.sessions))
	}
	return attachments, sessions
}

// These are how long Pause waits for the control calls that change something, whose outcome would
// otherwise be unknown: first while requests are still applied, and then while clients wait.
const (
	callGrace       = 500 * time.Millisecond
	pausedCallGrace = 100 * time.Millisecond
)

// Pause stops applying requests, and returns when none is being applied or the log has closed.
// The broker is to be closed next, and then the host.
func (h *Host) Pause() {
	paused := make(chan struct{})
	go func() {
		defer close(paused)
		h.awaitCalls(callGrace)
		h.pausing.Store(true)
		h.pauseSessions()
		h.awaitCalls(pausedCallGrace)
		h.stopping.Store(true)
		h.pauseSessions() // A reply may be under way.
	}()
	select {
	case <-paused:
	case <-h.log.Done():
		h.stop()
	}
}

func (h *Host) stop() {
	h.pausing.Store(true)
	h.stopping.Store(true)
}

func (h *Host) awaitCalls(grace time.Duration) {
	for waited := time.Duration(0); h.changing.Load() > 0 && waited < grace; waited += time.Millisecond {
		time.Sleep(time.Millisecond)
	}
}

func (h *Host) pauseSessions() {
	_, sessions := h.list()
	for _, s := range sessions {
		s.applying.Lock()
		s.paused.Store(true)
		s.applying.Unlock()
	}
}

// Close passes on all that has been committed, and ends every link. Sessions that cannot go on are told the reason.
func (h *Host) Close(reason string) {
	h.stop()
	close(h.closed)
	attachments, sessions := h.list()
	unclean := map[*attachment]bool{}
	for _, s := range sessions {
		if !s.finish() {
			unclean[s.attachment] = true
		}
	}
	marks := watermarksOf(sessions)
	for _, a := range attachments {
		a.end(ending{clean: !unclean[a], reason: reason, watermarks: marks})
	}
}

// AwaitLinks follows Close, and returns when the other members have taken their last frames, have been given up, or the
// log has closed. One that misses them loses its no-ack deliveries and must doubt its requests, as after a crash.
func (h *Host) AwaitLinks() {
	for _, s := range *h.streams.Load() {
		select {
		case <-s.over:
		case <-h.log.Done():
		}
	}
}

// DropLink spares AwaitLinks the wait for a member that asks for a new link, and so has done with its last.
func (h *Host) DropLink(member uint64) {
	for _, s := range *h.streams.Load() {
		if s.attachment.member == member {
			go s.closeOnce.Do(s.close)
		}
	}
}

// crowd tells the sessions that have large deliveries on their way that others wait for the memory, once a second at most.
func (h *Host) crowd(account *budget.Account) {
	h.mu.Lock()
	due := time.Since(h.crowdedAt[account]) >= time.Second
	if due {
		h.crowdedAt[account] = time.Now()
	}
	h.mu.Unlock()
	if !due {
		return
	}
	_, sessions := h.list()
	for _, s := range sessions {
		if s.large.Load() > 0 && s.core.Account() == account {
			s.tell(notice{kind: crowded})
		}
	}
}

// await has a session's events released when the log has committed them.
func (h *Host) await(s *hosted) {
	h.waitingMu.Lock()
	h.waiting = append(h.waiting, s)
	first := len(h.waiting) == 1
	h.waitingMu.Unlock()
	if first {
		chans.Signal(h.begun)
	}
}

// safeInterval is how often sessions are told of commits that no client waits for.
const safeInterval = 5 * time.Millisecond

// fewSessions is how many it is quicker to write to in turn than to wake a goroutine for each.
const fewSessions = 8

func (h *Host) releaseEvents() {
	var (
		sessions, served []*hosted
		tick             <-chan time.Time
	)
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for {
		begun, lazily := h.begun, false
		if tick != nil {
			begun = nil
		}
		select {
		case <-h.closed:
			return
		case <-h.committed:
		case <-tick:
			tick, lazily = nil, true
		case <-begun:
			timer.Reset(safeInterval)
			tick = timer.C
			continue
		}
		h.waitingMu.Lock()
		sessions, h.waiting = h.waiting, sessions[:0]
		h.waitingMu.Unlock()
		// Publishers wait for their confirms, which are small, so those leave before any delivery is copied.
		served = releaseAndSend(sessions, served, (*hosted).releaseAnswers)
		served = releaseAndSend(sessions, served, func(s *hosted) bool { return s.release(lazily) })
		clear(sessions)
	}
}

// releaseAndSend releases events of each session, and then sends those of the sessions that had any. It returns served, empty, for reuse.
func releaseAndSend(sessions, served []*hosted, release func(*hosted) bool) []*hosted {
	for _, s := range sessions {
		if release(s) {
			served = append(served, s)
		}
	}
	for _, s := range served {
		s.events.send(len(served) <= fewSessions)
	}
	clear(served)
	return served[:0]
}

// Churn counts the connections and channels of one leadership. Those that it inherited count as opened.
type Churn struct {
	ConnectionsOpened, ConnectionsClosed, ChannelsOpened, ChannelsClosed int64
}

// Churn returns the running totals.
func (h *Host) Churn() Churn {
	// Closings are read first, so that they never outnumber the openings.
	n := &h.churn
	connectionsClosed, channelsClosed := n.connectionsClosed.Load(), n.channelsClosed.Load()
	return Churn{n.connectionsOpened.Load(), connectionsClosed, n.channelsOpened.Load(), channelsClosed}
}
