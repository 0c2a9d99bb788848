package manage

import (
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
)

// Unroutable counts what an exchange could not route, and lists the last few.
func (c *Caller) Unroutable(request control.ExchangeRequest) (result control.Unroutables, err error) {
	name := control.ExchangeName(request.Exchange)
	err = c.inSession(request.VHost, func(s *core.Session) (err error) {
		result.Recent, err = s.Misses(name)
		return err
	})
	if err != nil {
		return result, err
	}
	for i := range result.Recent {
		c.hideClient(&result.Recent[i].Sender)
	}
	x, err := c.Exchange(request.VHost, name)
	if err != nil {
		return result, err
	}
	result.Unroutable = x.Unroutable
	return result, nil
}

// hideClient leaves out where another user connects from, unless the caller is a monitor.
func (c *Caller) hideClient(sender *control.Sender) {
	if sender.User != c.Name() && !c.is(monitor) {
		sender.Connection = ""
	}
}

// OpenTap starts to keep copies of what passes an exchange.
func (c *Caller) OpenTap(request control.TapRequest) (control.Tap, error) {
	tap := control.Tap{VHost: request.VHost}
	request.Exchange = control.ExchangeName(request.Exchange)
	err := c.inSession(request.VHost, func(s *core.Session) (err error) {
		tap.ID, err = s.OpenTap(request)
		return err
	})
	return tap, err
}

// ReadTap takes a tap's copies.
func (c *Caller) ReadTap(tap control.Tap) (control.Tapped, error) {
	result := control.Tapped{Messages: []control.TappedMessage{}}
	err := c.inSession(tap.VHost, func(s *core.Session) error {
		copies, dropped, err := s.ReadTap(tap.ID)
		result.Dropped = dropped
		for _, seen := range copies {
			shown := control.TappedMessage{Message: copyOf(seen.Message, seen.Message.Properties(), false, 0), Sender: seen.From, Queues: seen.Queues, Routed: seen.Routed}
			shown.Size = seen.Size
			c.hideClient(&shown.Sender)
			result.Messages = append(result.Messages, shown)
			seen.Message.Release()
		}
		return err
	})
	return result, err
}

// CloseTap ends a tap.
func (c *Caller) CloseTap(tap control.Tap) error {
	return c.inSession(tap.VHost, func(s *core.Session) error {
		s.CloseTap(tap.ID)
		return nil
	})
}
