package session

import (
	"encoding/binary"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/internal/chans"
)

// Conn carries all of one member's sessions to its leader.
type Conn interface {
	io.ReadWriter
	// Abort closes it without waiting for the other end.
	Abort()
}

// A frame is its length in 4 big-endian bytes, its kind, the id of its session or its question, and its content.
type frameKind uint8

const frameHeader = 4 + 1 + 8

// What a member sends.
const (
	connectFrame frameKind = iota + 1
	reportFrame
	requestsFrame
	sentFrame
	forgetFrame
	inspectedFrame
	// askAppliedFrame asks for its number back in an appliedFrame, once the requests before it have been applied.
	askAppliedFrame
)

// What a leader sends.
const (
	welcomeFrame frameKind = iota + 16
	answerFrame
	deliveriesFrame
	noticeFrame
	alarmFrame
	inspectFrame
	appliedFrame
	watermarksFrame
)

// What both send.
const (
	// receivedFrame has, in place of an id, the number of bytes that have come.
	receivedFrame frameKind = iota + 32
	endFrame
)

// greeting is what each end writes first on a connection, the member and then the leader.
type greeting struct {
	// Stream is 0 from a member that wants a new one, and from a leader that does not have the one asked for.
	Stream uint64
	// Received is how many of its bytes have come, in whole frames.
	Received uint64
}

func (g *greeting) read(conn Conn) error  { return binary.Read(conn, binary.BigEndian, g) }
func (g *greeting) write(conn Conn) error { return binary.Write(conn, binary.BigEndian, g) }

var (
	errMalformed = errors.New("a member has sent a malformed frame")
	errEnded     = errors.New("the other end has ended the stream")
)

// stream gathers the frames of many sessions, and writes them together. It keeps them until the other end has them, and
// so outlives a connection. Nothing ever waits for it: each session's window bounds what it has on its way.
type stream struct {
	// account pays for its buffers.
	account *budget.Account
	wake    chan struct{}
	// reads counts those that brought something.
	reads atomic.Uint64
	// in belongs to whoever runs carry.
	in frameReader

	mu  sync.Mutex
	out backlog
	// ending says that nothing more will be added.
	ending bool
}

func (s *stream) open(b *budget.Budget) {
	s.account, s.wake = b.Open("the sessions of another member"), make(chan struct{}, 1)
	s.in.account = s.account
	s.out.init(s.account)
}

// release gives back the stream's memory. No carry may be under way, or follow.
func (s *stream) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ending = true
	s.out.discard()
	s.account.Close()
}

// begin locks the stream and opens a frame, which end closes.
func (s *stream) begin(kind frameKind, id uint64) *codec {
	s.mu.Lock()
	if s.ending {
		return new(codec)
	}
	return s.out.begin(kind, id)
}

func (s *stream) end() {
	if !s.ending {
		s.out.end()
	}
	s.mu.Unlock()
}

// flush has the frames written.
func (s *stream) flush() { chans.Signal(s.wake) }

// signal sends a frame that has no content.
func (s *stream) signal(kind frameKind, id uint64) {
	s.begin(kind, id)
	s.end()
	s.flush()
}

// finish adds the last frame.
func (s *stream) finish(how ending) {
	s.begin(endFrame, 0).ending(&how)
	if !s.ending {
		s.out.end()
	}
	s.ending = true
	s.mu.Unlock()
	s.flush()
}

// handler takes a stream's frames.
type handler interface {
	handle(kind frameKind, id uint64, c *codec) error
	// drained comes before each wait for more.
	drained()
}

// carry runs the stream over a connection, whose other end has received that many bytes, until that fails or a frame does.
func (s *stream) carry(conn Conn, received uint64, h handler) error {
	defer conn.Abort()
	s.mu.Lock()
	kept := received >= s.out.first && s.out.dropUpTo(received)
	s.mu.Unlock()
	if !kept {
		return errMalformed
	}
	var writing sync.WaitGroup
	stop := make(chan struct{})
	writing.Go(func() { s.write(conn, received, stop) })
	err := s.read(conn, h)
	h.drained()
	close(stop)
	conn.Abort()
	writing.Wait()
	return err
}

// resumable reports whether a stream may go on after carry has returned an error.
func resumable(err error) bool { return !errors.Is(err, errMalformed) && !errors.Is(err, errEnded) }

// acknowledge lets go of what the other end has received, and reports whether that was ever sent.
func (s *stream) acknowledge(received uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.out.dropUpTo(received)
}

// write sends what follows an offset. If it fails, the reader still goes on to the end of what has come.
func (s *stream) write(conn Conn, offset uint64, stop <-chan struct{}) {
	for {
		s.mu.Lock()
		data, more := s.out.from(offset)
		s.mu.Unlock()
		if len(data) > 0 {
			if _, err := conn.Write(data); err != nil {
				return
			}
			offset += uint64(len(data))
		}
		if more {
			continue
		}
		select {
		case <-s.wake:
		case <-stop:
			return
		}
	}
}

// acknowledgeAfter is how many bytes come before the other end is told, and can let go of them.
const acknowledgeAfter = 128 << 10

func (s *stream) read(conn Conn, h handler) error {
	in := &s.in
	defer in.reset()
	var c codec
	for told := in.received; ; {
		kind, id, content, whole := in.next()
		switch {
		case kind == 0 && whole:
			return errMalformed
		case !whole:
			h.drained()
			if in.received-told >= acknowledgeAfter {
				told = in.received
				s.signal(receivedFrame, told)
			}
			if err := in.fill(conn); err != nil {
				return err
			}
			s.reads.Add(1)
		case kind == receivedFrame:
			if !s.acknowledge(id) {
				return errMalformed
			}
		default:
			c = codec{data: content, reading: true}
			if err := h.handle(kind, id, &c); err != nil {
				return err
			}
			if c.malformed {
				return errMalformed
			}
		}
	}
}
