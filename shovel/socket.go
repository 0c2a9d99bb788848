package shovel

import (
	"bufio"
	"net"
	"sync"
	"time"
)

// The AMQP library reads without limit, and writes each message by itself. These sockets make up for that.

const bufferSize = 64 << 10

// allowance counts the bytes of the messages that a shovel holds.
type allowance struct {
	mu      sync.Mutex
	changed sync.Cond
	left    int64
}

func newAllowance(bytes int64) *allowance {
	a := &allowance{left: bytes}
	a.changed.L = &a.mu
	return a
}

func (a *allowance) add(bytes int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.left += bytes
	a.changed.Broadcast()
}

// lift ends the limit.
func (a *allowance) lift() { a.add(1 << 56) }

// await returns once some of the allowance is left, and reports whether it had to wait.
func (a *allowance) await() (waited bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for ; a.left <= 0; waited = true {
		a.changed.Wait()
	}
	return waited
}

// limitedSocket is not read while the allowance is used up. A prefetch count cannot do this, since it ignores sizes.
type limitedSocket struct {
	net.Conn
	allowance *allowance
	// buffered reads the Conn in larger steps than the library's 4 KiB.
	buffered *bufio.Reader
}

func limit(socket net.Conn, a *allowance) net.Conn {
	return limitedSocket{socket, a, bufio.NewReaderSize(socket, bufferSize)}
}

func (s limitedSocket) Read(into []byte) (int, error) {
	if s.allowance.await() {
		// The wait was not the broker's silence.
		s.SetReadDeadline(time.Now().Add(dialTimeout))
	}
	return s.buffered.Read(into)
}

func (s limitedSocket) Close() error {
	s.allowance.lift()
	return s.Conn.Close()
}

// corkedSocket gathers small writes between cork and uncork.
type corkedSocket struct {
	net.Conn
	mu      sync.Mutex
	corked  bool
	pending []byte
}

func (s *corkedSocket) cork() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.corked = true
}

func (s *corkedSocket) uncork() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.corked = false
	return s.flush()
}

func (s *corkedSocket) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.pending)+len(data) > bufferSize {
		if err := s.flush(); err != nil {
			return 0, err
		}
	}
	if !s.corked || len(data) > bufferSize {
		return s.Conn.Write(data)
	}
	s.pending = append(s.pending, data...)
	return len(data), nil
}

func (s *corkedSocket) flush() error {
	if len(s.pending) == 0 {
		return nil
	}
	_, err := s.Conn.Write(s.pending)
	s.pending = s.pending[:0]
	return err
}
