package session

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"sync"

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

// What a member sends.
const (
	connectFrame frameKind = iota + 1
	reportFrame
	requestsFrame
	sentFrame
	forgetFrame
	inspectedFrame
)

// What a leader sends.
const (
	welcomeFrame frameKind = iota + 16
	answerFrame
	deliveriesFrame
	noticeFrame
	alarmFrame
	inspectFrame
	endFrame
)

const (
	readBuffer = 64 << 10
	// keptBuffer is the size of the largest buffer that a stream keeps for its next frames.
	keptBuffer = 4 << 20
)

var errMalformed = errors.New("a member has sent a malformed frame")

// stream gathers the frames of many sessions, and writes them together. Nothing ever waits for it:
// each session's window bounds what it has on its way, and its account pays for that.
type stream struct {
	conn Conn
	wake chan struct{}
	// written is closed when the writer has ended.
	written chan struct{}

	mu  sync.Mutex
	out codec
	// start is where the open frame begins.
	start int
	// ending says that nothing more will be added, and broken that nothing more can be written.
	ending, broken bool
}

func (s *stream) run(conn Conn) {
	s.conn, s.wake, s.written = conn, make(chan struct{}, 1), make(chan struct{})
	go s.write()
}

// begin locks the stream and opens a frame, which end closes.
func (s *stream) begin(kind frameKind, id uint64) *codec {
	s.mu.Lock()
	s.start = len(s.out.data)
	s.out.data = append(s.out.data, 0, 0, 0, 0, byte(kind))
	s.out.data = binary.BigEndian.AppendUint64(s.out.data, id)
	return &s.out
}

func (s *stream) end() {
	binary.BigEndian.PutUint32(s.out.data[s.start:], uint32(len(s.out.data)-s.start-4))
	if s.ending || s.broken {
		s.out.data = s.out.data[:s.start]
	}
	s.mu.Unlock()
}

// flush has the frames written.
func (s *stream) flush() { chans.Signal(s.wake) }

// finish ends the writer once it has written what has gathered.
func (s *stream) finish() {
	s.mu.Lock()
	s.ending = true
	s.mu.Unlock()
	s.flush()
}

func (s *stream) write() {
	defer close(s.written)
	var data []byte
	for ending := false; !ending; {
		<-s.wake
		s.mu.Lock()
		data, s.out.data, ending = s.out.data, data[:0], s.ending
		s.mu.Unlock()
		if len(data) == 0 {
			continue
		}
		if _, err := s.conn.Write(data); err != nil {
			s.mu.Lock()
			s.broken, s.out.data = true, nil
			s.mu.Unlock()
			return // The reader goes on to the end of what has come.
		}
		if cap(data) > keptBuffer {
			data = nil
		}
	}
}

// read passes frames to handle until it or the connection fails. It calls drained before it waits for more.
func (s *stream) read(handle func(kind frameKind, id uint64, c *codec) error, drained func()) error {
	const header = 4 + 1 + 8
	in := bufio.NewReaderSize(s.conn, readBuffer)
	var (
		buffer []byte
		c      codec
	)
	for {
		if in.Buffered() < header {
			drained()
		}
		head, err := in.Peek(header)
		if err != nil {
			return err
		}
		size, kind, id := int(binary.BigEndian.Uint32(head))+4-header, frameKind(head[4]), binary.BigEndian.Uint64(head[5:])
		_, _ = in.Discard(header) // it has been peeked at
		if size < 0 {
			return errMalformed
		}
		if size > in.Buffered() {
			drained()
		}
		if size > cap(buffer) || cap(buffer) > keptBuffer {
			buffer = make([]byte, size+size/4)
		}
		if _, err := io.ReadFull(in, buffer[:size]); err != nil {
			return err
		}
		c = codec{data: buffer[:size], reading: true}
		if err := handle(kind, id, &c); err != nil {
			return err
		}
		if c.malformed {
			return errMalformed
		}
	}
}
