// Package socket reads and writes TCP connections without involving Go's scheduler.
//
// The net package treats each read and write as a call that may block, though on its sockets none does. The runtime's
// monitor then wakes every 20 µs and gives the caller's processor to another thread, which costs a busy broker a tenth of its CPU.
package socket

import (
	"io"
	"net"
	"os"
	"sync"
	"syscall"
)

// Conn is a TCP connection whose deadlines, errors and Close are those of the net package.
type Conn struct {
	*net.TCPConn
	raw     syscall.RawConn
	in, out transfer
}

// A transfer is the state of one direction, which is kept so that a call allocates nothing.
type transfer struct {
	mu      sync.Mutex
	parts   [][]byte
	one     [1][]byte
	vectors []vector
	done    int
	err     error
	// once says that a write must not wait for room.
	once bool
	step func(fd uintptr) (finished bool)

	// memory is nil unless the socket shares it. The kernel's buffer has that bound, or 0, and unchecked bytes have passed since it was looked at.
	memory           *Memory
	bound, unchecked int64
}

// maxBytes bounds one call, since nothing can preempt it.
const maxBytes = 512 << 10

// Wrap returns a *Conn for a bare TCP connection, and anything else as it is.
func Wrap(conn net.Conn) net.Conn {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn
	}
	c := &Conn{TCPConn: tcp}
	c.raw, _ = tcp.SyscallConn() // It fails only for a nil connection.
	c.in.step, c.out.step = c.in.read, c.out.write
	return c
}

// Of returns the Conn that a connection is or embeds, or nil if it has none.
func Of(conn net.Conn) *Conn {
	if holder, ok := conn.(interface{ self() *Conn }); ok {
		return holder.self()
	}
	return nil
}

func (c *Conn) self() *Conn { return c }

func (c *Conn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	t := &c.in
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.done >= busyRead {
		letOthersIn()
	}
	t.one[0] = p
	n, err := c.run("read", t, c.raw.Read)
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

func (c *Conn) Write(p []byte) (int, error) { return c.writeOne(p, false) }

// TryWrite writes as much as the socket takes at once. The next Write meets any error again.
func (c *Conn) TryWrite(p []byte) int {
	n, _ := c.writeOne(p, true)
	return n
}

func (c *Conn) writeOne(p []byte, once bool) (int, error) {
	t := &c.out
	t.mu.Lock()
	defer t.mu.Unlock()
	t.one[0] = p
	t.parts, t.once = t.one[:], once
	return c.run("write", t, c.raw.Write)
}

// WriteParts writes several slices with few system calls. It may change the list, but not the bytes.
func (c *Conn) WriteParts(parts [][]byte) (int, error) {
	t := &c.out
	t.mu.Lock()
	defer t.mu.Unlock()
	t.parts, t.once = parts, false
	return c.run("write", t, c.raw.Write)
}

func (c *Conn) run(op string, t *transfer, poll func(step func(fd uintptr) bool) error) (int, error) {
	t.done, t.err = 0, nil
	err := poll(t.step)
	t.parts, t.one[0] = nil, nil
	if t.err != nil {
		err = &net.OpError{Op: op, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: os.NewSyscallError(op, t.err)}
	} else if failed, ok := err.(*net.OpError); ok { //nolint:errorlint // RawConn returns it unwrapped
		failed.Op = op
	}
	return t.done, err
}

func (t *transfer) read(fd uintptr) bool {
	n, errno := read(fd, t.one[0])
	t.done = n
	t.unchecked += int64(n)
	t.boundReceiving(fd)
	return t.ends(errno)
}

func (t *transfer) write(fd uintptr) bool {
	for t.skip(0); len(t.parts) > 0; {
		room := t.sendRoom(fd)
		if room == 0 {
			return t.once
		}
		n, errno := t.writev(fd, room)
		if errno != 0 {
			return t.ends(errno) || t.once
		}
		t.done += n
		t.unchecked += int64(n)
		t.skip(n)
	}
	return true
}

// ends reports whether a call's result ends the transfer, and is not a reason to wait.
func (t *transfer) ends(errno syscall.Errno) bool {
	if errno != 0 && errno != syscall.EAGAIN {
		t.err = errno
	}
	return errno != syscall.EAGAIN
}

// skip drops that many bytes from the parts, and any empty parts after them.
func (t *transfer) skip(n int) {
	for len(t.parts) > 0 && n >= len(t.parts[0]) {
		n, t.parts = n-len(t.parts[0]), t.parts[1:]
	}
	if n > 0 {
		t.parts[0] = t.parts[0][n:]
	}
}
