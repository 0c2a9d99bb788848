package replica

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/warren-mq/warren/broker/peer"
	"github.com/warren-mq/warren/internal/chans"
)

const (
	// maxQueuedSize bounds what waits for a slow peer. Raft sends the rest again later.
	maxQueuedSize = 12 << 20
	// linkTimeout is the silence after which a connection is taken for dead.
	linkTimeout = 3 * time.Second
	dialTimeout = 2 * time.Second
	minRedial   = 20 * time.Millisecond
	maxRedial   = 500 * time.Millisecond
	bufferSize  = 16 << 10 // one TLS record
)

// link sends frames to one peer, in order, and redials for as long as it lives.
// What is queued when a connection fails is lost, as Raft allows.
type link struct {
	refs    *sendRefs
	timeout time.Duration
	wake    chan struct{}
	redial  chan struct{}

	mu     sync.Mutex
	queue  []frame
	queued int
}

func newLink(refs *sendRefs, timeout time.Duration) *link {
	return &link{refs: refs, timeout: timeout, wake: make(chan struct{}, 1), redial: make(chan struct{}, 1)}
}

// send queues a frame without waiting, and reports whether there was room.
func (l *link) send(f frame) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.queued > maxQueuedSize {
		return false
	}
	l.refs.add(f.message.GetEntries(), 1)
	l.queue = append(l.queue, f)
	l.queued += f.size()
	chans.Signal(l.wake)
	return true
}

// drain passes each queued frame to write.
func (l *link) drain(write func(frame)) {
	l.mu.Lock()
	frames := l.queue
	l.queue = nil
	l.mu.Unlock()
	for i, f := range frames {
		write(f)
		frames[i] = frame{}
		l.refs.add(f.message.GetEntries(), -1)
		l.mu.Lock()
		l.queued -= f.size()
		l.mu.Unlock()
	}
}

// run keeps the link connected, and tells lost of each failure.
func (l *link) run(ctx context.Context, dial func(context.Context) (*peer.Conn, error), lost func(error)) {
	for pause := minRedial; ; pause = min(2*pause, maxRedial) {
		conn, err := dial(ctx)
		if err == nil {
			err, pause = l.stream(ctx, conn), minRedial
		}
		l.drain(func(frame) {})
		if ctx.Err() != nil {
			return
		}
		lost(err)
		select {
		case <-ctx.Done():
		case <-l.redial:
		case <-time.After(pause):
		}
	}
}

func (l *link) stream(ctx context.Context, conn *peer.Conn) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	context.AfterFunc(ctx, conn.Abort)
	// The receiver sends a byte now and then. TCP alone would take minutes to notice its absence.
	go func() {
		_, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, timeoutConn{conn, l.timeout}, make([]byte, 16))
		cancel(errors.Join(errors.New("the connection was lost"), err))
	}()
	w := bufio.NewWriterSize(conn, bufferSize)
	for {
		l.drain(func(f frame) { writeFrame(w, f, conn.Supports) })
		if err := w.Flush(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-l.wake:
		}
	}
}

// timeoutConn fails a read or write that takes longer than the timeout.
type timeoutConn struct {
	conn    net.Conn
	timeout time.Duration
}

func (c timeoutConn) Read(p []byte) (int, error) {
	_ = c.conn.SetReadDeadline(time.Now().Add(c.timeout)) // A closed connection fails the read too.
	return c.conn.Read(p)
}

func (c timeoutConn) Write(p []byte) (int, error) {
	_ = c.conn.SetWriteDeadline(time.Now().Add(c.timeout))
	return c.conn.Write(p)
}
