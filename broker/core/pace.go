package core

import (
	"sync"
	"sync/atomic"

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
	// fairShare is how much a flood may write then, before it waits its turn.
	fairShare = 192 << 10
)

// pacing is the broker's side of that.
type pacing struct {
	// light is the last light session to write to the log, and lightAt when it did.
	light   atomic.Pointer[Session]
	lightAt atomic.Int64
	// moved counts the bytes that moves have written.
	moved atomic.Int64
	// turn is held by the flood that is next to go on.
	turn sync.Mutex
}

func (p *pacing) lightAbout(now int64) bool {
	return p.light.Load() != nil && now-p.lightAt.Load() < lightAfter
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
	mine, all, now := &s.pace, &s.broker.pacing, b.appliedAt
	if b.bytes >= heavyBatch {
		mine.heavyAt = now
	}
	if now-mine.heavyAt >= lightAfter {
		if all.light.Load() != s || all.lightAt.Load() != now {
			all.light.Store(s)
			all.lightAt.Store(now)
		}
		return false
	}
	if all.light.Load() == s {
		all.light.CompareAndSwap(s, nil)
	}
	if !all.lightAbout(now) {
		return false
	}
	if mine.ticket <= s.broker.log.Committed() {
		mine.ticket, mine.uncommitted = b.ticket, 0
	}
	mine.uncommitted += b.bytes
	return mine.uncommitted >= fairShare
}

// pace is throttle for a batch of messages that came out of a queue.
func (b *Batch) pace(op *operation) {
	b.ticket, b.spilled, b.appliedAt = op.ticket, op.spilled, op.step.Now
	if moved := b.broker.pacing.moved.Add(b.bytes); moved/fairShare != (moved-b.bytes)/fairShare && b.broker.pacing.lightAbout(b.appliedAt) {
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
