package amqp

import (
	"net"

	"github.com/warren-mq/warren/broker/wire"
)

var heartbeatFrame = wire.AppendFrame(nil, wire.FrameHeartbeat, 0, nil)

// writer sends a connection's outbox.
type writer struct {
	c *connection
	// current has been sent up to these places in its bytes and marks.
	current          *output
	sent, marksTaken int
	parts, unsent    net.Buffers
}

// run returns when the outbox is finished and sent, or cannot be.
func (w *writer) run() error {
	o := &w.c.out
	defer func() {
		if w.current != nil {
			w.current.recycle()
		}
	}()
	for orphaned := false; ; {
		o.mu.Lock()
		if w.current == nil {
			w.current, o.next, w.sent, w.marksTaken = o.next, nil, 0, 0
		}
		finishing, heartbeat := o.finishing, o.heartbeat
		o.heartbeat = false
		o.mu.Unlock()

		if heartbeat {
			w.parts = append(w.parts, heartbeatFrame)
		}
		whole := w.current != nil && w.gather()
		if err := w.write(); err != nil {
			return err
		}
		switch {
		case whole:
			w.finishCurrent()
		case w.current == nil && finishing:
			return nil
		case orphaned && w.current != nil:
			// The fence will never open, so what is behind it must never be sent.
			reason := wire.AsError(forced("this node no longer leads"))
			_, _ = w.c.conn.Write(wire.AppendMethod(nil, 0, &wire.ConnectionClose{Code: reason.Code, Text: reason.ReplyText()}))
			return reason
		case w.current == nil && orphaned:
			<-o.wake
		default:
			select {
			case <-o.wake:
			case <-o.log.Done():
				orphaned = true
			}
		}
	}
}

// gather lists what can be sent, and reports whether that is all of the current output.
func (w *writer) gather() bool {
	out, committed := w.current, w.c.out.log.Committed()
	upTo := func(at int) {
		if at > w.sent {
			w.parts, w.sent = append(w.parts, out.bytes[w.sent:at]), at
		}
	}
	for ; w.marksTaken < len(out.marks); w.marksTaken++ {
		switch m := &out.marks[w.marksTaken]; {
		case m.body != nil:
			upTo(m.at)
			w.parts = append(w.parts, m.body)
		case m.fence > committed:
			upTo(m.at)
			return false
		}
	}
	upTo(len(out.bytes))
	return true
}

func (w *writer) write() error {
	if len(w.parts) == 0 {
		return nil
	}
	w.unsent = w.parts
	n, err := w.unsent.WriteTo(w.c.conn)
	w.parts = w.parts[:0]
	w.c.bytesSent.Add(n)
	return err
}

func (w *writer) finishCurrent() {
	o := &w.c.out
	o.pending.Add(-w.current.size())
	if replies := w.current.replies; replies > 0 && o.replies.Add(-replies)+replies > maxUnsentReplies {
		signal(o.drained)
	}
	w.current.recycle()
	w.current = nil
	w.c.resume(&o.stalled, w.c.hasRoom)
}
