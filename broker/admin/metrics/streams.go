package metrics

import (
	"cmp"

	"github.com/warren-mq/warren/broker/internal/top"
)

// maxPositions is how many named positions have series, since a scrape holds them all in memory.
const maxPositions = 2000

// lagOf is one named position in a stream.
type lagOf struct {
	vhost, queue, name string
	lag                int64
	consumers          int
}

// streams adds the offsets of those of the queues that are streams, and their positions with the most lag.
func (s scrape) streams(queues []*reported) {
	first := s.gauge("stream_first_offset", "The offset of the oldest message that the stream retains.", "vhost", "queue")
	next := s.gauge("stream_next_offset", "The offset that the stream's next message will get.", "vhost", "queue")
	bytes := s.gauge("stream_bytes", "The size of the messages that the stream retains.", "vhost", "queue")
	chosen := top.New(maxPositions, func(a, b *lagOf) int { return cmp.Compare(b.lag, a.lag) })
	for _, q := range queues {
		if q.stream == nil {
			continue
		}
		first(q.stream.FirstOffset, q.vhost, q.name)
		next(q.stream.NextOffset, q.vhost, q.name)
		bytes(q.counts.ReadyBytes, q.vhost, q.name)
		for _, p := range q.stream.Positions {
			chosen.Offer(&lagOf{q.vhost, q.name, p.Name, p.Lag, p.Consumers})
		}
	}
	labels := []string{"vhost", "queue", "consumer"}
	lag := s.gauge("stream_consumer_lag", "Retained messages from the position of a consumer's name on.", labels...)
	running := s.gauge("stream_consumers", "The running consumers that have this name.", labels...)
	for _, p := range chosen.Sorted() {
		lag(p.lag, p.vhost, p.queue, p.name)
		running(int64(p.consumers), p.vhost, p.queue, p.name)
	}
}
