package shovel

import (
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// offsetName is both the argument that says where to begin in a stream, and the header that gives a message's offset.
const offsetName = "x-stream-offset"

func offsetOf(d *amqp.Delivery) int64 {
	offset, _ := d.Headers[offsetName].(int64)
	return offset
}

// StreamEnd returns the offset after a stream's last message, or 0 if it has none. The channel's prefetch is changed.
//
// AMQP 0-9-1 cannot ask for that, so it reads from the last batch until the deliveries pause. Count is what queue.declare says
// that the stream holds. It only decides how long to wait for the first, since RabbitMQ's count is some seconds old.
func StreamEnd(channel *amqp.Channel, stream string, count int) (end int64, err error) {
	const (
		tag                     = "end"
		wholeBatch              = 1<<16 - 1
		ifEmpty, ifNot, between = time.Second, 30 * time.Second, 200 * time.Millisecond
		// longest ends the reading of a stream that is being written to.
		longest = 2 * time.Second
	)
	if err := channel.Qos(wholeBatch, 0, false); err != nil {
		return 0, err
	}
	deliveries, err := channel.Consume(stream, tag, false, false, false, false, amqp.Table{offsetName: "last"})
	if err != nil {
		return 0, err
	}
	wait := ifEmpty
	if count > 0 {
		wait = ifNot
	}
	var began time.Time
	for reading := true; reading; wait = between {
		select {
		case d, open := <-deliveries:
			if began.IsZero() {
				began = time.Now()
			}
			if open {
				end = offsetOf(&d) + 1
			}
			reading = open && time.Since(began) < longest
		case <-time.After(wait):
			reading = false
		}
	}
	err = channel.Cancel(tag, false)
	for d := range deliveries {
		end = offsetOf(&d) + 1
	}
	return end, err
}

// consumeStream notes where the stream ends now, and reads it from the source's offset.
func (s *source) consumeStream() (<-chan amqp.Delivery, error) {
	probe, err := s.conn.Channel()
	if err != nil {
		return nil, err
	}
	defer probe.Close()
	state, err := probe.QueueDeclarePassive(s.Queue, false, false, false, false, nil)
	if err == nil {
		s.end, err = StreamEnd(probe, s.Queue, state.Messages)
	}
	if err != nil {
		return nil, err
	}
	s.retained = int64(state.Messages)
	s.unread.Store(s.Stream.Offset)
	return s.channel.Consume(s.Queue, consumerTag, false, false, false, false, amqp.Table{offsetName: s.Stream.Offset})
}

// ready is how many messages the source has yet to deliver, given its answer to queue.declare. Of a stream it counts those up to its end at the start.
func (s *source) ready(state amqp.Queue) int64 {
	if s.Stream == nil {
		return int64(state.Messages)
	}
	return StreamLeft(s.unread.Load(), s.end, s.retained)
}

// StreamLeft is about how many of a stream's messages lie between two offsets. It is 0 only if there are none.
func StreamLeft(from, end, retained int64) int64 {
	if retained == 0 {
		return max(end-from, 0)
	}
	return min(max(end-from, 0), retained)
}
