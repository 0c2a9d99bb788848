package session

import (
	"context"
	"time"

	"github.com/warren-mq/warren/internal/chans"
)

// A stream outlives its connection. The member dials again, each end says how much it
// has received, and the other goes on from there. No session learns of it.

const (
	// redialGrace is how long a leader waits for that if it does not hear the member, which has then most likely died.
	redialGrace = 250 * time.Millisecond
	// A member takes a connection for broken if it brings nothing at that many checks in a row. A leader is never silent for so long.
	silentChecks  = 4
	checkInterval = 250 * time.Millisecond
	// partingTimeout is how long a member that ends a stream waits for the leader to hang up.
	partingTimeout = 20 * time.Millisecond
)

// Redial returns another connection to the same leader, or nil if that no longer leads or the context has ended.
type Redial func(context.Context) Conn

// run carries the stream over one connection after another.
func (r *remote) run(ctx context.Context, conn Conn, redial Redial) {
	defer close(r.done)
	defer r.release()
	for conn != nil && resumable(r.use(ctx, conn)) && r.id != 0 && !r.ended {
		conn = redial(ctx)
	}
}

func (r *remote) use(ctx context.Context, conn Conn) error {
	used := make(chan struct{})
	defer close(used)
	go r.guard(ctx, conn, used)
	hello := greeting{r.id, r.in.received}
	if err := hello.write(conn); err != nil {
		return err
	}
	if err := hello.read(conn); err != nil {
		return err
	}
	if hello.Stream == 0 {
		return errEnded
	}
	r.id = hello.Stream
	return r.carry(conn, hello.Received, r)
}

// guard aborts a connection once it has been used, has fallen silent, or the context has ended.
func (r *remote) guard(ctx context.Context, conn Conn, used <-chan struct{}) {
	defer conn.Abort()
	ticker := time.NewTicker(checkInterval)
	defer ticker.Stop()
	for reads, silent := r.reads.Load(), 0; silent < silentChecks; silent++ {
		select {
		case <-ticker.C:
		case <-used:
			return
		case <-ctx.Done():
			r.finish(ending{}) // The leader need not wait for another connection.
			select {
			case <-used:
			case <-time.After(partingTimeout):
			}
			return
		}
		if now := r.reads.Load(); now != reads {
			reads, silent = now, -1
		}
	}
}

// Serve takes the sessions of another member, with that id in the group. It
// returns when they have ended, or have gone on over another connection.
func (h *Host) Serve(conn Conn, member uint64) {
	defer conn.Abort()
	var hello greeting
	if hello.read(conn) != nil {
		return
	}
	s := h.findStream(member, hello.Stream)
	if hello.Stream == 0 {
		s = h.newStream(member)
	}
	if s == nil {
		_ = new(greeting).write(conn) // The member dials again if it does not get this.
		return
	}
	if !resumable(s.use(conn, hello.Received)) || !s.awaitRedial(conn) {
		s.closeOnce.Do(s.close)
	}
}

func (h *Host) findStream(member, id uint64) *serving {
	h.mu.Lock()
	defer h.mu.Unlock()
	if a := h.attachments[member]; a != nil && a.stream != nil && a.stream.id == id {
		return a.stream
	}
	return nil
}

// use moves the stream to a connection, and runs it there until that fails.
func (s *serving) use(conn Conn, received uint64) error {
	s.replaceConn(conn)
	s.carrying.Lock()
	defer s.carrying.Unlock()
	if s.closed {
		_ = new(greeting).write(conn) // The member dials again if it does not get this.
		return errEnded
	}
	if err := (&greeting{s.id, s.in.received}).write(conn); err != nil {
		return err
	}
	return s.carry(conn, received, s)
}

// replaceConn aborts the connection that was in use. The next may be nil.
func (s *serving) replaceConn(next Conn) {
	s.stateMu.Lock()
	defer s.stateMu.Unlock()
	if s.conn != nil {
		s.conn.Abort()
	}
	s.conn = next
}

// expected reports whether a member whose link has been awaited for that long still has time.
func (a *attachment) expected(waited time.Duration) bool {
	return waited < redialGrace || a.host.expects(a.member, waited)
}

// awaitRedial reports whether another connection has taken the place of one that failed.
func (s *serving) awaitRedial(failed Conn) bool {
	a := s.attachment
	for waited := time.Duration(0); ; waited += waitStep {
		s.stateMu.Lock()
		replaced := s.conn != failed && s.conn != nil
		s.stateMu.Unlock()
		if replaced || !a.expected(waited) {
			return replaced
		}
		// A host that has closed still has its last frames to pass on.
		if chans.Closed(s.over) || chans.Closed(a.done) && !chans.Closed(a.host.closed) {
			return false
		}
		time.Sleep(waitStep)
	}
}
