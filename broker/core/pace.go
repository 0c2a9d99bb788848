package core

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/internal/chans"
)

// Every confirm waits for all that is ahead of it in the log. So floods, and the broker's
// own moves, keep only a little there while a light publisher is about.
const (
	// A session is light until one read brings it this much, and again a second later.
	heavyBatch = 32 << 10
	lightAfter = 1000
	// heavyRequeues is how many in one read count as a flood.
	heavyRequeues = 64
	// fairShare is how much a flood may write then, before it waits its turn.
	fairShare = 192 << 10
	// maxDebt keeps a stall of the machine from holding floods back for long.
	maxDebt = 50 * time.Millisecond
)

// heavy reports whether the batch is part of a flood.
func (b *Batch) heavy() bool { return b.bytes >= heavyBatch }

// pacing is the broker's side of that.
type pacing struct {
	// logging and publishing are the last light sessions to write to the log, and to publish at all.
	logging, publishing lightMark
	// moved counts the bytes that moves have written.
	moved atomic.Int64
	// turn is held by the flood that is next to go on.
	turn sync.Mutex

	cpuMu sync.Mutex
	// paidAt is when floods will have waited long enough for the CPU that they have used.
	paidAt time.Time
}

// lightMark is a light session, and when it was last seen.
type lightMark struct {
	session atomic.Pointer[Session]
	at      atomic.Int64
}

func (m *lightMark) about(now int64) bool {
	return m.session.Load() != nil && now-m.at.Load() < lightAfter
}

// note sets the mark for a light session. For a flood, it reports whether a light one is about.
func (m *lightMark) note(s *Session, now int64) bool {
	if now-s.pace.heavyAt >= lightAfter {
		if m.session.Load() != s || m.at.Load() != now {
			m.session.Store(s)
			m.at.Store(now)
		}
		return false
	}
	if m.session.Load() == s {
		m.session.CompareAndSwap(s, nil)
	}
	return m.about(now)
}

// sessionPace is a session's side.
type sessionPace struct {
	heavyAt int64
	// uncommitted is what it has written since ticket.
	uncommitted int64
	ticket      journal.Ticket
}

// awaitTurn lets floods go on one at a time, each when the log has caught up.
func (b *Broker) awaitTurn() {
	b.pacing.turn.Lock()
	defer b.pacing.turn.Unlock()
	_ = b.awaitLog() // the confirms learn for themselves of a log that has closed
}

// awaitLog returns when all that has been logged so far is committed. An empty unit's ticket covers that.
func (b *Broker) awaitLog() error {
	b.log.Begin()
	return b.log.Wait(b.log.End())
}

// throttle holds back the publisher of a committed batch while the disk is behind, or room on it is uncertain.
func (b *Batch) throttle() {
	log := b.broker.log
	switch {
	case len(b.placements) == 0:
	case b.hasSlot && b.bytes > maxBatchSize:
		// Copies take little room in the log but long to apply, so a wide batch waits too.
		_ = log.Wait(b.ticket) // the confirms learn for themselves of a log that has closed
	case b.session != nil && b.session.overShare(b):
		b.broker.awaitTurn()
	default:
		log.Throttle()
	}
	if b.spilled {
		b.broker.transient.Throttle(log.Done())
	}
	if b.account != nil && b.account.Spend(b.bytes, b.copyBytes) {
		_ = log.Wait(b.ticket)
		<-b.broker.budget.Review()
	}
}

// overShare reports whether the session should let the log catch up, for the sake of a light one.
func (s *Session) overShare(b *Batch) bool {
	mine := &s.pace
	if !s.broker.pacing.logging.note(s, b.appliedAt) {
		return false
	}
	if mine.ticket <= s.broker.log.Committed() {
		mine.ticket, mine.uncommitted = b.ticket, 0
	}
	mine.uncommitted += b.bytes
	return mine.uncommitted >= fairShare
}

// cpuDebt is how long a flood that the log does not hold back must wait, to leave processors idle for a light publisher.
func (b *Batch) cpuDebt() time.Duration {
	// Committing is about half of what a message costs, so floods get a third of the CPU.
	const share = 6
	s, all := b.session, &b.broker.pacing
	if s == nil || !all.publishing.note(s, b.appliedAt) || len(b.placements) > 0 || b.took == 0 {
		return 0
	}
	all.cpuMu.Lock()
	defer all.cpuMu.Unlock()
	owed := min(max(time.Until(all.paidAt), 0)+b.took*share/time.Duration(runtime.GOMAXPROCS(0)), maxDebt)
	all.paidAt = time.Now().Add(owed)
	// One large message is quick to commit, and must not pay for the floods of others. No timer is finer than a millisecond.
	return min(owed, 128*b.took).Truncate(time.Millisecond)
}

// paceRequeues holds back a consumer that sends many messages back, each of which is logged, read and delivered again.
func (b *Batch) paceRequeues() {
	if b.requeues >= heavyRequeues && b.broker.pacing.logging.about(b.appliedAt) {
		b.broker.awaitTurn()
	}
}

// pace is throttle for a batch of messages that came out of a queue.
func (b *Batch) pace(op *operation) {
	b.ticket, b.spilled, b.appliedAt = op.ticket, op.spilled, op.step.Now
	if moved := b.broker.pacing.moved.Add(b.bytes); moved/fairShare != (moved-b.bytes)/fairShare && b.broker.pacing.logging.about(b.appliedAt) {
		b.broker.awaitTurn()
	}
	b.throttle()
}

// awaitRoomFor returns when the alarms take enough into account for the entries' successors to be written.
func (b *Broker) awaitRoomFor(entries []queue.Entry) {
	var size int64
	for i := range entries {
		size += int64(entries[i].Size)
	}
	for !b.budget.TryWrite(size) && !chans.Closed(b.closed) {
		if b.awaitLog() != nil {
			return
		}
		<-b.budget.Review()
	}
}
