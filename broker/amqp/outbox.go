package amqp

import (
	"sync"
	"sync/atomic"

	"github.com/warren-mq/warren/broker/internal/buffers"
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/session"
	"github.com/warren-mq/warren/broker/wire"
)

// copyLimit is the size from which a body is sent from its message, and not copied.
const copyLimit = 16 << 10

// output is frames to send: bytes, and the large bodies that go between them.
type output struct {
	bytes  []byte
	bodies []bodyPart
	// lent is the size of the bodies, and replies that of all but a consumer's deliveries.
	lent, replies int64
	// cost is that of its deliveries, and returned the size of its large returns, which have been charged.
	cost     session.Cost
	returned int64
}

// bodyPart is some of a message's body, which goes at a place in the output's bytes.
type bodyPart struct {
	at      int
	part    []byte
	message *message.Message
}

var outputPool = sync.Pool{New: func() any { return new(output) }}

func (o *output) size() int64 { return int64(len(o.bytes)) + o.lent }

// dropBodies lets go of the bodies from that one on.
func (o *output) dropBodies(from int) {
	for _, body := range o.bodies[from:] {
		body.message.Release()
	}
	clear(o.bodies[from:])
	o.bodies = o.bodies[:from]
}

func (o *output) recycle() {
	o.dropBodies(0)
	// Most outputs hold a confirm or two, and would each come to keep the largest buffer.
	if cap(o.bytes) > 2*directLimit {
		buffers.Recycle(o.bytes)
		o.bytes = nil
	}
	*o = output{bytes: o.bytes[:0], bodies: o.bodies}
	outputPool.Put(o)
}

// outbox gathers a connection's frames until writer.start is called.
type outbox struct {
	frameMax int

	// pending is the bytes that are unsent, and replies the part that is not deliveries.
	pending, replies atomic.Int64
	// drained tells the reader that some replies were sent.
	drained chan struct{}

	mu sync.Mutex
	// next is what the writer has not taken yet, or nil.
	next *output
	// opened is what next was when the lock was taken.
	opened struct {
		bytes, bodies int
		lent          int64
	}
	heartbeat bool
	// sealed says that connection.close or close-ok has been added, after which other frames are dropped.
	sealed bool
	// finishing says that nothing more will come.
	finishing bool
}

// open locks the outbox for adding frames.
func (o *outbox) open() *output {
	o.mu.Lock()
	if o.next == nil {
		o.next = outputPool.Get().(*output)
	}
	o.opened.bytes, o.opened.bodies, o.opened.lent = len(o.next.bytes), len(o.next.bodies), o.next.lent
	return o.next
}

// added is the size of what has been added since open. If the outbox is sealed, that is taken out again.
func (o *outbox) added() int64 {
	out := o.next
	if o.sealed {
		out.dropBodies(o.opened.bodies)
		out.bytes, out.lent = out.bytes[:o.opened.bytes], o.opened.lent
	}
	return out.size() - int64(o.opened.bytes) - o.opened.lent
}

// closeDeliveries unlocks the outbox after a consumer's deliveries.
func (o *outbox) closeDeliveries() {
	o.pending.Add(o.added())
	o.mu.Unlock()
}

// close unlocks the outbox after anything else.
func (o *outbox) close() {
	o.countReplies(o.added())
	o.mu.Unlock()
}

func (o *outbox) countReplies(size int64) {
	o.next.replies += size
	o.replies.Add(size)
	o.pending.Add(size)
}

// send adds one method.
func (o *outbox) send(channel uint16, method wire.Method) {
	out := o.open()
	out.bytes = wire.AppendMethod(out.bytes, channel, method)
	o.close()
}

// seal adds a connection's last method, and reports whether it did. Only if always is set may it follow another such.
func (o *outbox) seal(method wire.Method, always bool) bool {
	out := o.open()
	defer o.mu.Unlock()
	if o.sealed && !always {
		return false
	}
	out.bytes = wire.AppendMethod(out.bytes, 0, method)
	o.countReplies(int64(len(out.bytes) - o.opened.bytes))
	o.sealed = true
	return true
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
			out.bodies = append(out.bodies, bodyPart{at: len(out.bytes), part: part, message: m.Retain()})
			out.lent += int64(len(part))
		} else {
			out.bytes = append(out.bytes, part...)
		}
		out.bytes = append(out.bytes, wire.FrameEnd)
	}
}
