package core

import (
	"fmt"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/wire"
)

// Ref names one message of one queue, under any leader. A new leader may give
// the number of a message that has gone to another, which its time tells apart.
type Ref struct {
	queue uint64
	place queue.Place
	time  int64
}

const refFormat = "%x.%x.%x.%x"

func (r Ref) String() string {
	if r == (Ref{}) {
		return ""
	}
	return fmt.Sprintf(refFormat, r.queue, r.place.Priority, r.place.Seq, r.time)
}

func parseRef(text string) (r Ref, err error) {
	_, err = fmt.Sscanf(text, refFormat, &r.queue, &r.place.Priority, &r.place.Seq, &r.time)
	if err != nil || r.String() != text {
		return r, refuse("%.80q is not the ref of a message", text)
	}
	return r, nil
}

// peeked describes an entry that has its message.
func (q *Queue) peeked(e *queue.Entry) Peeked {
	return Peeked{e.Message, e.Redelivered(), Ref{q.id, e.Place(), e.Message.Time()}}
}

func (q *Queue) errNotReady(what string) error {
	return wire.Errorf(wire.NotFound, "%s is no longer ready in %s: a consumer has it, or it has left; nothing was changed", what, q)
}

// withChosen reads the ready messages that some refs name, and lends them to use.
func (s *Session) withChosen(q *Queue, refs []string, use func(chosen []*queue.Browsing) error) error {
	if q.stream != nil {
		return refuse("messages cannot be removed from stream %s; only its retention does that", q)
	}
	if len(refs) == 0 || len(refs) > control.MaxRefs {
		return refuse("from 1 to %d messages can be named at once", control.MaxRefs)
	}
	var chosen []*queue.Browsing
	named, size := map[queue.Place]bool{}, 0
	for _, text := range refs {
		ref, err := parseRef(text)
		if err != nil {
			return err
		}
		q.mu.Lock()
		piece, ticket := q.state.Pick(ref.place), q.ticket
		q.mu.Unlock()
		if piece == nil {
			return q.errNotReady("message " + text)
		}
		release, err := s.readCopies(q, piece, ticket)
		defer release()
		switch {
		case err != nil:
			return err
		case len(piece.Entries) == 0 || piece.Entries[0].Message == nil || q.peeked(&piece.Entries[0]).Ref != ref:
			return q.errNotReady("message " + text)
		case named[ref.place]:
			return refuse("message %s is named twice", text)
		case len(chosen) > 0:
			size += len(piece.Entries[0].Message.Payload())
		}
		if size > control.MaxRefBytes {
			return refuse("the messages have more than %d bytes together; name fewer at once", control.MaxRefBytes)
		}
		named[ref.place], chosen = true, append(chosen, piece)
	}
	return use(chosen)
}

// ReadChosen lends one ready message to visit.
func (s *Session) ReadChosen(name, ref string, visit func(Peeked)) error {
	q, err := s.readableQueue(name)
	if err != nil {
		return err
	}
	if q.stream != nil {
		return s.readFromStream(q, ref, visit)
	}
	return s.withChosen(q, []string{ref}, func(chosen []*queue.Browsing) error {
		visit(q.peeked(&chosen[0].Entries[0]))
		return nil
	})
}

// RemoveChosen deletes some ready messages, or none. They are not dead-lettered.
func (s *Session) RemoveChosen(name string, refs []string) error {
	q, err := s.readableQueue(name)
	if err != nil {
		return err
	}
	return s.withChosen(q, refs, func(chosen []*queue.Browsing) error {
		op := s.broker.newOperation()
		q.loadMu.Lock()
		op.lock(q)
		err := q.checkReady(chosen)
		if err == nil {
			q.state.RemoveReady(&op.step, chosen)
		}
		op.unlock(q)
		q.loadMu.Unlock()
		s.Wrote(op.finish())
		return err
	})
}

func (q *Queue) checkReady(chosen []*queue.Browsing) error {
	if q.ended || !q.state.AreReady(chosen) {
		return q.errNotReady("a message")
	}
	return nil
}

// MoveChosen is Move for some ready messages, wherever they stand. All of them move, in the order given, or none.
func (s *Session) MoveChosen(from, to string, refs []string) error {
	q, err := s.movableQueue(from)
	if err != nil {
		return err
	}
	return s.withChosen(q, refs, func(chosen []*queue.Browsing) error {
		b := s.broker.NewBatch()
		defer b.Close()
		op := s.broker.newOperation()
		q.loadMu.Lock()
		err := s.moveChosen(op, b, q, chosen, to)
		q.loadMu.Unlock()
		b.pace(op)
		s.Wrote(op.finish())
		return err
	})
}

func (s *Session) moveChosen(op *operation, b *Batch, from *Queue, chosen []*queue.Browsing, to string) error {
	b.account = s.vhost.account
	b.involve(from)
	b.holdTopology(s.vhost)
	defer b.Pause()
	for _, piece := range chosen {
		e := &piece.Entries[0]
		if err := s.addMove(b, from, e.Message, to, "message "+from.peeked(e).Ref.String()); err != nil {
			return err
		}
	}
	b.lock(op)
	defer b.finishMove(op)
	shares := map[*Queue]volume{}
	for _, p := range b.publications {
		target := b.targets[p.from]
		sum := volume{shares[target].count + 1, shares[target].bytes + int64(len(p.message.Body()))}
		shares[target] = sum
		if err := target.refuseMove(op, from, sum.count, sum.bytes); err != nil {
			return err
		}
	}
	if err := from.checkReady(chosen); err != nil {
		return err
	}
	for i := range b.publications {
		b.enqueue(op, &b.publications[i])
	}
	from.state.RemoveReady(&op.step, chosen)
	return nil
}
