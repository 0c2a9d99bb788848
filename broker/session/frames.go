package session

import (
	"encoding/binary"
	"io"
	"sync"

	"github.com/warren-mq/warren/broker/budget"
)

// readBuffer is the size of the buffer that a stream always has. A longer frame takes one of its own.
const readBuffer = 256 << 10

// longFramePool holds such buffers, since large messages tend to come in runs.
var longFramePool sync.Pool

// frameReader parses a stream's frames in place.
type frameReader struct {
	account *budget.Account
	// received counts the bytes of the frames that next has returned.
	received uint64
	usual    []byte
	// long is nil unless it is in use.
	long *[]byte
	// unread is the part of either that has come. Its capacity is the room for more.
	unread []byte
}

// nextSize is that of the first unread frame, as far as can be told.
func (r *frameReader) nextSize() int {
	if len(r.unread) < frameHeader {
		return frameHeader
	}
	return 4 + int(binary.BigEndian.Uint32(r.unread))
}

// next returns a frame if one has come whole. Its content is valid until fill, and its kind is 0 if it is too short.
func (r *frameReader) next() (kind frameKind, id uint64, content []byte, whole bool) {
	size := r.nextSize()
	if size < frameHeader || size > len(r.unread) {
		return 0, 0, nil, size < frameHeader
	}
	frame := r.unread[:size:size]
	r.unread = r.unread[size:]
	r.received += uint64(size)
	return frameKind(frame[4]), binary.BigEndian.Uint64(frame[5:]), frame[frameHeader:], true
}

// fill reads once.
func (r *frameReader) fill(from io.Reader) error {
	switch size := r.nextSize(); {
	case len(r.unread) == 0:
		r.reset()
	case size <= cap(r.unread):
	case size <= readBuffer:
		r.unread = append(r.usual[:0], r.unread...)
	default:
		r.lengthen(size)
	}
	n, err := from.Read(r.unread[len(r.unread):cap(r.unread)])
	r.unread = r.unread[:len(r.unread)+n]
	if n > 0 {
		return nil // The next read meets any error again.
	}
	return err
}

// lengthen moves what has come of a frame to a buffer that takes nothing after it.
func (r *frameReader) lengthen(size int) {
	r.long, _ = longFramePool.Get().(*[]byte)
	if r.long == nil || cap(*r.long) < size {
		r.long = new(make([]byte, size+size/16))
	}
	r.account.Charge(budget.Buffers, int64(cap(*r.long)))
	r.unread = append((*r.long)[:0:size], r.unread...)
}

// reset drops what is unread.
func (r *frameReader) reset() {
	if r.long != nil {
		r.account.Charge(budget.Buffers, -int64(cap(*r.long)))
		longFramePool.Put(r.long)
	}
	if r.usual == nil {
		r.usual = make([]byte, readBuffer)
	}
	r.long, r.unread = nil, r.usual[:0]
}
