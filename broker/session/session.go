package session

import (
	"sync"
	"sync/atomic"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/internal/ring"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/internal/chans"
)

// Client is the connection that a session belongs to. Its methods must not block, or call the session.
type Client interface {
	// Send follows what has been given to the client or its channels. No lock is held,
	// and it may call Session.Sent. The flag is that of core.Sink.Send.
	Send(alone bool)
	// Evicted asks for the session to be closed.
	Evicted(reason error)
	// Lost says that the session has ended without Close, and that nothing more will be answered.
	Lost(reason error)
	// Crowded says that other consumers wait for the memory that its large deliveries take.
	Crowded()
}

const (
	// maxUnsafe is how many bytes of requests a session keeps for the next leader before its client must wait.
	maxUnsafe = 8 << 20
	// maxGathered is how many of them may wait for a leader, which may turn out to have an alarm.
	maxGathered = 64 << 10
	// These are about what a request takes, and each settlement in it.
	requestMemory    = 512
	settlementMemory = 56
)

// Session is a client's dealings with the broker, on the member that holds its socket.
//
// Its methods and those of its channels only gather requests, which Submit numbers and Flush sends. They serve
// one goroutine at a time, except where they say. Callbacks run with the session locked, on any goroutine.
type Session struct {
	member *Member
	id     uint64
	client Client
	// account is set by Open.
	account *budget.Account
	vhost   string
	// draft is the requests that have no number yet.
	draft []*request
	// lastID numbers channels and consumers.
	lastID uint32

	// unsafe is the memory of the pending requests.
	unsafe atomic.Int64
	// room is signalled when Full may have changed.
	room  chan struct{}
	ended chan struct{}

	mu sync.Mutex
	// port is nil between leaders, and takes no requests until ready is set.
	port  port
	ready bool
	// pending is the requests that are not safe. The first unanswered ones have been answered.
	pending    ring.Ring[*request]
	unanswered int
	// outgoing is what the next Flush sends, and spare the slice that the last one used.
	outgoing, spare []*request
	sending         bool
	// gathered is the memory of the requests that have been submitted since the last were sent.
	gathered int64
	// These are the highest numbers that have been given out, sent to this leader and answered.
	numbered, submitted, answered uint64
	// doubtfulUpTo is the last request that was sent to a leader which was then lost.
	doubtfulUpTo uint64
	// calls are the control calls that have had no reply.
	calls []*request

	user                        string
	configured, opened, lasting bool
	// halted says that Halt has been answered.
	halted bool
	// over says that ended is closed.
	over     bool
	channels map[uint32]*Channel
	// confirming lists the channels that have publishes to confirm, while an answer is read.
	confirming []*Channel
	// unsent is the cost of the deliveries that the client has yet to send, and stale the part from earlier leaders.
	unsent, stale Cost
	timeouts      deadlineTimer
	memory        stateMemory
}

var pendingPool ring.Pool[*request]

// ID tells the session from all others in the group.
func (s *Session) ID() uint64 { return s.id }

// Account pays for the session's memory on this member. It has the virtual host's alarm.
func (s *Session) Account() *budget.Account { return s.account }

// Ended is closed when the session has been closed or lost.
func (s *Session) Ended() <-chan struct{} { return s.ended }

func (s *Session) add(owner *Channel, verb Verb, call *Call, done func(Result)) *request {
	r := newRequest(verb, 0)
	r.call, r.done = call, done
	if owner != nil {
		r.owner, r.channel, r.size = owner, owner.id, requestMemory+call.memory()
	}
	s.draft = append(s.draft, r)
	return r
}

func (c *Call) memory() int64 {
	if c == nil {
		return 0
	}
	size := 0
	for _, arguments := range [...]wire.Table{c.Exchange.Arguments, c.Queue.Arguments, c.Binding.Arguments} {
		for _, field := range arguments {
			size += 64 + len(field.Name) + len(field.Value.Data)
		}
	}
	return int64(size)
}

// LogIn checks a user's credentials. The error is for the log, and not for the client.
func (s *Session) LogIn(credentials Credentials, done func(Result)) {
	s.add(nil, logIn, &Call{credentials: credentials}, func(result Result) {
		if result.Err == nil {
			s.user, s.configured = credentials.Name, result.configured
		}
		done(result)
	})
}

// Open enters a virtual host. A session whose socket is relayed from another member ends with its leader. Release must follow.
func (s *Session) Open(vhost string, relayed bool, done func(Result)) {
	account := s.member.openAccount(vhost)
	s.mu.Lock()
	s.account, s.memory.account, s.vhost = account, account, vhost
	s.mu.Unlock()
	s.add(nil, openSession, &Call{Name: vhost, relayed: relayed}, func(result Result) {
		if result.Err == nil {
			s.opened, s.lasting, s.memory.resumable = true, result.lasting, result.lasting
		}
		done(result)
	})
}

