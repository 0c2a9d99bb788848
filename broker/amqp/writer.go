package amqp

import (
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/session"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/internal/chans"
)

var heartbeatFrame = wire.AppendFrame(nil, wire.FrameHeartbeat, 0, nil)

// directLimit is the most that is sent without another goroutine.
// Beyond it, sending in parallel gains more than the hand-off costs.
const directLimit = 8 << 10

// bareSocket is how a socket.Conn is written to.
type bareSocket interface {
	TryWrite(p []byte) int
	WriteParts(parts [][]byte) (int, error)
}

// writer sends a connection's outbox.
type writer struct {
	c *connection
	// socket is nil if the connection is encrypted.
	socket bareSocket

	// began is when the write under way did, in Unix milliseconds, or 0.
	began atomic.Int64

	// wakes counts the calls of wake that have yet to be served. It is above 0 for as long as no goroutine may be started.
	wakes atomic.Int64
	// ended is closed when the outbox is finished and sent, or cannot be.
	ended chan struct{}

	// mu is held by whoever is sending.
	mu sync.Mutex
	// current has had that many of its bytes sent.
	current       *output
	sent          int
	parts, unsent net.Buffers
}

func (w *writer) init(c *connection) {
	w.c, w.ended = c, make(chan struct{})
	w.socket, _ = c.conn.(bareSocket)
	w.wakes.Store(1) // The handshake writes for itself.
}

// enable ends the handshake's use of the socket.
func (w *writer) enable() {
	if w.wakes.Add(-1) > 0 {
		go w.run()
	}
}

// wake has the outbox sent in the background. An idle connection keeps no goroutine for that.
func (w *writer) wake() {
	if w.wakes.Add(1) == 1 {
		go w.run()
	}
}

// ask sets one of the outbox's flags, and has it acted on.
func (w *writer) ask(flag *bool) {
	w.c.out.mu.Lock()
	*flag = true
	w.c.out.mu.Unlock()
	w.wake()
}

// start sees to it that the outbox is sent. If the caller can spare the time, and
// there is little to send, it does so at once, which halves the latency of a lone message.
func (w *writer) start(direct bool) {
	o := &w.c.out
	direct = direct && w.socket != nil && o.pending.Load() <= directLimit && w.mu.TryLock()
	if direct {
		defer w.mu.Unlock()
	}
	o.mu.Lock()
	idle := o.next == nil
	direct = direct && !idle && w.current == nil
	if direct {
		w.take()
	}
	o.mu.Unlock()
	if direct && len(w.current.bodies) == 0 {
		w.sent = w.socket.TryWrite(w.current.bytes)
		w.c.bytesSent.Add(int64(w.sent))
		idle = w.sent == len(w.current.bytes)
		if idle {
			w.finishCurrent()
		}
	}
	if !idle {
		w.wake()
	}
}

// take makes what has gathered the current output. The outbox is locked.
func (w *writer) take() { w.current, w.c.out.next, w.sent = w.c.out.next, nil, 0 }

// run sends until every wake has been served.
func (w *writer) run() {
	for {
		served := w.wakes.Load()
		switch more, err := w.send(); {
		case err != nil:
			w.c.drop()
			close(w.ended)
			return
		case !more && w.wakes.Add(-served) == 0:
			return
		}
	}
}

var errFinished = errors.New("all has been sent")

// send writes what has gathered, and reports whether there may be more.
func (w *writer) send() (bool, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	o := &w.c.out
	o.mu.Lock()
	if w.current == nil {
		w.take()
	}
	finishing, heartbeat := o.finishing, o.heartbeat
	o.heartbeat = false
	o.mu.Unlock()

	write := w.write
	if w.current != nil {
		w.gather()
		if w.c.shouldSpool(w.current) {
			write = w.writeSpooled
		}
	}
	if heartbeat {
		w.parts = append(w.parts, heartbeatFrame)
	}
	switch err := write(); {
	case err != nil:
		return false, err
	case w.current != nil:
		w.finishCurrent()
		return true, nil
	case finishing:
		return false, errFinished
	default:
		return false, nil
	}
}

// discard drops what could not be sent.
func (w *writer) discard() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for range 2 {
		if w.current != nil {
			w.dropCurrent()
		}
		w.c.out.mu.Lock()
		w.take()
		w.c.out.mu.Unlock()
	}
}

// gather lists the rest of the current output.
func (w *writer) gather() {
	out := w.current
	upTo := func(at int) {
		if at > w.sent {
			w.parts, w.sent = append(w.parts, out.bytes[w.sent:at]), at
		}
	}
	for _, body := range out.bodies {
		upTo(body.at)
		w.parts = append(w.parts, body.part)
	}
	upTo(len(out.bytes))
}

// write sends the parts in steps, so that a slow client can be told from one that has stopped.
func (w *writer) write() (err error) {
	const step = 512 << 10
	for rest := w.parts; len(rest) > 0 && err == nil; {
		parts := 0
		for size := 0; parts < len(rest) && size < step; parts++ {
			size += len(rest[parts])
		}
		w.unsent, rest = rest[:parts], rest[parts:]
		w.began.Store(time.Now().UnixMilli())
		var n int64
		n, err = w.writeStep()
		w.began.Store(0)
		w.c.bytesSent.Add(n)
	}
	// Left in the list, they would keep the last bodies in memory for as long as the connection is idle.
	clear(w.parts)
	w.parts = w.parts[:0]
	return err
}

func (w *writer) writeStep() (int64, error) {
	if w.socket == nil {
		return w.unsent.WriteTo(w.c.conn)
	}
	n, err := w.socket.WriteParts(w.unsent)
	return int64(n), err
}

func (w *writer) finishCurrent() {
	o := &w.c.out
	o.pending.Add(-w.current.size())
	if replies := w.current.replies; replies > 0 {
		o.replies.Add(-replies)
		chans.Signal(o.drained)
	}
	w.dropCurrent()
}

func (w *writer) dropCurrent() {
	if cost := w.current.cost; cost != (session.Cost{}) {
		w.c.session.Sent(cost)
	}
	if returned := w.current.returned; returned > 0 {
		w.c.returned.Add(-returned)
		w.c.account.Charge(budget.Receiving, -returned)
	}
	w.current.recycle()
	w.current = nil
}
