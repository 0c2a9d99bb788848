package session

import (
	"sync"
	"sync/atomic"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/internal/ring"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/wire"
)

// hosted is a session on the leader.
type hosted struct {
	host       *Host
	attachment *attachment
	id         uint64
	events     events
	// offer is what the member said of it, until it has been taken back.
	offer *state
	// gone is closed when it has finished.
	gone chan struct{}
	// paused says that no request is being applied, and none will be.
	paused atomic.Bool
	// watermark is its own under this leader.
	watermark atomic.Uint64

	// applying is held while requests are applied, and guards what follows.
	applying   sync.Mutex
	user       string
	configured bool
	login      *core.Login
	// core is set when the session opens, with account, which pays for what it takes on the leader.
	core    *core.Session
	account *budget.Account
	lasting bool
	// failed says that it takes no more requests but those that give things back.
	failed, closed bool
	channels       map[uint32]*hostedChannel
	progress       progress
	// lostUpTo is its watermark under the leaders that were lost.
	lostUpTo uint64
	batch    batch
	backoff  core.Backoff
	// calls bounds the control calls under way.
	calls chan struct{}
	// getRoom is kept for a get that had to wait for it.
	getRoom largeRoom

	// unsent is the bytes of the deliveries that are on their way to the client, and large the size of the large ones.
	unsent, large  atomic.Int64
	awaitingMemory atomic.Bool

	mu     sync.Mutex
	fenced ring.Ring[event]
	unsafe ring.Ring[unsafeRun]
	safe   uint64
	// lastFence is the highest that the log has been asked to commit.
	lastFence journal.Ticket
	// awaiting says that it is on its host's list.
	awaiting, finished bool
	// stalled lists the consumers that wait for the window, and resuming says that they are being woken.
	stalled  []*outlet
	resuming bool
	// These are what it has been charged for large deliveries, and for transactions.
	chargedLarge, chargedTransactions int64
	// memory is charged only for a session of another member.
	memory stateMemory
}

func (s *hosted) remote() bool { return s.attachment.stream != nil }

func (*hosted) congested() bool { return false }

func (s *hosted) submit(requests []*request, answered uint64) {
	s.applying.Lock()
	s.progress.forget(answered)
	// An answer may recycle its request, so none is touched after it has been applied.
	for _, r := range requests {
		if s.host.pausing.Load() || s.closed {
			break
		}
		s.apply(r)
	}
	s.commitBatch()
	backoff := s.backoff
	s.backoff = core.Backoff{}
	s.applying.Unlock()
	s.events.send(true)
	backoff.Wait()
}

func (s *hosted) apply(r *request) {
	ch := s.channels[r.channel]
	switch r.verb {
	case publish:
		s.publish(ch, r)
	case settle:
		s.settle(ch, r)
	case stage:
		s.commitBatch() // Only one batch at a time may hold the topology.
		s.stage(ch, r)
	default:
		s.commitBatch()
		s.progress.number = r.number
		s.call(ch, r)
	}
}

// accepts reports whether a channel takes requests that do more than give things back.
func (s *hosted) accepts(ch *hostedChannel) bool { return ch != nil && !ch.failed && !s.failed }

// ticket covers all that the session has done, and the topology that it has seen.
func (s *hosted) ticket() journal.Ticket {
	if s.core == nil {
		return 0
	}
	return s.core.Ticket()
}

// conclude answers the request being applied, once all that the session has done is committed if committed is set.
func (s *hosted) conclude(ch *hostedChannel, result *Result, committed bool) {
	if result != nil && result.Err != nil && ch != nil {
		reason := wire.AsError(result.Err)
		result.channel, ch.failed, committed = ch.id, true, true
		s.failed = s.failed || !reason.Code.ClosesChannel()
	}
	if result != nil {
		s.progress.add(s.progress.number, *result)
	}
	if committed {
		s.reply(s.ticket(), true)
	} else {
		s.reply(0, false)
	}
}

func failure(err error) *Result {
	if err == nil {
		return nil
	}
	return &Result{Err: err}
}