// Release waits for the session to end, and gives up its account.
func (s *Session) Release() {
	<-s.ended
	if s.account != nil {
		s.member.closeAccount(s.vhost)
	}
}

// Cause is who ends a channel or a session. Only a client's own doing counts against its deliveries.
type Cause uint8

// The causes.
const (
	ByClient Cause = iota
	ByBroker
	// ByNode is for a client whose member is stopping or was lost, and which is expected back.
	ByNode
)

// Close closes the channels, and ends the session once all that it has done is committed.
func (s *Session) Close(cause Cause, done func(Result)) {
	// All consumers stop first, or requeued messages would go to the next of them.
	s.add(nil, haltSession, nil, nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, ch := range s.channels {
		ch.close(cause, nil)
	}
	s.add(nil, closeSession, nil, done)
	s.submit()
}

// Submit numbers the requests that have gathered.
func (s *Session) Submit() {
	if len(s.draft) > 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.submit()
	}
}

func (s *Session) submit() {
	var size int64
	for i, r := range s.draft {
		s.draft[i] = nil
		if s.over {
			s.uncharge([]*request{r})
			continue
		}
		r.number = s.numbered + 1
		s.numbered = r.last()
		r.size += settlementMemory * int64(len(r.settlements))
		size += r.size
		s.pending.PushBack(&pendingPool, r)
		s.outgoing = append(s.outgoing, r)
		switch r.verb {
		case stage:
			r.owner.staged = append(r.owner.staged, r)
		case commit, rollback, closeChannel:
			r.staged, r.owner.staged = r.owner.staged, nil
		case callControl:
			s.calls = append(s.calls, r)
		default:
		}
	}
	s.draft = s.draft[:0]
	s.gathered += size
	s.charge(size)
}

func (s *Session) charge(size int64) {
	s.unsafe.Add(size)
	if size != 0 {
		s.account.Charge(budget.Receiving, size)
	}
}

// Flush sends what has been submitted. On the leader it applies it, and may wait for the disk,
// so no lock should be held. Any goroutine may call it, and only one of them waits.
func (s *Session) Flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sending {
		return
	}
	s.sending = true
	for s.ready && len(s.outgoing) > 0 {
		requests, port, answered := s.outgoing, s.port, s.answered
		s.outgoing, s.submitted = s.spare, max(s.submitted, requests[len(requests)-1].last())
		if s.gathered > maxGathered {
			chans.Signal(s.room)
		}
		s.gathered = 0
		s.mu.Unlock()
		port.submit(requests, answered)
		s.mu.Lock()
		clear(requests)
		s.spare = requests[:0]
	}
	s.sending = false
}

// Full reports whether the client must wait for Room before it asks for more.
func (s *Session) Full() bool {
	unsafe := s.unsafe.Load()
	if unsafe > maxUnsafe || unsafe > includedRequests && s.account.Room(budget.Receiving) <= 0 {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.over && s.gathered > maxGathered || s.port != nil && s.port.congested()
}

// includedRequests is the memory of requests that a session may have even if its virtual host has no room.
const includedRequests = 4 << 10

// Room receives when Full may have changed.
func (s *Session) Room() <-chan struct{} { return s.room }

// Sent says that deliveries have left the client's memory. Any goroutine may call it.
func (s *Session) Sent(cost Cost) {
	if cost.Large != 0 {
		s.account.Charge(budget.Sending, -cost.Large)
	}
	s.mu.Lock()
	stale := Cost{min(s.stale.Bytes, cost.Bytes), min(s.stale.Large, cost.Large)}
	s.stale.Add(stale.negated())
	s.unsent.Add(cost.negated())
	port := s.port
	s.mu.Unlock()
	cost.Add(stale.negated())
	if port != nil && cost != (Cost{}) {
		port.sent(cost)
	}
}

func (c Cost) negated() Cost { return Cost{-c.Bytes, -c.Large} }

// Remote reports whether the leader is another member, or there is none.
func (s *Session) Remote() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, local := s.port.(*hosted)
	return !local
}

// lose ends the session without the leader.
func (s *Session) lose(reason error) {
	s.mu.Lock()
	if !s.over {
		s.client.Lost(reason)
		s.end()
	}
	s.mu.Unlock()
	s.client.Send(false)
}

// end gives back the locked session's memory. Its requests are left to the garbage collector, since a leader may still read them.
func (s *Session) end() {
	s.over = true
	close(s.ended)
	s.charge(-s.unsafe.Load())
	chans.Signal(s.room)
	for i := range s.pending.Len() {
		s.uncharge((*s.pending.At(i)).staged)
	}
	for _, ch := range s.channels {
		s.uncharge(ch.staged)
		ch.staged = nil
	}
	s.memory.release()
	s.timeouts.stop()
	s.pending, s.unanswered, s.outgoing, s.calls, s.ready = ring.Ring[*request]{}, 0, nil, nil, false
	port := s.port
	s.port = nil
	go func() {
		s.member.remove(s)
		if port != nil {
			port.forget()
		}
	}()
}
