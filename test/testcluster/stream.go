package testcluster

import (
	"bytes"
	"errors"
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"
)

// historyStream gets all that goes to the fanout exchange.
const historyStream = "history"

// streamReading is what two consumers have read of it. One remembers its own offset, and one has the broker do so.
type streamReading struct {
	// bodies are by offset, as whichever consumer came first saw them.
	bodies [][]byte
	// byOffset and byName are the offsets after the furthest that each has read.
	byOffset, byName int64
}

func (w *Workload) startStream() {
	AcrossLeaders(w.Cluster.TB, w.Cluster.Members, func(setup *Client) error {
		return setup.declareBound(fanout, historyStream, amqp.Table{"x-queue-type": "stream"})
	})
	w.queues[historyStream] = promises{publishers: fanoutPublishers}
	for _, named := range []bool{false, true} {
		w.KeepRunning(func(c *Client, _ int) { w.readStream(c, named, nil) })
	}
}

// readStream is Consume for the stream. A consumer must get one offset after another, whatever becomes of the leader.
func (w *Workload) readStream(c *Client, named bool, last []byte) (finished bool) {
	reached, arguments := &w.stream.byOffset, amqp.Table{}
	if named {
		reached, arguments = &w.stream.byName, amqp.Table{"x-stream-consumer-name": "audit", "x-stream-offset": "first"}
	} else {
		w.Record(func() { arguments["x-stream-offset"] = *reached })
	}
	if c.Qos(4*window, 0, false) != nil {
		return false
	}
	deliveries, err := c.Consume(historyStream, "", false, false, false, false, arguments)
	if err != nil {
		return false
	}
	previous := int64(-1)
	for d := range deliveries {
		if last != nil && bytes.Equal(d.Body, last) {
			return true
		}
		offset, _ := d.Headers["x-stream-offset"].(int64)
		w.Record(func() {
			// A named consumer may begin with what its last connection had not acknowledged.
			mayRepeat := named && previous < 0
			if offset > *reached || previous >= 0 && offset != previous+1 || previous < 0 && !mayRepeat && offset != *reached {
				w.failures = append(w.failures, fmt.Sprintf("stream: offset %d came after %d, with %d reached; named: %t", offset, previous, *reached, named))
			}
			*reached = max(*reached, offset+1)
			w.noteStreamMessage(offset, d.Body)
			if !named {
				w.delivered[historyStream] = append(w.delivered[historyStream], received(d.Body, d.Redelivered, 0))
			}
		})
		previous = offset
		_ = d.Ack(false) // If the connection has ended, so do the deliveries.
	}
	return false
}

// noteStreamMessage checks that an offset always has the same message.
func (w *Workload) noteStreamMessage(offset int64, body []byte) {
	switch known := int64(len(w.stream.bodies)); {
	case offset == known:
		w.stream.bodies = append(w.stream.bodies, body)
	case offset < known && !bytes.Equal(body, w.stream.bodies[offset]):
		w.failures = append(w.failures, fmt.Sprintf("stream: offset %d has had two messages", offset))
	}
}

// drainStream has both consumers read to the end.
func (w *Workload) drainStream() {
	last := []byte("last")
	for _, named := range []bool{false, true} {
		AcrossLeaders(w.Cluster.TB, w.Cluster.Members, func(client *Client) error {
			err := client.Confirmed(historyStream, amqp.Publishing{Body: last})
			if err == nil && !w.readStream(client, named, last) {
				return errors.New("the stream's consumer was cut off")
			}
			return err
		})
	}
	if w.stream.byName != w.stream.byOffset {
		w.failures = append(w.failures, fmt.Sprintf("stream: its consumers ended at %d and %d", w.stream.byName, w.stream.byOffset))
	}
}
