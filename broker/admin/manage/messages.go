package manage

import (
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/wire"
)

const (
	// maxRead is how far into a queue one peek or get goes.
	maxRead = control.PeekDepth
	// maxGetBytes bounds the bodies of one get, beyond the first.
	maxGetBytes = 8 << 20
)

// Publish publishes a message, and returns when a publisher would have its confirm.
func (c *Caller) Publish(p control.Publication) (result control.Published, err error) {
	err = c.inSession(p.VHost, func(s *core.Session) error {
		if alarm := s.Account().Alarm(); alarm != nil {
			return wire.Errorf(wire.ResourceError, "publishers to vhost '%s' are blocked: %s", p.VHost, alarm)
		}
		m, err := c.newMessage(p)
		if err != nil {
			return err
		}
		batch := c.broker.NewBatch()
		defer batch.Close()
		if result.Routed, err = batch.Publish(s, m); err != nil {
			m.Release()
			return err
		}
		s.Wrote(batch.Commit())
		batch.Backoff().Wait()
		if batch.Refused(0) {
			return invalid("a queue is full and refused the message")
		}
		return nil
	})
	return result, err
}

func (c *Caller) newMessage(p control.Publication) (*message.Message, error) {
	if len(p.Exchange) > wire.MaxShortString || len(p.RoutingKey) > wire.MaxShortString {
		return nil, invalid("an exchange's name and a routing key have at most %d bytes", wire.MaxShortString)
	}
	if limit := c.broker.MaxMessageSize(); len(p.Body) > limit {
		return nil, invalid("message size %d is larger than configured max size %d", len(p.Body), limit)
	}
	properties, err := encodeProperties(p.Properties)
	if err != nil {
		return nil, err
	}
	envelope, err := core.NewEnvelope(wire.NewAddress(p.Exchange, p.RoutingKey), properties)
	if err != nil {
		return nil, err
	}
	return message.Of(envelope, p.Body), nil
}

func copyOf(m *message.Message, properties wire.Properties, redelivered bool, maxBodyBytes int) control.Message {
	body := m.Body()
	if maxBodyBytes > 0 {
		body = body[:min(len(body), maxBodyBytes)]
	}
	return control.Message{
		Exchange: string(m.Address().Exchange()), RoutingKey: string(m.Address().RoutingKey()), Redelivered: redelivered,
		Arrived: m.Time(), Death: core.LastDeath(m),
		Properties: decodeProperties(properties), Body: append([]byte{}, body...), Size: len(m.Body()), Fields: fieldsOf(properties),
	}
}

// Peek copies a queue's next messages, and changes nothing.
func (c *Caller) Peek(request control.PeekRequest) (control.Peeked, error) {
	result := control.Peeked{Messages: []control.Message{}}
	if request.Count < 1 || request.Offset < 0 || request.Offset >= maxRead {
		return result, invalid("the count must be at least 1, and the offset from 0 to %d", maxRead-1)
	}
	err := c.inSession(request.VHost, func(s *core.Session) error {
		peek := s.Peek
		if request.Waiting {
			peek = s.PeekWaiting
		} else if request.From != "" {
			peek = peekFrom(s, request.From)
		}
		peeked, err := peek(request.Queue, min(request.Offset+min(request.Count, maxRead), maxRead))
		for i, p := range peeked {
			if i >= request.Offset {
				result.Messages = append(result.Messages, copyOfPeeked(p, request.MaxBodyBytes))
			}
			p.Message.Release()
		}
		counts := c.counts(request.VHost, request.Queue)
		result.Ready, result.Delayed, result.Waiting = counts.Ready, counts.Delayed, counts.Waiting
		return err
	})
	return result, err
}

func (c *Caller) counts(vhost, name string) queue.Counts {
	q, _ := c.broker.Queue(vhost, name)
	return q.Counts
}

// Get takes a queue's next messages as a consumer would, and settles them all with one outcome.
// The result's Ready is how many were ready before.
func (c *Caller) Get(request control.PeekRequest, outcome queue.Outcome) (result control.Peeked, err error) {
	err = c.inSession(request.VHost, func(s *core.Session) error {
		batch := c.broker.NewBatch()
		defer batch.Close()
		var size int
		var err error
		receive := func(from *core.Consumer, e *queue.Entry, left int64, fence journal.Ticket) {
			result.Messages = append(result.Messages, copyOf(e.Message, from.Properties(e), e.Redelivered(), request.MaxBodyBytes))
			result.Ready, size = left+int64(len(result.Messages)), size+len(e.Message.Payload())
			batch.Settle(&core.Delivery{Consumer: from, Entry: e.Out()}, outcome)
			s.Wrote(fence)
		}
		for found := true; found && len(result.Messages) < min(request.Count, maxRead) && size < maxGetBytes; {
			found, err = s.Get(request.Queue, false, receive)
		}
		s.Wrote(batch.Commit())
		if len(result.Messages) > 0 {
			return nil // those have been taken, so they must reach the caller
		}
		return err
	})
	return result, err
}

// Purge deletes a queue's messages that are not with a consumer.
func (c *Caller) Purge(request control.PurgeRequest) (result control.Purged, err error) {
	agreed := int64(queue.Unlimited)
	if request.AtMost != nil {
		agreed = *request.AtMost
	}
	err = c.inSession(request.VHost, func(s *core.Session) (err error) {
		result.Purged, err = s.PurgeAtMost(request.Queue, agreed)
		return err
	})
	return result, err
}

// Move takes one atomic step of a move.
func (c *Caller) Move(request control.MoveRequest) (result control.Moved, err error) {
	if request.Refs != nil {
		return c.moveChosen(request)
	}
	if request.Count < 1 {
		return result, invalid("the count must be at least 1")
	}
	err = c.inSession(request.VHost, func(s *core.Session) error {
		move := s.Move
		if request.Waiting {
			move = s.MoveWaiting
		}
		moved, err := move(request.Queue, request.To, int(min(request.Count, maxRead)))
		counts := c.counts(request.VHost, request.Queue)
		result = control.Moved{Moved: int64(moved), Remaining: counts.Ready}
		if request.Waiting {
			result.Remaining = counts.Waiting
		}
		return err
	})
	return result, err
}
