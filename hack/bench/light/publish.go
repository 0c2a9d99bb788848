package light

import (
	"crypto/rand"
	"encoding/binary"
	"slices"

	"github.com/warren-mq/warren/broker/wire"
)

const (
	// stampSize is how much of a body tells one message from another.
	stampSize = 8
	// batchBytes is about the most that one write carries.
	batchBytes = 256 << 10
)

// Message describes a message to publish. Its body is random, but for the stamp.
type Message struct {
	Exchange, Key string
	Properties    wire.Properties
	Size          int
}

// Ring is a cycle of messages, framed for channel 1 in advance.
type Ring struct {
	frames []byte
	slots  []slot
	next   int
	batch  int
}

type slot struct{ start, body, end, size int }

// NewRing frames messages, over and over until they fill a write of at most batch messages.
func NewRing(batch int, messages ...Message) *Ring {
	r := &Ring{}
	for len(r.frames) < batchBytes && len(r.slots) < batch {
		for _, message := range messages {
			r.add(message)
		}
	}
	r.batch = max(1, min(batch, len(r.slots)*batchBytes/len(r.frames)+1))
	return r
}

func (r *Ring) add(m Message) {
	start := len(r.frames)
	method := binary.BigEndian.AppendUint32(nil, uint32(wire.IDBasicPublish))
	method = slices.Concat(method, []byte{0, 0}, wire.NewAddress(m.Exchange, m.Key), []byte{0})
	r.frames = wire.AppendFrame(r.frames, wire.FrameMethod, 1, method)
	if m.Properties == nil {
		m.Properties = wire.NoProperties
	}
	r.frames = wire.AppendContentHeader(r.frames, 1, m.Size, m.Properties)
	bodyAt := len(r.frames) + wire.FramePrefix
	body := make([]byte, m.Size)
	rand.Read(body)
	for part := range slices.Chunk(body, FrameMax-wire.FrameOverhead) {
		r.frames = wire.AppendFrame(r.frames, wire.FrameBody, 1, part)
	}
	r.slots = append(r.slots, slot{start, bodyAt, len(r.frames), m.Size})
}

// Room is the most messages that the next write can take.
func (r *Ring) Room() int { return min(r.batch, len(r.slots)-r.next) }

// take stamps the next n messages with stamp, stamp+1 and so on, and returns their frames.
func (r *Ring) take(n int, stamp uint64, sent *Tally) []byte {
	slots := r.slots[r.next : r.next+n]
	r.next = (r.next + n) % len(r.slots)
	for i, slot := range slots {
		if slot.size < stampSize {
			sent.Add(slot.size, 0)
			continue
		}
		binary.LittleEndian.PutUint64(r.frames[slot.body:], stamp+uint64(i))
		sent.Add(slot.size, stamp+uint64(i))
	}
	return r.frames[slots[0].start:slots[n-1].end]
}

// Publish writes the ring's next n messages, at most its Room, and adds them to sent.
// They are stamped with stamp, stamp+1 and so on.
func (c *Conn) Publish(ring *Ring, n int, stamp uint64, sent *Tally) error {
	c.confirms.published += uint64(n)
	_, err := c.socket.Write(ring.take(n, stamp, sent))
	return err
}

// Gather is Publish of one message, to be written by the next Flush.
func (c *Conn) Gather(ring *Ring, stamp uint64, sent *Tally) {
	c.confirms.published++
	c.out = append(c.out, ring.take(1, stamp, sent)...)
}

// Unconfirmed counts the messages that await a confirm, on a channel in confirm mode.
func (c *Conn) Unconfirmed() int { return c.confirms.waiting() }

// AwaitConfirms polls until at most that many messages are unconfirmed.
func (c *Conn) AwaitConfirms(atMost int) error {
	for c.Unconfirmed() > atMost {
		if err := c.Poll(); err != nil {
			return err
		}
	}
	return nil
}

// confirms follows a broker that confirms singly or in ranges, in any order.
type confirms struct {
	published uint64
	// through is the tag up to which all are confirmed; early holds confirmed tags beyond it.
	through uint64
	early   map[uint64]bool
}

func (c *confirms) waiting() int { return int(c.published-c.through) - len(c.early) }

func (c *confirms) ack(tag uint64, multiple bool) {
	if tag <= c.through {
		return
	}
	if !multiple && tag > c.through+1 {
		if c.early == nil {
			c.early = map[uint64]bool{}
		}
		c.early[tag] = true
		return
	}
	for len(c.early) > 0 && (c.through < tag || c.early[c.through+1]) {
		c.through++
		delete(c.early, c.through)
	}
	c.through = max(c.through, tag)
}
