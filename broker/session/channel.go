package session

import (
	"github.com/warren-mq/warren/broker/message"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/wire"
)

// ChannelClient is the protocol's side of a channel. Its methods must not block, or call the session.
type ChannelClient interface {
	Deliver(d *Deliveries)
	// Confirm answers that many more publishes.
	Confirm(count uint64, accepted bool)
	// Return gives back a mandatory message that no queue took. The message is only lent.
	Return(m *message.Message)
	// Cancelled says that the broker has ended a consumer.
	Cancelled(c *Consumer)
	// Failed asks for the channel to be closed, or the session if the error is that grave. The cause may be 0.
	Failed(reason error, cause wire.MethodID)
}

// Channel is one of a session's channels. Once one of its requests has failed, the later ones fail with the same error.
type Channel struct {
	session *Session
	client  ChannelClient
	id      uint32
	number  int

	// Confirming says that publishes are to be confirmed.
	Confirming bool
	// transaction is nil unless the channel is transactional.
	transaction *transaction

	// These are guarded by the session's lock.
	opened, closing bool
	failure         error
	sharedPrefetch  int
	// consumers holds those that may still be sent messages, and tags those whose tag is taken.
	consumers map[uint32]*Consumer
	tags      map[string]*Consumer
	replies   *Consumer
	getter    *Consumer
	unacked   deliveries
	// unackedMemory is what unacked has been charged as.
	unackedMemory int64
	// offeredUpTo is the last tag that the leader inherited. Transient messages up to lostUpTo went with an earlier one.
	offeredUpTo, lostUpTo uint64
	// staged is the publishes of the open transaction.
	staged []*request
	// accepted counts the publishes that the answer being read has confirmed.
	accepted uint64
}

// OpenChannel adds a channel with the client's number for it, unless there is no memory for one.
func (s *Session) OpenChannel(number int, client ChannelClient, done func(Result)) (*Channel, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.memory.afford("channel", s.vhost, channelMemory); err != nil {
		return nil, err
	}
	s.memory.charge(channelMemory)
	s.lastID++
	ch := &Channel{session: s, client: client, id: s.lastID, number: number}
	s.channels[ch.id] = ch
	s.add(ch, openChannel, &Call{count: number}, func(result Result) {
		ch.opened = result.Err == nil
		done(result)
	})
	return ch, nil
}

// Close ends the consumers, and gives back the deliveries. It is answered once all that the session has done is committed.
func (ch *Channel) Close(cause Cause, done func(Result)) {
	ch.session.mu.Lock()
	defer ch.session.mu.Unlock()
	ch.close(cause, done)
	ch.session.submit()
}

func (ch *Channel) close(cause Cause, done func(Result)) {
	if ch.closing {
		return
	}
	s := ch.session
	r := s.add(ch, closeChannel, &Call{blameless: cause != ByClient, interrupted: cause == ByNode}, func(result Result) {
		delete(s.channels, ch.id)
		s.memory.charge(-channelMemory - consumerMemory*int64(len(ch.consumers)))
		if done != nil {
			done(result)
		}
	})
	r.held = new(ch.unacked)
	ch.closing, ch.unacked = true, deliveries{lastTag: ch.unacked.lastTag}
	ch.tidy()
}

// tidy follows a change to the deliveries, with the session locked.
func (ch *Channel) tidy() {
	ch.unacked.tidy()
	ch.session.memory.chargeDeliveries(&ch.unacked, &ch.unackedMemory)
}

// Call makes a request. One that changes or reads the topology is answered once all that the session has done is committed.
func (ch *Channel) Call(call *Call, done func(Result)) { ch.session.add(ch, call.Verb, call, done) }

// SharePrefetch bounds the unacknowledged deliveries of all the channel's consumers. Zero is no bound.
func (ch *Channel) SharePrefetch(count int, done func(Result)) {
	ch.session.add(ch, sharePrefetch, &Call{count: count}, func(result Result) {
		ch.sharedPrefetch = count
		done(result)
	})
}

// Get takes a queue's next message. If there is one, it is delivered before the answer.
func (ch *Channel) Get(queue string, noAck bool, done func(Result)) {
	ch.session.add(ch, get, &Call{Name: queue, noAck: noAck}, done)
}

// run returns the draft's last request if more of the same may join it, and otherwise a new one.
func (ch *Channel) run(verb Verb) *request {
	s := ch.session
	if n := len(s.draft); n > 0 && s.draft[n-1].owner == ch && s.draft[n-1].verb == verb {
		return s.draft[n-1]
	}
	r := s.add(ch, verb, nil, nil)
	r.confirmed = ch.Confirming
	return r
}

// Publish takes over a message. It fails only if a transaction has no room for it.
func (ch *Channel) Publish(m *message.Message, mandatory bool) error {
	if ch.transaction != nil {
		return ch.stage(m, mandatory)
	}
	r := ch.run(publish)
	r.publications = append(r.publications, publication{m, mandatory})
	r.size += m.Footprint()
	return nil
}

// CallControl takes over the message of a control call, whose reply goes to the channel's consumer of replies.
func (ch *Channel) CallControl(m *message.Message) {
	r := ch.session.add(ch, callControl, nil, nil)
	r.publications, r.confirmed = append(r.publications, publication{message: m}), ch.Confirming
	r.size += m.Footprint()
}

// LastTag is that of the latest delivery. The function, unless it is nil, runs before there can be another.
func (ch *Channel) LastTag(then func()) uint64 {
	ch.session.mu.Lock()
	defer ch.session.mu.Unlock()
	if then != nil {
		then()
	}
	return ch.unacked.lastTag
}

// Settle applies the client's acks, nacks and rejects, and returns those from the one at which it stopped. A multiple
// one with the tag 0 stands for all up to *newest, which is set to the latest tag if it is negative.
func (ch *Channel) Settle(settlements []wire.Settlement, newest *int64) ([]wire.Settlement, Progress) {
	s := ch.session
	var r *request // stays nil in a transaction, which only marks them
	if ch.transaction == nil {
		r = s.add(ch, settle, nil, nil)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// A delivery must be in the list or in a numbered request whenever the leader changes.
	defer s.submit()
	defer ch.tidy()
	if *newest < 0 {
		*newest = int64(ch.unacked.lastTag)
	}
	for i, one := range settlements {
		if progress := ch.unacked.resolve(r, one, uint64(*newest)); progress != Settled {
			return settlements[i:], progress
		}
	}
	return nil, Settled
}

// Requeue gives back the deliveries up to a tag, except those that a transaction has settled.
func (ch *Channel) Requeue(last uint64) Progress {
	s := ch.session
	r := s.add(ch, settle, nil, nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.submit()
	defer ch.tidy()
	return ch.unacked.settleUpTo(r, last, queue.Failed, false)
}

// ChannelInfo describes a channel.
type ChannelInfo struct {
	Confirming, Transactional bool
	SharedPrefetch, Unacked   int
	Acknowledged, Delivered   int64
	ConsumerCount             int
}

// Info describes the channel as it is now.
func (ch *Channel) Info() ChannelInfo {
	ch.session.mu.Lock()
	defer ch.session.mu.Unlock()
	return ChannelInfo{
		Confirming: ch.Confirming, Transactional: ch.transaction != nil, SharedPrefetch: ch.sharedPrefetch, Unacked: ch.unacked.count,
		Acknowledged: ch.unacked.acknowledged, Delivered: int64(ch.unacked.lastTag), ConsumerCount: len(ch.tags),
	}
}
