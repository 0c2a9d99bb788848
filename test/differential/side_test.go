//go:build rabbitmq

package differential

import (
	"fmt"
	"strings"
	"testing"

	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/test/rawclient"
)

// client is a connection with one channel, which it opens again whenever the broker closes it.
type client struct {
	t       *testing.T
	address string
	conn    *rawclient.Conn
	// heard is what the broker has said in this step.
	heard []string
	// lastTag is the last delivery tag on the channel.
	lastTag uint64
	// ready is the count in the last queue.declare-ok.
	ready uint32
	// transactional channels are not in confirm mode; all others are.
	transactional bool
}

func dial(t *testing.T, address string, transactional bool) *client {
	c := &client{t: t, address: address, transactional: transactional}
	c.connect()
	return c
}

func (c *client) connect() {
	c.conn = rawclient.Dial(c.t, c.address, rawclient.Guest("/"))
	c.prepare()
}

func (c *client) prepare() {
	if c.lastTag = 0; c.transactional {
		c.conn.Call(1, &wire.TxSelect{}, &wire.TxSelectOk{})
	} else {
		c.conn.Call(1, &wire.ConfirmSelect{}, &wire.ConfirmSelectOk{})
	}
}

func (c *client) reopen() {
	c.conn.Call(1, &wire.ChannelOpen{}, &wire.ChannelOpenOk{})
	c.prepare()
}

// call sends a method, and reports whether it was answered with no error.
func (c *client) call(m wire.Method) bool {
	c.conn.Send(1, m)
	return c.listen()
}

// sync follows a method that has no reply with one that has, and no effect.
func (c *client) sync() { c.call(&wire.ChannelFlow{Active: true}) }

// listen notes what the broker says, up to a reply, a confirm or an error.
func (c *client) listen() bool {
	for {
		command := c.conn.Next()
		switch c.note(command); command.ID {
		case wire.IDBasicReturn, wire.IDBasicDeliver:
		case wire.IDChannelClose:
			c.conn.Send(1, &wire.ChannelCloseOk{})
			c.reopen()
			return false
		case wire.IDConnectionClose:
			c.conn.Send(0, &wire.ConnectionCloseOk{})
			c.conn.AwaitHangup()
			c.connect()
			return false
		default:
			return true
		}
	}
}

func (c *client) note(command rawclient.Command) {
	c.heard = append(c.heard, describe(c.t, command))
	var declared wire.QueueDeclareOk
	if command.ID == wire.IDBasicDeliver || command.ID == wire.IDBasicGetOk {
		c.lastTag++
	} else if command.ID == declared.ID() && wire.Decode(command.Arguments, &declared) == nil {
		c.ready = declared.Messages
	}
}

// side is one broker's clients.
type side struct {
	clients  [3]*client
	observer *client
	// missing spares asking for a queue that was not found, until somebody declares one.
	missing map[string]bool
}

func newSide(t *testing.T, address string, transactions bool) *side {
	return &side{[3]*client{dial(t, address, false), dial(t, address, false), dial(t, address, transactions)}, dial(t, address, false), map[string]bool{}}
}

// survey returns each queue's counts, or why there are none.
func (s *side) survey(queues []string) (counts []string) {
	for _, name := range queues {
		if !s.missing[name] {
			s.observer.heard = nil
			s.observer.call(&wire.QueueDeclare{Queue: name, Passive: true})
			s.missing[name] = strings.Contains(s.observer.heard[0], "NOT_FOUND")
		}
		if !s.missing[name] {
			counts = append(counts, s.observer.heard...)
		}
	}
	return counts
}

func describe(t *testing.T, c rawclient.Command) string {
	text := c.String()
	if m := wire.NewMethod(c.ID); m != nil {
		if err := wire.Decode(c.Arguments, m); err != nil {
			t.Fatal(err)
		}
		text = show(m)
	} else if s, err := wire.ParseSettlement(c.ID, c.Arguments); err == nil {
		text = fmt.Sprintf("confirm %d: %v", s.Tag, c.ID == wire.IDBasicAck) // one at a time, so "multiple" means nothing
	}
	if c.Properties != nil {
		text += fmt.Sprintf(" body %q properties %q headers %s", c.Body, []byte(c.Properties.Without(wire.Headers)), showTable(c.Properties.Headers().Table()))
	}
	return text
}

// show is a method on one line.
func show(m wire.Method) string {
	return strings.TrimPrefix(fmt.Sprintf("%T", m), "*wire.") + strings.TrimPrefix(fmt.Sprintf("%+v", m), "&")
}

// showTable keeps types, and leaves out the order of fields and the times of deaths.
func showTable(t wire.Table) string {
	var fields []string
	for _, field := range t.Sorted() {
		fields = append(fields, field.Name+"="+showValue(field.Value))
	}
	return "{" + strings.Join(fields, " ") + "}"
}

func showValue(v wire.Value) string {
	switch v.Kind {
	case wire.KindTable:
		return showTable(v.Table().Table())
	case wire.KindArray:
		var items []string
		for item := range v.Items() {
			items = append(items, showValue(item))
		}
		return fmt.Sprint(items)
	case wire.KindTimestamp:
		return "T"
	default:
		return fmt.Sprintf("%c%q", byte(v.Kind), v)
	}
}
