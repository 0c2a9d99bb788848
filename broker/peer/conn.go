package peer

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"

	"github.com/warren-mq/warren/broker/journal"
)

// Conn is an authenticated, encrypted connection to another node.
type Conn struct {
	*tls.Conn
	socket    *watchedSocket
	locations *Locations
	// Supports is the highest feature level that the other node's release can read.
	Supports journal.Level
}

// Abort closes the socket. Unlike Close, it never waits for the other end.
func (c *Conn) Abort() { _ = c.socket.Close() }

// WasCut reports whether reading ended in any other way than by the other node's Close or CloseWrite.
func (c *Conn) WasCut() bool { return c.socket.readFailed.Load() }

// WasLost reports whether the other node aborted the connection or died. A
// deadline that passed on this node, or an Abort of its own, does not count.
func (c *Conn) WasLost() bool { return c.socket.lost.Load() }

// Write hands TLS's records to the socket many at a time, which TLS alone does one by one.
func (c *Conn) Write(p []byte) (written int, err error) {
	if len(p) <= recordSize {
		return c.Conn.Write(p)
	}
	c.socket.hold()
	written, err = c.Conn.Write(p)
	return written, cmp.Or(err, c.socket.release())
}

// suit has the few connections that carry much read many records at a time.
func (c *Conn) suit(purpose Purpose) {
	if purpose == Raft || purpose == Sessions || purpose == Snapshot {
		c.socket.in = bufio.NewReaderSize(c.socket.Conn, bulkSize/2)
	}
}

const (
	recordSize = 16 << 10
	bulkSize   = 256 << 10
)

var bulkWriters = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, bulkSize) }}

// watchedSocket remembers how a socket failed, since TLS reports a bare end of file as it does an orderly one.
type watchedSocket struct {
	net.Conn
	in               io.Reader
	readFailed, lost atomic.Bool

	// writeMu is needed since TLS also writes by itself, as when it changes keys.
	writeMu sync.Mutex
	held    *bufio.Writer // nil unless writes are being gathered
}

// hold gathers what is written until release.
func (s *watchedSocket) hold() {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if s.held == nil {
		s.held = bulkWriters.Get().(*bufio.Writer)
		s.held.Reset(s.Conn)
	}
}

func (s *watchedSocket) release() error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if s.held == nil {
		return nil
	}
	err := s.held.Flush()
	s.held.Reset(nil)
	bulkWriters.Put(s.held)
	s.held = nil
	if err != nil {
		s.recordFailure(err)
	}
	return err
}

func (s *watchedSocket) Read(p []byte) (int, error) {
	n, err := s.in.Read(p)
	if err != nil {
		s.readFailed.Store(true)
		s.recordFailure(err)
	}
	return n, err
}

func (s *watchedSocket) Write(p []byte) (int, error) {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	var out io.Writer = s.Conn
	if s.held != nil {
		out = s.held
	}
	n, err := out.Write(p)
	if err != nil {
		s.recordFailure(err)
	}
	return n, err
}

func (s *watchedSocket) recordFailure(err error) {
	if !errors.Is(err, net.ErrClosed) && !errors.Is(err, os.ErrDeadlineExceeded) {
		s.lost.Store(true)
	}
}
