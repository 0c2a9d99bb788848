package session

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"testing"

	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/wire"
)

// brittleConn fails once that many bytes have been written to it.
type brittleConn struct {
	net.Conn
	left int
}

func (c *brittleConn) Abort() { _ = c.Close() }

func (c *brittleConn) Write(data []byte) (int, error) {
	if len(data) > c.left {
		_, _ = c.Conn.Write(data[:c.left])
		c.Abort()
	}
	c.left -= len(data)
	return c.Conn.Write(data)
}

func numberedMessage(n uint64) *message.Message {
	sizes := [...]int{0, 100, 5000, lendFrom - 100, lendFrom, 3000, readBuffer, 20, chunkSize + 1}
	body := bytes.Repeat([]byte{byte(n)}, sizes[n%uint64(len(sizes))])
	return message.Of(message.Envelope{Address: wire.NewAddress("", "q"), Properties: wire.NoProperties}, body)
}

// sequence is one end of a stream on which each frame has two numbered messages.
type sequence struct {
	stream
	next uint64
	// complete is called at that frame.
	last     uint64
	complete func()
}

func (*sequence) drained() {}

func (s *sequence) handle(_ frameKind, id uint64, c *codec) error {
	for n := range uint64(2) {
		var m *message.Message
		c.message(&m)
		if id != s.next || !bytes.Equal(m.Body(), numberedMessage(id+n).Body()) {
			return fmt.Errorf("%w: frame %d in place of %d, with %d bytes", errMalformed, id, s.next, len(m.Body()))
		}
	}
	if s.next == s.last {
		s.complete()
	}
	s.next++
	return nil
}

func (s *sequence) send() {
	for id := range s.last + 1 {
		c := s.begin(requestsFrame, id)
		for n := range uint64(2) {
			m := numberedMessage(id + n)
			c.message(&m)
			m.Release()
		}
		s.end()
		s.flush()
	}
}

func TestAStreamBringsEachFrameOnceHoweverItsConnectionsBreak(t *testing.T) {
	const frames = 100
	random, memory := rand.New(rand.NewPCG(1, 2)), budget.New(budget.Config{MemoryLimit: core.DefaultMemoryLimit})
	var ends [2]sequence
	var sending sync.WaitGroup
	connections := 0
	for i := range ends {
		ends[i].open(memory)
		ends[i].last = frames - 1
		sending.Go(ends[i].send)
	}
	for ; ends[0].next < frames || ends[1].next < frames; connections++ {
		near, far := net.Pipe()
		received := [2]uint64{ends[1].in.received, ends[0].in.received}
		var carrying sync.WaitGroup
		for i, conn := range []net.Conn{near, far} {
			brittle := &brittleConn{conn, random.IntN(1 << 20)}
			ends[i].complete = brittle.Abort
			carrying.Go(func() {
				if err := ends[i].carry(brittle, received[i], &ends[i]); !resumable(err) {
					t.Error(err)
				}
			})
		}
		carrying.Wait()
		if t.Failed() {
			return
		}
	}
	sending.Wait()
	if connections < 10 {
		t.Errorf("only %d connections broke", connections)
	}
	for i := range ends {
		if kept := ends[i].out.size() - ends[i].out.first; kept > 2<<20 {
			t.Errorf("%d bytes are kept, though they have come", kept)
		}
		ends[i].release()
	}
	if used := memory.Used(budget.Buffers); used != 0 {
		t.Errorf("%d bytes are still charged", used)
	}
}

func TestFramesThatWaitAreCharged(t *testing.T) {
	const count, size = 1000, 5000
	memory := budget.New(budget.Config{MemoryLimit: core.DefaultMemoryLimit})
	var s stream
	s.open(memory)
	defer s.release()
	for range count {
		s.begin(inspectFrame, 0).bytes(new(make([]byte, size)))
		s.end()
	}
	if used := memory.Used(budget.Buffers); used < count*size {
		t.Errorf("%d bytes are charged for %d", used, count*size)
	}
}
