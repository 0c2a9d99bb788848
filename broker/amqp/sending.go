package amqp

import (
	"time"

	"github.com/warren-mq/warren/broker/budget"
)

// An outbox takes one message of any size, so many slow consumers could exhaust memory.
// Large messages are therefore charged to the virtual host until they have been sent.

// startSending makes room for a large message, or else has the consumer resumed when there is some.
func (k *consumer) startSending(size int64) bool {
	c := k.ch.c
	k.dropCredit(size)
	if k.credit.Swap(0) != 0 || c.account.Take(budget.Sending, size) {
		c.large.Add(size)
		return true
	}
	go k.awaitCredit(size)
	return false
}

// awaitCredit waits for room, and keeps it for the consumer while its queue reads the message again.
func (k *consumer) awaitCredit(size int64) {
	if k.ch.c.take(budget.Sending, size) {
		k.dropCredit(0)
		k.credit.Store(size)
		k.core.Resume()
		// Another consumer may have taken the message meanwhile.
		time.AfterFunc(time.Second, func() { k.dropCredit(0) })
	}
}

// dropCredit gives back the room that was kept for the consumer, unless it is for a message of that size.
func (k *consumer) dropCredit(unless int64) {
	if credit := k.credit.Load(); credit != 0 && credit != unless && k.credit.CompareAndSwap(credit, 0) {
		k.ch.c.account.Charge(budget.Sending, -credit)
	}
}

// endSending gives room back. It may be called with any lock held.
func (c *connection) endSending(size int64) {
	if size != 0 {
		c.large.Add(-size)
		c.account.Charge(budget.Sending, -size)
	}
}

// shouldSpool reports whether an output's large messages should wait for the client on disk. That
// costs a copy, so only those do which find half of the room taken. However many clients
// stop reading, the other half then keeps serving the rest.
func (c *connection) shouldSpool(out *output) bool {
	return out.large > 0 && c.account.Holds(budget.Sending)-out.large > c.account.Room(budget.Sending) && c.account.Alarm() == nil
}

// writeSpooled is write for the whole of the current output, whose messages it lets go first.
func (w *writer) writeSpooled() error {
	spool := w.c.session.Spool(w.parts)
	defer spool.Close()
	clear(w.parts)
	w.current.releaseMessages()
	w.c.endSending(w.current.large)
	w.current.large = 0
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
