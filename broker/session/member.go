package session

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/internal/chans"
)

// Member holds the sessions of one process's clients, and moves them from leader to leader.
type Member struct {
	budget *budget.Budget

	// Inspect answers a leader's question about the member's clients. It is set before the first Run.
	Inspect func(question []byte) []byte
	// Leeway is added to the time that a session has to leave a broker that has closed.
	Leeway time.Duration

	mu       sync.Mutex
	sessions map[*Session]struct{}
	accounts map[string]*sharedAccount
	// link is nil unless a leader has welcomed the member.
	link    Link
	welcome welcome
	// watermarks belongs to Run.
	watermarks heardWatermarks
	// closed is why it takes no more sessions, or nil.
	closed error
}

// sharedAccount is a virtual host's account, for as long as the member has sessions in it.
type sharedAccount struct {
	*budget.Account
	users int
}

// NewMember returns a member whose clients share the process's memory with its broker, whenever it has one.
func NewMember(memoryLimit int64) *Member {
	return &Member{
		budget:   budget.New(budget.Config{MemoryLimit: memoryLimit}),
		sessions: map[*Session]struct{}{}, accounts: map[string]*sharedAccount{},
	}
}

// Budget is the memory of the member's clients.
func (m *Member) Budget() *budget.Budget { return m.budget }

// NewSession returns a session that has not logged in. If there is no leader, its requests wait for one.
func (m *Member) NewSession(client Client) *Session {
	s := &Session{
		member: m, id: core.RandomID(), client: client, lasting: true,
		channels: map[uint32]*Channel{}, room: make(chan struct{}, 1), ended: make(chan struct{}),
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sessions[s] = struct{}{}
	if m.closed != nil {
		go s.lose(m.closed)
	}
	if m.link != nil {
		s.offer(m.link)
		s.ready = true
	}
	return s
}

func (m *Member) remove(s *Session) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.sessions, s)
}

func (m *Member) openAccount(vhost string) *budget.Account {
	m.mu.Lock()
	defer m.mu.Unlock()
	a := m.accounts[vhost]
	if a == nil {
		a = &sharedAccount{Account: m.budget.Open("vhost '" + vhost + "'")}
		m.accounts[vhost] = a
	}
	a.users++
	return a.Account
}

func (m *Member) closeAccount(vhost string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	a := m.accounts[vhost]
	a.users--
	if a.users == 0 {
		a.Close()
		delete(m.accounts, vhost)
	}
}

func (m *Member) setAlarm(vhost string, reasons []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if a := m.accounts[vhost]; a != nil {
		a.SetAlarm(reasons)
	}
}

func (m *Member) list() []*Session {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Keys(m.sessions))
}

// Run serves the sessions through a link until that ends. It calls welcomed once the leader has taken them.
// Only one Run may be under way.
func (m *Member) Run(link Link, welcomed func()) {
	for _, s := range m.list() {
		s.offer(link)
	}
	last := m.welcome
	last.watermarks = m.watermarks.all()
	next, ok := link.report(last)
	if ok {
		m.attach(link, next)
		welcomed()
	}
	<-link.Done()
	if ok {
		m.watermarks.add(link.ending().watermarks)
	}
	m.detach(link.ending())
}

func (m *Member) attach(link Link, next welcome) {
	last := m.welcome
	m.mu.Lock()
	m.link, m.welcome = link, next
	sessions := slices.Collect(maps.Keys(m.sessions))
	m.mu.Unlock()
	for _, s := range sessions {
		if next.lease != last.lease && s.isOpen() {
			s.lose(Forced("this node was out of touch for too long, and the leader has ended its sessions"))
			continue
		}
		s.resume(link, next.lease != last.lease, next.lineage != last.lineage)
	}
}

// stuckAfter is how long a session may still be inside a broker that has closed. Only a disk that hangs takes so long.
const stuckAfter = 500 * time.Millisecond

func (m *Member) detach(how ending) {
	m.mu.Lock()
	m.link = nil
	m.mu.Unlock()
	sessions := m.list()
	var busy []*Session
	for _, s := range sessions {
		switch idle, lasting := s.detach(how.clean); {
		case !lasting:
			s.lose(Forced(how.reason))
		case !idle:
			busy = append(busy, s)
		}
	}
	// The wait is counted in steps, so that a stall of the whole process is not taken for such a disk.
	for waited := time.Duration(0); len(busy) > 0 && waited < stuckAfter+m.Leeway; waited += time.Millisecond {
		time.Sleep(time.Millisecond)
		busy = slices.DeleteFunc(busy, (*Session).isIdle)
	}
	for _, s := range busy {
		s.lose(Forced(how.reason))
	}
	m.budget.Unpair()
}

// Abandon ends the sessions with a reason, unless a leader serves them.
func (m *Member) Abandon(reason error) {
	m.mu.Lock()
	var waiting []*Session
	if m.link == nil {
		waiting = slices.Collect(maps.Keys(m.sessions))
	}
	m.mu.Unlock()
	for _, s := range waiting {
		s.lose(reason)
	}
}

// Close ends the sessions with a reason, and any later ones too. No Run may be under way.
func (m *Member) Close(reason error) {
	m.mu.Lock()
	m.closed = reason
	m.mu.Unlock()
	m.Abandon(reason)
}

// Forced is the error that closes a connection for a reason of the broker's own.
func Forced(reason string) error {
	return wire.Errorf(wire.ConnectionForced, "broker forced connection closure with reason '%s'", reason)
}

func (s *Session) isIdle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.sending
}

func (s *Session) isOpen() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.opened
}

// detach takes the session from its leader, and reports whether it has left that leader's code, and can go to the next.
func (s *Session) detach(clean bool) (idle, lasting bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !clean {
		s.doubtfulUpTo = max(s.doubtfulUpTo, s.submitted)
	}
	s.port, s.ready, s.submitted, s.stale = nil, false, 0, s.unsent
	return !s.sending, s.lasting
}

// markDoubtful marks the requests that an earlier leader may have applied. That leader
// reads them for as long as the session is in its code, so they cannot be marked at detach.
func (s *Session) markDoubtful() {
	for i := 0; i < s.pending.Len() && (*s.pending.At(i)).number <= s.doubtfulUpTo; i++ {
		(*s.pending.At(i)).doubtful = true
	}
	for _, r := range s.calls {
		r.doubtful = r.doubtful || r.number <= s.answered
	}
}

// offer gives the session a port. It sends nothing through it until resume.
func (s *Session) offer(link Link) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.over {
		s.markDoubtful()
		s.port = link.connect(s.state(), (*sessionEvents)(s))
	}
}

// resume sends again what is not safe.
func (s *Session) resume(link Link, offerAgain, transientLost bool) {
	s.mu.Lock()
	offered := s.port != nil
	s.mu.Unlock()
	if offerAgain || !offered {
		s.offer(link)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, ch := range s.channels {
		if transientLost {
			ch.lostUpTo = ch.offeredUpTo
		}
	}
	s.ready, s.outgoing = !s.over, s.unsafeRequests()
	chans.Signal(s.room) // Its last port may have been congested.
	if len(s.outgoing) > 0 {
		go s.Flush()
	}
}
