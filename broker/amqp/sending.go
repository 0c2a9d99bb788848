package amqp

import (
	"errors"
	"io"
	"time"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/session"
)

// shouldSpool reports whether an output's large messages should wait for the client on disk. That
// costs a copy, so only those do which find half of the room taken. However many clients
// stop reading, the other half then keeps serving the rest. The leader pays for
// every member's deliveries, so a follower leaves itself only an eighth.
func (c *connection) shouldSpool(out *output) bool {
	large := out.cost.Large
	if large == 0 || c.server.config.Spool.Dir == "" {
		return false
	}
	others := c.account.Holds(budget.Sending) - large
	if c.session.Remote() {
		others *= 7
	}
	return others > c.account.Room(budget.Sending)
}

// writeSpooled is write for the whole of the current output, whose messages it lets go first if it can.
func (w *writer) writeSpooled() error {
	spool, err := w.c.server.spools.write(w.c.account, w.parts)
	if err != nil {
		w.c.logger().Debug("large messages must wait for the client in memory", "error", err)
		return w.write()
	}
	defer spool.close()
	clear(w.parts)
	w.current.dropBodies(0)
	w.c.session.Sent(session.Cost{Large: w.current.cost.Large})
	w.current.cost.Large = 0
	for piece := make([]byte, min(32<<10, w.c.server.outboxLimit.Load())); ; {
		w.parts = w.parts[:0]
		n, err := spool.Read(piece)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		w.parts = append(w.parts, piece[:n])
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
