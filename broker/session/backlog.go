package session

import (
	"encoding/binary"
	"slices"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/internal/buffers"
	"github.com/warren-mq/warren/broker/message"
)

const (
	// chunkSize is that of the buffers in which frames gather. One is full at half of that, so that it seldom has to grow.
	chunkSize = 256 << 10
	// lendFrom is the size from which a message is sent from where it is, and not copied.
	lendFrom = 32 << 10
)

// piece is some of a stream's bytes.
type piece struct {
	data []byte
	// These are what to let go of with it, if anything.
	lent  *message.Message
	chunk []byte
}

// backlog is the bytes of a stream that the other end is not known to have. Those of a whole frame never change.
type backlog struct {
	account *budget.Account
	// pieces run from the offset first to the offset sealed, and tail follows them.
	pieces        []piece
	first, sealed uint64
	tail          codec
	// chunk holds the tail, unless a frame has outgrown it. It has had that many bytes put in it before the tail.
	chunk []byte
	used  int
	// The open frame starts at this offset, in the piece at this place or else in the tail.
	frameStart uint64
	framePiece int
	frameAt    int
}

func (b *backlog) init(account *budget.Account) {
	b.account, b.tail.lend = account, b.lend
	b.startChunk()
}

func (b *backlog) startChunk() {
	b.chunk, b.used = buffers.Take(chunkSize), 0
	b.tail.data = b.chunk
}

func (b *backlog) size() uint64 { return b.sealed + uint64(len(b.tail.data)) }

func (b *backlog) begin(kind frameKind, id uint64) *codec {
	b.frameStart, b.framePiece, b.frameAt = b.size(), len(b.pieces), len(b.tail.data)
	b.tail.data = append(b.tail.data, 0, 0, 0, 0, byte(kind))
	b.tail.data = binary.BigEndian.AppendUint64(b.tail.data, id)
	return &b.tail
}

func (b *backlog) end() {
	head := b.tail.data
	if b.framePiece < len(b.pieces) {
		head = b.pieces[b.framePiece].data
	}
	binary.BigEndian.PutUint32(head[b.frameAt:], uint32(b.size()-b.frameStart-4))
	if b.used+len(b.tail.data) >= chunkSize/2 {
		b.seal(piece{data: b.tail.data, chunk: b.chunk})
		b.startChunk()
	}
}

// lend adds a message's payload to the open frame.
func (b *backlog) lend(m *message.Message) {
	before := b.tail.data
	b.seal(piece{data: before})
	b.seal(piece{data: m.Payload(), lent: m.Retain()})
	b.used += len(before)
	b.tail.data = before[len(before):]
}

func (b *backlog) seal(p piece) {
	b.pieces = append(b.pieces, p)
	b.sealed += uint64(len(p.data))
	b.charge(&p, 1)
}

// charge leaves out lent messages, which their sessions pay for.
func (b *backlog) charge(p *piece, sign int64) {
	if p.chunk != nil {
		b.account.Charge(budget.Buffers, sign*int64(max(chunkSize, cap(p.data))))
	}
}

// from returns the next bytes at an offset, and whether more follow them.
func (b *backlog) from(offset uint64) (data []byte, more bool) {
	if offset >= b.sealed {
		return b.tail.data[offset-b.sealed:], false
	}
	at := b.first
	for _, p := range b.pieces {
		if end := at + uint64(len(p.data)); offset < end && offset >= at {
			return p.data[offset-at:], true
		}
		at += uint64(len(p.data))
	}
	return nil, false // The other end claims to have what was never written.
}

// dropUpTo reports false if the offset is past the end.
func (b *backlog) dropUpTo(offset uint64) bool {
	if offset > b.size() {
		return false
	}
	n := 0
	for ; n < len(b.pieces) && b.first+uint64(len(b.pieces[n].data)) <= offset; n++ {
		p := &b.pieces[n]
		b.first += uint64(len(p.data))
		b.charge(p, -1)
		if p.lent != nil {
			p.lent.Release()
		}
		buffers.Recycle(p.chunk)
	}
	b.pieces = slices.Delete(b.pieces, 0, n)
	return true
}

func (b *backlog) discard() { b.dropUpTo(b.size()) }
