package amqp

import (
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/internal/chans"
)

var heartbeatFrame = wire.AppendFrame(nil, wire.FrameHeartbeat, 0, nil)

// directLimit is the most that is sent without waking the writer's goroutine.
// Beyond it, sending in parallel gains more than the hand-off costs.
const directLimit = 8 << 10

// writer sends a connection's outbox.
type writer struct {
	c *connection
	// socket is nil unless the connection is a bare one, which can be written to without waiting.
	socket   syscall.RawConn
	tryWrite func(fd uintptr) bool

	// began is when the write under way did, in Unix milliseconds, or 0.
	began atomic.Int64

	// mu is held by whoever is sending.
	mu sync.Mutex
	// current has been sent up to these places in its bytes and marks.
	current          *output
	sent, marksTaken int
	parts, unsent    net.Buffers
}

func (w *writer) init(c *connection) {
	w.c = c
	if conn, ok := c.conn.(*net.TCPConn); ok {
		w.socket, _ = conn.SyscallConn()
	}
	w.tryWrite = func(fd uintptr) bool {
		// The goroutine meets any error again.
		n, _ := syscall.Write(int(fd), w.current.bytes)
		w.sent = max(n, 0)
		return true
	}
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
	next := o.next
	// Behind a closed fence there is nothing to do, and the log will wake the writer.
	idle := next == nil || len(next.marks) > 0 && next.marks[0].at == 0 && next.marks[0].fence > o.log.Committed()
	direct = direct && !idle && w.current == nil && len(next.marks) == 0 && len(o.stalled) == 0
	if direct {
		w.take()
	}
	o.mu.Unlock()
	if direct {
		_ = w.socket.Write(w.tryWrite)
		w.c.bytesSent.Add(int64(w.sent))
		if w.sent == len(w.current.bytes) {
			w.finishCurrent()
			o.mu.Lock()
			idle = len(o.stalled) == 0
			o.mu.Unlock()
		}
	}
	if !idle {
		chans.Signal(o.wake)
	}
}

// take makes what has gathered the current output. The outbox is locked.
func (w *writer) take() {
	w.current, w.c.out.next, w.sent, w.marksTaken = w.c.out.next, nil, 0, 0
}

// run is the writer's goroutine. It returns when the outbox is finished and sent, or cannot be.
func (w *writer) run() {
	o := &w.c.out
	for logClosed := o.log.Done(); ; {
		progress, err := w.send(logClosed == nil)
		if err != nil {
			return
		}
		w.c.resume(&o.stalled, w.c.hasRoom)
		if progress {
			continue
		}
		select {
		case <-o.wake:
		case <-logClosed:
			logClosed = nil
		}
	}
}

var errFinished = errors.New("all has been sent")

// send writes what it can, and reports whether there may be more.
func (w *writer) send(logClosed bool) (bool, error) {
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

	whole := w.current != nil && w.gather()
	if heartbeat {
		w.parts = append(w.parts, heartbeatFrame)
	}
	write := w.write
	if whole && w.c.shouldSpool(w.current) {
		write = w.writeSpooled
	}
	switch err := write(); {
	case err != nil:
		return false, err
	case whole:
		w.finishCurrent()
	case w.current == nil && finishing:
		return false, errFinished
	case w.current != nil && logClosed:
		// The fence will never open, so what is behind it must never be sent.
		reason := wire.AsError(forced("this node no longer leads"))
		_ = w.c.write(&wire.ConnectionClose{Code: reason.Code, Text: reason.ReplyText()})
		return false, reason
	}
	return whole, nil
}

// discard drops what could not be sent.
func (w *writer) discard() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.c.out.mu.Lock()
	defer w.c.out.mu.Unlock()
	for range 2 {
		if w.current != nil {
			w.dropCurrent()
		}
		w.take()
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
		n, err = w.unsent.WriteTo(w.c.conn)
		w.began.Store(0)
		w.c.bytesSent.Add(n)
	}
	w.parts = w.parts[:0]
	return err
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
	w.c.endSending(w.current.large)
	if returned := w.current.returned; returned > 0 {
		w.c.returned.Add(-returned)
		w.c.account.Charge(budget.Receiving, -returned)
	}
	w.current.recycle()
	w.current = nil
}
