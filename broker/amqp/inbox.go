package amqp

import (
	"io"
	"sync"

	"github.com/warren-mq/warren/broker/wire"
)

// A connection reads into a small buffer of its own, and borrows a big one while it is busy.
const (
	smallBuffer = 4 << 10
	bigBuffer   = 256 << 10
)

var bigBufferPool = sync.Pool{New: func() any { return new([bigBuffer]byte) }}

// inbox is the bytes that have been read and not yet handled.
type inbox struct {
	server *Server
	source io.Reader
	small  []byte
	big    *[bigBuffer]byte
	// The unhandled bytes are buffer[start:end].
	buffer     []byte
	start, end int
	// needed is the size of the frame at start, as far as is known.
	needed   int
	lastRead int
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

// fill reads once. Frames that next has returned are no longer valid.
func (in *inbox) fill() error {
	rest, old := in.buffer[in.start:in.end], in.big
	switch {
	case in.needed <= smallBuffer && (in.lastRead < smallBuffer/2 || !in.mayEnlarge()):
		if in.small == nil {
			in.small = make([]byte, smallBuffer)
		}
		in.buffer, in.big = in.small, nil
	case in.big == nil && (in.needed > smallBuffer || in.end == len(in.buffer)):
		in.big = bigBufferPool.Get().(*[bigBuffer]byte)
		in.buffer = in.big[:]
		in.server.bigBuffers.Add(bigBuffer)
	}
	in.start, in.end = 0, copy(in.buffer, rest)
	if in.big == nil {
		in.giveBack(old)
	}
	n, err := in.source.Read(in.buffer[in.end:])
	if in.end, in.lastRead = in.end+n, n; n > 0 {
		return nil
	}
	return err
}

func (in *inbox) mayEnlarge() bool {
	return in.server.bigBuffers.Load() < in.server.broker.MemoryLimit()/32
}

func (in *inbox) giveBack(big *[bigBuffer]byte) {
	if big != nil {
		bigBufferPool.Put(big)
		in.server.bigBuffers.Add(-bigBuffer)
	}
}
