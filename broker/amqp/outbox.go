package amqp

import (
	"sync"
	"sync/atomic"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/internal/chans"
)

// copyLimit is the size from which a body is sent from its message, and not copied.
const copyLimit = 16 << 10

// output is frames to send: bytes, with marks where something else comes between them.
type output struct {
	bytes []byte
	marks []mark
	// lent is the size of the bodies in marks, and replies that of all but deliveries.
	lent, replies int64
	// large and returned are the sizes of its large deliveries and returns, which have been charged.
	large, returned int64
}

// mark is a fence, or part of a body.
type mark struct {
	at      int
	fence   journal.Ticket
	body    []byte
	message *message.Message
}

var outputPool = sync.Pool{New: func() any { return new(output) }}

func (o *output) size() int64 { return int64(len(o.bytes)) + o.lent }

func (o *output) releaseMessages() {
	for _, m := range o.marks {
		if m.message != nil {
			m.message.Release()
		}
	}
	clear(o.marks)
}

func (o *output) recycle() {
	o.releaseMessages()
	*o = output{bytes: o.bytes[:0], marks: o.marks[:0]}
	outputPool.Put(o)
}

// outbox gathers a connection's frames until writer.start is called. Its lock also
// guards what deliveries change in the channels, so that tags go out in order.
type outbox struct {
	log      journal.Log
	frameMax int

	// pending is the bytes that are unsent or reserved, and replies the part that is not deliveries.
	pending, replies atomic.Int64
	wake             chan struct{}
	// drained tells the reader that some replies were sent.
	drained chan struct{}

	mu sync.Mutex
	// next is what the writer has not taken yet, or nil.
	next *output
	// opened is next's size when the lock was taken.
	opened    int64
	lastFence journal.Ticket
	heartbeat bool
	// finishing says that nothing more will come.
	finishing bool
	stalled   []*consumer
}

// open locks the outbox for adding frames, which will wait until the ticket is committed.
func (o *outbox) open(fence journal.Ticket) *output {
	o.mu.Lock()
	if o.next == nil {
		o.next = outputPool.Get().(*output)
	}
	if fence > o.lastFence && fence > o.log.Committed() {
		o.lastFence = fence
		o.next.marks = append(o.next.marks, mark{at: len(o.next.bytes), fence: fence})
		o.log.Notify(fence, o.wake)
	}
	o.opened = o.next.size()
	return o.next
}

// closeDeliveries unlocks the outbox after deliveries for which that much was reserved.
func (o *outbox) closeDeliveries(reserved int64) {
	o.pending.Add(o.next.size() - o.opened - reserved)
	o.mu.Unlock()
}

// close unlocks the outbox after anything but deliveries.
func (o *outbox) close() {
	added := o.next.size() - o.opened
	o.next.replies += added
	o.replies.Add(added)
	o.closeDeliveries(0)
}

// send adds one method.
func (o *outbox) send(channel uint16, fence journal.Ticket, method wire.Method) {
	out := o.open(fence)
	out.bytes = wire.AppendMethod(out.bytes, channel, method)
	o.close()
}

// addContent adds a message's header and body frames to the open outbox.
func (o *outbox) addContent(channel uint16, properties wire.Properties, m *message.Message) {
	out, body := o.next, m.Body()
	// A header cannot be split, so one that is larger than frameMax goes as it is.
	out.bytes = wire.AppendContentHeader(out.bytes, channel, len(body), properties)
	lend := len(body) >= copyLimit
	for len(body) > 0 {
		part := body[:min(len(body), o.frameMax-wire.FrameOverhead)]
		body = body[len(part):]
		out.bytes = wire.AppendFramePrefix(out.bytes, wire.FrameBody, channel, len(part))
		if lend {
			out.marks = append(out.marks, mark{at: len(out.bytes), body: part, message: m.Retain()})
			out.lent += int64(len(part))
		} else {
			out.bytes = append(out.bytes, part...)
		}
		out.bytes = append(out.bytes, wire.FrameEnd)
	}
}

// ask sets one of the outbox's flags for the writer.
func (o *outbox) ask(flag *bool) {
	o.mu.Lock()
	*flag = true
	o.mu.Unlock()
	chans.Signal(o.wake)
}
