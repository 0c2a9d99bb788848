package manage

import (
	"strconv"
	"strings"
	"time"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/stream"
	"github.com/warren-mq/warren/broker/wire"
)

// parseStart reads a place in a stream as people write it.
func parseStart(text control.Start) (stream.Start, error) {
	if at, err := time.Parse(time.RFC3339, string(text)); err == nil {
		return stream.Since(at.UnixMilli()), nil
	}
	// A manifest writes days as d, and RabbitMQ as D.
	value := wire.String(strings.Replace(string(text), "d", "D", 1))
	if offset, err := strconv.ParseUint(string(text), 10, 63); err == nil {
		value = wire.Int(int64(offset))
	}
	start, ok := stream.ParseStart(value, time.Now().UnixMilli())
	if !ok {
		return start, invalid("%.80q is no place in a stream: give an offset, first, last, next, an age such as 2h, or a time such as 2026-01-31T12:00:00Z", text)
	}
	return start, nil
}

// Stream describes a stream's offsets and positions.
func (c *Caller) Stream(request control.StreamRequest) (*control.Stream, error) {
	q, err := c.Queue(request.VHost, request.Queue)
	if err != nil {
		return nil, err
	}
	if q.Stream == nil {
		return nil, invalid("queue '%s' in vhost '%s' is not a stream", request.Queue, request.VHost)
	}
	return q.Stream, nil
}

// SetPosition says where the next consumer with a name starts.
func (c *Caller) SetPosition(request control.PositionRequest) (position control.Position, err error) {
	start, err := parseStart(request.To)
	if err != nil {
		return position, err
	}
	err = c.inSession(request.VHost, func(s *core.Session) (err error) {
		position, err = s.SetPosition(request.Queue, request.Name, start)
		return err
	})
	return position, err
}

// ForgetPosition has a stream forget a consumer's name.
func (c *Caller) ForgetPosition(request control.PositionRequest) error {
	return c.inSession(request.VHost, func(s *core.Session) error { return s.ForgetPosition(request.Queue, request.Name) })
}

// peekFrom is Session.Peek from a place in a stream.
func peekFrom(s *core.Session, from control.Start) func(name string, limit int) ([]core.Peeked, error) {
	return func(name string, limit int) ([]core.Peeked, error) {
		start, err := parseStart(from)
		if err != nil {
			return nil, err
		}
		return s.PeekStream(name, start, limit)
	}
}
