package stats

import (
	"strconv"
	"time"

	"github.com/warren-mq/warren/broker/amqp"
)

// A channel is measured by asking its member, so that is done only for busy connections, and while somebody looks.
const watchFor = 5 * time.Minute

// A channel's own measures take the places of some that only a queue has.
const (
	Confirmed = OutNoAck
	EmptyGets = Fetched
	Returned  = Unroutable
)

// Channel is the subject for a channel's messages.
func Channel(c *amqp.ConnectionInfo, number int) Subject {
	return Subject{"channel", c.LocalAddr, c.Addr + " " + strconv.Itoa(number)}
}

// ChannelValues gives a channel's figures.
func ChannelValues(ch *amqp.ChannelState) Values {
	return Values{In: ch.Published, Out: ch.Delivered, Acked: ch.Acknowledged, Confirmed: ch.Confirmed, EmptyGets: ch.EmptyGets, Returned: ch.Returned}
}

// WatchChannels has the rates of channels measured for the next few minutes.
func (s *Sampler) WatchChannels() { s.watchUntil.Store(time.Now().Add(watchFor).UnixMilli()) }

func (s *snapshot) measureChannels(connection amqp.Connection) {
	if s.now.UnixMilli() > s.watchUntil.Load() {
		return
	}
	c := connection.Info()
	id := uint64(c.OpenedAt.UnixNano())
	for _, ch := range amqp.ChannelsOf(connection) {
		of, values := Channel(&c, ch.Number), ChannelValues(&ch.ChannelState)
		if s.meters[of] == nil {
			// Nothing says when it did all that it has done so far.
			s.meters[of] = &meter{id: id, last: values}
		}
		s.measure(of, id, values)
	}
}
