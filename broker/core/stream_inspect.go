package core

import (
	"math"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/stream"
	"github.com/warren-mq/warren/broker/wire"
)

// streamInfo describes the locked queue's offsets and positions, or is nil if it is not a stream.
func (q *Queue) streamInfo() *control.Stream {
	if q.stream == nil || q.ended {
		return nil
	}
	return q.stream.Info()
}

// reportStream is streamInfo for a report, which a status must have room for.
func (q *Queue) reportStream() *control.Stream {
	const mostPositions = 20
	q.mu.Lock()
	info := q.streamInfo()
	q.mu.Unlock()
	if info == nil {
		return nil
	}
	return info.MostBehind(mostPositions)
}

func (s *Session) readableStream(name string) (*Queue, error) {
	q, err := s.readableQueue(name)
	if err == nil && q.stream == nil {
		err = refuse("%s is not a stream", q)
	}
	return q, err
}

// PeekStream is Peek from a place in a stream. Each message has its offset in a header.
func (s *Session) PeekStream(name string, start stream.Start, limit int) ([]Peeked, error) {
	q, err := s.readableStream(name)
	if err == nil {
		start, err = q.locate(start)
	}
	if err != nil {
		return nil, err
	}
	return q.peekStream(start, limit, maxPeekBytes)
}

// peekStream copies messages from a start that is not a time. No lock may be held.
func (q *Queue) peekStream(start stream.Start, count, bytes int) (peeked []Peeked, err error) {
	q.mu.Lock()
	load, ticket := q.stream.Peek(q.stream.Number(start), count, bytes), q.ticket
	q.mu.Unlock()
	if load == nil {
		return nil, nil
	}
	defer load.Discard()
	log := q.vhost.broker.log
	if err := log.Wait(ticket); err != nil {
		return nil, err
	}
	if _, err := load.Read(log, true); err != nil {
		return nil, wire.Errorf(wire.InternalError, "cannot read %s: %v", q, err)
	}
	load.Take(func(seq uint64, m *message.Message) {
		peeked = append(peeked, q.peeked(&queue.Entry{Seq: seq, Message: m}))
	})
	return peeked, nil
}

// lendStream is peekStream for a visitor. The session pays for the copies meanwhile.
func (s *Session) lendStream(q *Queue, seq uint64, count int, visit func(Peeked) bool) error {
	peeked, err := q.peekStream(stream.AtNumber(seq), count, browseBytes)
	var size int64
	for _, p := range peeked {
		size += p.Message.Footprint()
	}
	s.account.Charge(budget.Sending, size)
	defer s.account.Charge(budget.Sending, -size)
	wanted := true
	for _, p := range peeked {
		wanted = wanted && visit(p)
		p.Message.Release()
	}
	return err
}

// browseStream is Browse for a stream.
func (s *Session) browseStream(q *Queue, cursor *Cursor, visit func(Peeked) bool) (more bool, err error) {
	if cursor.queue == 0 {
		q.mu.Lock()
		*cursor = Cursor{q.id, queue.Place{Seq: 1}, q.stream.Number(stream.Start{}) - 1}
		q.mu.Unlock()
	}
	err = s.lendStream(q, max(cursor.next.Seq, 1), math.MaxInt, func(p Peeked) bool {
		seq := p.Ref.place.Seq
		cursor.next.Seq, more = seq+1, seq < cursor.until
		return seq <= cursor.until && visit(p)
	})
	return more, err
}

// readFromStream is ReadChosen for a stream.
func (s *Session) readFromStream(q *Queue, text string, visit func(Peeked)) error {
	ref, err := parseRef(text)
	if err != nil {
		return err
	}
	found := false
	err = s.lendStream(q, max(ref.place.Seq, 1), 1, func(p Peeked) bool {
		found = p.Ref == ref
		if found {
			visit(p)
		}
		return false
	})
	if err == nil && !found {
		return wire.Errorf(wire.NotFound, "message %s is no longer in %s", text, q)
	}
	return err
}
