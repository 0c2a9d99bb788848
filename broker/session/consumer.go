package session

import (
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/wire"
)

// maxConsumers bounds the consumers of one channel.
const maxConsumers = 100_000

// Consumer is a subscription to a queue, or stands for a channel's gets from one.
// On the leader itself, the session and the host share it.
type Consumer struct {
	Tag  string
	Spec core.ConsumerSpec
	// id is 0 for a getter.
	id uint32

	// These are the session's, and guarded by its lock.
	channel *Channel
	place   place
	running bool

	// outlet is the host's. It is nil if the queue has gone with an earlier leader.
	outlet *outlet
}

// IsGetter reports whether it stands for basic.get.
func (c *Consumer) IsGetter() bool { return c.id == 0 }

// Consume starts a consumer, unless the channel cannot have it. Its answer comes before its deliveries.
func (ch *Channel) Consume(tag string, spec core.ConsumerSpec, done func(Result)) error {
	s, forReplies := ch.session, spec.Queue == control.ReplyQueue
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case ch.tags[tag] != nil:
		return wire.Errorf(wire.NotAllowed, "attempt to reuse consumer tag '%s'", tag)
	case len(ch.tags) >= maxConsumers:
		return wire.Errorf(wire.NotAllowed, "reached maximum (%d) of consumers per channel", maxConsumers)
	case forReplies && ch.replies != nil:
		return wire.Errorf(wire.PreconditionFailed, "reply consumer already set")
	case forReplies && !spec.NoAck:
		return wire.Errorf(wire.PreconditionFailed, "reply consumer cannot acknowledge")
	}
	if err := s.memory.afford("consumer", s.vhost, consumerMemory); err != nil {
		return err
	}
	s.memory.charge(consumerMemory)
	s.lastID++
	c := &Consumer{Tag: tag, Spec: spec, id: s.lastID, channel: ch}
	if forReplies {
		c.Spec.ReplyAddress, ch.replies = core.NewReplyAddress(), c
	}
	if ch.consumers == nil {
		ch.consumers, ch.tags = map[uint32]*Consumer{}, map[string]*Consumer{}
	}
	ch.consumers[c.id], ch.tags[tag] = c, c
	s.add(ch, consume, nil, func(result Result) {
		c.running, c.place = result.Err == nil, result.place
		done(result)
	}).consumer = c
	return nil
}

// Cancel ends the consumer with a tag, if there is one. Its deliveries can still be settled.
func (ch *Channel) Cancel(tag string, done func(Result)) {
	s := ch.session
	s.mu.Lock()
	defer s.mu.Unlock()
	c := ch.tags[tag]
	if c == nil {
		s.add(ch, Sync, nil, done)
		return
	}
	c.freeTag()
	s.add(ch, cancel, &Call{count: int(c.id)}, func(result Result) {
		c.remove()
		done(result)
	})
}

// ReplyAddress is the queue of the channel's direct reply-to consumer, or "" if it has none.
func (ch *Channel) ReplyAddress() string {
	ch.session.mu.Lock()
	defer ch.session.mu.Unlock()
	if ch.replies == nil {
		return ""
	}
	return ch.replies.Spec.ReplyAddress
}

// freeTag reports whether the consumer still had its tag.
func (c *Consumer) freeTag() bool {
	ch := c.channel
	if ch.tags[c.Tag] != c {
		return false
	}
	delete(ch.tags, c.Tag)
	if ch.replies == c {
		ch.replies = nil
	}
	return true
}

func (c *Consumer) remove() {
	if ch := c.channel; ch.consumers[c.id] != nil {
		delete(ch.consumers, c.id)
		ch.session.memory.charge(-consumerMemory)
	}
}
