package core

import (
	"fmt"
	"math"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/wire"
)

// Browsing reads a queue's ready messages a piece at a time. The queue is locked
// only to copy a few entries, and the broker keeps nothing between two pieces.

// browseBytes is about how much one piece reads.
const browseBytes = 512 << 10

// Cursor is how far a pass over a queue has come. The zero value starts one.
type Cursor struct {
	queue uint64
	next  queue.Place
	// until is the newest message when the pass began, so that it ends although the queue grows.
	until uint64
}

const cursorFormat = "%x-%x-%x-%x"

func (c Cursor) String() string {
	return fmt.Sprintf(cursorFormat, c.queue, c.next.Priority, c.next.Seq, c.until)
}

// ParseCursor is the reverse of String. The empty text is the zero Cursor.
func ParseCursor(text string) (c Cursor, err error) {
	if text == "" {
		return c, nil
	}
	_, err = fmt.Sscanf(text, cursorFormat, &c.queue, &c.next.Priority, &c.next.Seq, &c.until)
	if err != nil || c.String() != text {
		return c, refuse("%.80q is not a cursor that a search gave", text)
	}
	return c, nil
}

// Browse lends the next few of a queue's ready messages to visit, until that returns false, and moves
// the cursor past them. It reports whether there may be more. It consumes, marks and reorders nothing.
func (s *Session) Browse(name string, cursor *Cursor, visit func(Peeked) bool) (more bool, err error) {
	q, err := s.readableQueue(name)
	if err != nil {
		return false, err
	}
	if cursor.queue != 0 && cursor.queue != q.id {
		return false, refuse("%s is not the queue that the search began in", q)
	}
	if q.stream != nil {
		return s.browseStream(q, cursor, visit)
	}
	q.mu.Lock()
	if cursor.queue == 0 {
		*cursor = Cursor{q.id, queue.Place{Priority: math.MaxUint8}, q.state.LastSeq()}
	}
	piece, ticket := q.state.Browse(cursor.next, cursor.until, browseBytes), q.ticket
	q.mu.Unlock()
	if piece == nil {
		return false, nil
	}
	release, err := s.readCopies(q, piece, ticket)
	defer release()
	if err != nil {
		return false, err
	}
	cursor.next = piece.Next()
	for i := range piece.Entries {
		// One that was consumed meanwhile has no message.
		if e := &piece.Entries[i]; e.Message != nil && !visit(q.peeked(e)) {
			cursor.next.Seq = e.Seq + 1
			break
		}
	}
	return true, nil
}

// readCopies reads what a queue was asked for when it had that ticket. The session pays for the copies until it calls release.
func (s *Session) readCopies(q *Queue, piece *queue.Browsing, ticket journal.Ticket) (release func(), err error) {
	if err := q.readPiece(piece, ticket); err != nil {
		return piece.Discard, err
	}
	var size int64
	for i := range piece.Entries {
		if m := piece.Entries[i].Message; m != nil {
			size += m.Footprint()
		}
	}
	s.account.Charge(budget.Sending, size)
	return func() {
		piece.Discard()
		s.account.Charge(budget.Sending, -size)
	}, nil
}

func (q *Queue) readPiece(piece *queue.Browsing, ticket journal.Ticket) error {
	b := q.vhost.broker
	if err := b.log.Wait(ticket); err != nil {
		return err
	}
	if _, err := piece.Read(b.sources); err != nil {
		return wire.Errorf(wire.InternalError, "cannot read %s: %v", q, err)
	}
	return nil
}

// LearnOldest reads the first messages of a queue whose QueueInfo.OldestExact is false.
func (b *Broker) LearnOldest(vhost, name string) {
	if q := b.findQueue(vhost, name); q != nil {
		b.background(q.learnOldest)
	}
}

func (q *Queue) learnOldest() {
	// This keeps a first message from being removed between its read and its note.
	q.loadMu.Lock()
	defer q.loadMu.Unlock()
	q.mu.Lock()
	starts := q.state.UnreadFirsts()
	q.mu.Unlock()
	for _, start := range starts {
		q.mu.Lock()
		piece, ticket := q.state.Browse(start, math.MaxUint64, 1), q.ticket
		q.mu.Unlock()
		if piece == nil {
			return
		}
		// A read that fails is reported when a consumer needs it.
		if q.readPiece(piece, ticket) == nil && len(piece.Entries) > 0 && piece.Entries[0].Message != nil {
			q.mu.Lock()
			q.state.FoundFirst(start, piece.Entries[0].Message)
			q.noteChange()
			q.mu.Unlock()
		}
		piece.Discard()
	}
}

// Rereport has the next report include a queue, although its counts may be the same.
func (b *Broker) Rereport(vhost, name string) {
	if q := b.findQueue(vhost, name); q != nil {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.noteChange()
	}
}

func (b *Broker) findQueue(vhost, name string) *Queue {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if v := b.vhosts[vhost]; v != nil {
		return v.queues[name]
	}
	return nil
}
