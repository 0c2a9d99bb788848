package amqp

import (
	"time"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/session"
)

// shouldSpool reports whether an output's large messages should wait for the client on disk. That
// costs a copy, so only those do which find half of the room taken. However many clients
// stop reading, the other half then keeps serving the rest.
func (c *connection) shouldSpool(out *output) bool {
	large := out.cost.Large
	return large > 0 && c.account.Holds(budget.Sending)-large > c.account.Room(budget.Sending) && c.account.Alarm() == nil
}

// writeSpooled is write for the whole of the current output, whose messages it lets go first if it can.
func (w *writer) writeSpooled() error {
	spool := w.c.session.Spool(w.parts)
	if spool == nil {
		return w.write()
	}
	defer spool.Close()
	clear(w.parts)
	w.current.dropBodies(0)
	w.c.session.Sent(session.Cost{Large: w.current.cost.Large})
	w.current.cost.Large = 0
	for {
		piece, err := spool.Next()
		w.parts = w.parts[:0]
		if err != nil || piece == nil {
			return err
		}
		w.parts = append(w.parts, piece)
		if err := w.write(); err != nil {
			return err
		}
	}
}

// stuck reports whether the client has kept one step of a write waiting for that long.
func (w *writer) stuck(patience time.Duration) bool { return hasLasted(w.began.Load(), patience) }

// hasLasted takes Unix milliseconds, or 0 for what has not begun.
func hasLasted(began int64, long time.Duration) bool {
	return began != 0 && time.Since(time.UnixMilli(began)) >= long
}
