package amqp

import (
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/internal/buffers"
	"github.com/warren-mq/warren/broker/internal/coalesce"
	"github.com/warren-mq/warren/broker/internal/socket"
	"github.com/warren-mq/warren/broker/wire"
)

// A connection reads into a small buffer of its own, which is tiny while it is idle, and borrows a big one while it is busy.
// When its virtual host has no room for that, it borrows just enough for one frame at a time.
const (
	tinyBuffer  = 512
	smallBuffer = 4 << 10
	bigBuffer   = 256 << 10
)

// inbox is the bytes that have been read and not yet handled.
type inbox struct {
	c      *connection
	source io.Reader
	small  []byte
	// big is nil unless it is in use.
	big []byte
	// borrowed is what the buffer in use has been charged as.
	borrowed int64
	// The unhandled bytes are buffer[start:end].
	buffer     []byte
	start, end int
	// needed is the size of the frame at start, as far as is known.
	needed   int
	lastRead int
	// waitingSince is when a read began in the middle of something large, in Unix milliseconds, or 0.
	waitingSince atomic.Int64
}

func (in *inbox) init(c *connection) {
	in.c, in.source = c, c.conn
	if conn, ok := c.conn.(*socket.Conn); ok {
		in.source = coalesce.NewReader(conn)
	}
}

// next returns the next whole frame that has been read, if there is one.
func (in *inbox) next(maxPayload int) (wire.Frame, bool, error) {
	data := in.buffer[in.start:in.end]
	frame, size, err := wire.ParseFrame(data, maxPayload)
	if err != nil || size > len(data) {
		in.needed = size
		return frame, false, err
	}
	in.start += size
	return frame, true, nil
}

var errInterrupted = errors.New("the connection was ended while it waited for memory")

// fill reads once. Frames that next has returned are no longer valid.
// The flag says that the connection holds memory for a message that has come in part.
func (in *inbox) fill(midMessage bool) error {
	if !in.chooseBuffer(midMessage) {
		return errInterrupted
	}
	if midMessage || in.needed > smallBuffer {
		in.waitingSince.Store(time.Now().UnixMilli())
		defer in.waitingSince.Store(0)
	}
	in.c.listening.Store(true)
	n, err := in.source.Read(in.buffer[in.end:])
	in.c.listening.Store(false)
	in.end, in.lastRead = in.end+n, n
	if n > 0 {
		return nil
	}
	return err
}

// chooseBuffer moves the unhandled bytes to the start of a buffer that has room for their frame.
func (in *inbox) chooseBuffer(midMessage bool) bool {
	account, large := in.c.account, in.needed > smallBuffer
	// Part of the pool is kept for frames that cannot do without.
	plenty := account != nil && account.Room(budget.Buffers) > in.c.server.member.Budget().Capacity(budget.Buffers)/4
	busy := large || in.lastRead >= smallBuffer/2 && (in.big != nil || in.end == len(in.buffer))
	switch {
	case busy && in.big != nil && (plenty || midMessage), large && in.big == nil && len(in.buffer) == in.needed:
		in.start, in.end = 0, copy(in.buffer, in.buffer[in.start:in.end])
	case busy && plenty:
		account.Charge(budget.Buffers, bigBuffer)
		in.use(buffers.Take(bigBuffer)[:bigBuffer], bigBuffer)
		in.big = in.buffer
	case !large:
		in.useOwn()
	case account == nil:
		in.use(make([]byte, in.needed), 0) // frames are small until the client has logged in
	case midMessage || in.borrowed > 0:
		// It must not wait while it holds memory that others wait for.
		account.Charge(budget.Buffers, int64(in.needed))
		in.use(make([]byte, in.needed), int64(in.needed))
	default:
		if !in.c.take(budget.Buffers, int64(in.needed)) {
			return false
		}
		in.use(make([]byte, in.needed), int64(in.needed))
	}
	return true
}

// useOwn moves the unhandled bytes to the connection's own buffer, which it first resizes if the last read calls for that.
func (in *inbox) useOwn() {
	former, size := in.small, max(len(in.small), tinyBuffer)
	if in.needed > size || in.lastRead > 0 && in.end >= size {
		size = smallBuffer
	} else if in.lastRead == len(heartbeatFrame) && in.start == in.end {
		size = tinyBuffer
	}
	if size != len(former) {
		in.small = buffers.Take(size)[:size]
		defer buffers.Recycle(former)
	}
	in.use(in.small, 0)
}

// use moves the unhandled bytes to another buffer, and gives back the one that was borrowed.
func (in *inbox) use(buffer []byte, borrowed int64) {
	in.start, in.end = 0, copy(buffer, in.buffer[in.start:in.end])
	buffers.Recycle(in.big)
	if in.borrowed > 0 {
		in.c.account.Charge(budget.Buffers, -in.borrowed)
	}
	in.buffer, in.big, in.borrowed = buffer, nil, borrowed
}

// release gives back all buffers. Nothing that was read may be in use.
func (in *inbox) release() {
	in.use(nil, 0)
	buffers.Recycle(in.small)
	in.small = nil
}

// stalled reports whether the client has been silent for that long in the middle of something large.
func (in *inbox) stalled(patience time.Duration) bool {
	return hasLasted(in.waitingSince.Load(), patience)
}
