package socket

import "sync/atomic"

const (
	// minUnsent is the least share of what may wait to be sent.
	minUnsent = 4 << 10
	// UsualReceiveBuffer is what Linux starts a socket with, and is left to each.
	UsualReceiveBuffer = 128 << 10
	// ShrunkReceiveBuffer is what one has while memory is short.
	ShrunkReceiveBuffer = 16 << 10
)

// Memory shares out the kernel's buffers among sockets. They count against a container's
// memory limit, and the kernel by itself lets each one grow to megabytes.
type Memory struct {
	// Size is what they may hold together in each direction.
	Size int64
	// grown counts the sockets whose receive buffer is larger than usual.
	sockets, grown atomic.Int64
}

// Join holds a socket to its share from now on. Nothing may be reading or writing it.
func (m *Memory) Join(c *Conn) {
	m.sockets.Add(1)
	c.in.memory, c.out.memory = m, m
}

// Leave gives up the share of a socket that has been closed.
func (m *Memory) Leave(c *Conn) {
	m.sockets.Add(-1)
	c.in.mu.Lock()
	defer c.in.mu.Unlock()
	if c.in.bound != 0 {
		m.grown.Add(-1)
	}
}

// Sockets is how many have joined and not left.
func (m *Memory) Sockets() int64 { return m.sockets.Load() }

// sendRoom is how many bytes may be written now. What has been sent and awaits its acknowledgement is not limited, so long links stay fast.
func (t *transfer) sendRoom(fd uintptr) int {
	if t.memory == nil {
		return maxBytes
	}
	// The kernel's own mark is not enough, since it fills a whole segment of 64 KiB before it looks.
	share := min(max(t.memory.Size/2/max(t.memory.Sockets(), 1), minUnsent), 8*maxBytes)
	if t.unchecked >= share {
		if share != t.bound {
			limitUnsent(fd, int(share))
			t.bound = share
		}
		if !writable(fd) {
			return 0
		}
		t.unchecked = 0
	}
	return int(min(share-t.unchecked, maxBytes))
}

// boundReceiving stops a buffer that has outgrown its share. Only those that have grown share, so idle sockets slow no busy one.
func (t *transfer) boundReceiving(fd uintptr) {
	if t.memory == nil || t.unchecked < max(t.bound/2, UsualReceiveBuffer) {
		return
	}
	t.unchecked = 0
	size := int64(receiveBuffer(fd))
	if size <= UsualReceiveBuffer {
		return
	}
	if t.bound == 0 {
		t.memory.grown.Add(1)
	}
	share := max(t.memory.Size/max(t.memory.grown.Load(), 1), UsualReceiveBuffer)
	if size > share {
		setReceiveBuffer(fd, int(share))
	}
	t.bound = min(size, share)
}

// Buffered is the kernel's memory for what has arrived and is not read, and for what was written and is not acknowledged.
func (c *Conn) Buffered() (unread, unsent int64) {
	_ = c.raw.Control(func(fd uintptr) { unread, unsent = buffered(fd) }) // A closed socket has none.
	return unread, unsent
}

// Reset ends the connection and frees its buffers at once, where Close would first wait for its reader and writer to run.
func (c *Conn) Reset() {
	_ = c.raw.Control(disconnect) // A closed socket is as good.
}

// ShrinkReceiveBuffer makes the kernel take little more than has arrived. The peer sends the rest again later.
func (c *Conn) ShrinkReceiveBuffer() {
	_ = c.raw.Control(func(fd uintptr) { setReceiveBuffer(fd, ShrunkReceiveBuffer) })
}

// RestoreReceiveBuffer undoes that.
func (c *Conn) RestoreReceiveBuffer() {
	_ = c.raw.Control(func(fd uintptr) {
		setReceiveBuffer(fd, UsualReceiveBuffer)
		letBuffersGrow(fd)
	})
}