func (s *hosted) logIn(c Credentials) *Result {
	var err error
	if c.Certified {
		s.login, err = s.host.broker.AuthenticateVouched(c.Name, c.Loopback)
	} else {
		s.login, err = s.host.broker.AuthenticateFrom(c.Address, c.Name, c.Password, c.Loopback)
	}
	if err != nil {
		return failure(err)
	}
	return &Result{configured: s.login.Configured}
}

func (s *hosted) open(call *Call) *Result {
	b := s.host.broker
	if s.login == nil {
		s.login = b.Relogin(s.user, s.configured)
	}
	session, err := b.Connect(s.login, call.Name, s)
	if err != nil {
		return failure(err)
	}
	if s.remote() {
		if err := Admit(session.Account(), s.login.Operator, remoteMemory); err != nil {
			session.Close()
			return failure(err)
		}
	}
	s.enter(session, b.KeepsSessions() && !call.relayed)
	return &Result{lasting: s.lasting}
}

// Admit charges an account for a connection, or refuses the connection. The operator's are never refused.
func Admit(account *budget.Account, operator bool, size int64) error {
	if operator {
		account.Charge(budget.Connections, size)
	} else if !account.Take(budget.Connections, size) {
		return wire.Errorf(wire.NotAllowed, "connection refused: node connection limit (%d) is reached", account.Holds(budget.Connections)/size)
	}
	return nil
}

func (s *hosted) enter(session *core.Session, lasting bool) {
	s.core, s.account, s.lasting = session, session.Account(), lasting
	if lasting {
		s.progress.key = progressKey(s.id)
		session.Outlive(s.id, (*callRecorder)(s))
	}
	if s.remote() {
		s.mu.Lock()
		s.memory.account, s.memory.resumable = s.account, lasting
		s.mu.Unlock()
		s.attachment.stream.watchAlarm(session.VHost(), s.account)
	} else {
		// Its consumers may wait for memory that the member gives back, so they share the account.
		own := s.events.(*sessionEvents).account
		own.Pair(s.account)
		s.account = own
	}
	s.host.churn.connectionsOpened.Add(1)
}

// callRecorder logs the session's progress with a change of the topology, or a purge.
type callRecorder hosted

func (r *callRecorder) Record(log *journal.Batch, removed int64) {
	if removed == 0 {
		r.progress.write(log, nil)
	} else {
		r.progress.write(log, &Result{Messages: removed})
	}
}

func (s *hosted) halt() {
	for _, ch := range s.channels {
		ch.halt()
	}
}

// closeAll ends a session whose member has been lost.
func (s *hosted) closeAll() {
	for _, ch := range s.channels {
		ch.close(&Call{blameless: true, interrupted: true}, nil)
	}
	s.close()
}

func (s *hosted) close() {
	s.closed = true
	if s.core == nil {
		return
	}
	s.core.Close()
	s.host.churn.connectionsClosed.Add(1)
	if s.remote() {
		s.account.Charge(budget.Connections, -remoteMemory)
	}
}

// act runs something between requests, unless the session has closed or the host is stopping.
func (s *hosted) act(action func()) {
	s.applying.Lock()
	defer s.applying.Unlock()
	if !s.closed && !s.host.stopping.Load() {
		action()
	}
}

// forget removes the session's record. One that its member has given up on is closed first.
func (s *hosted) forget() {
	select {
	case <-s.host.started:
	case <-s.attachment.done:
	}
	s.act(func() {
		s.halt()
		s.closeAll()
	})
	s.applying.Lock()
	if s.progress.logged && s.closed {
		s.host.log.Begin().Unset(progressKey(s.id))
		s.host.log.End()
		s.progress.logged = false
	}
	s.applying.Unlock()
	s.mu.Lock()
	s.silence()
	s.mu.Unlock()
	s.attachment.remove(s)
	if s.watermark.Load() != 0 {
		s.host.spreadWatermark(s.id, 0)
	}
}

// Evicted implements core.Client.
func (s *hosted) Evicted(reason error) { s.tell(notice{kind: evicted, reason: reason}) }

// RightsChanged implements core.Client. It cancels the consumers of queues that may no longer be read.
func (s *hosted) RightsChanged() {
	go s.act(func() {
		for _, ch := range s.channels {
			for _, o := range ch.listOutlets() {
				if !s.core.Readable(o.core) {
					s.host.broker.Cancel(o.core)
					o.Cancelled()
				}
			}
		}
	})
}
