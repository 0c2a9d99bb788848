//go:build rabbitmq

package migrate

import (
	"fmt"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/test/poll"
)

// readStream returns the messages of a stream by their offsets, from its oldest to the one at last.
func readStream(t *testing.T, uri, name string, last int64) map[int64]string {
	t.Helper()
	messages := map[int64]string{}
	check(t, withChannel(uri, func(channel *amqp.Channel) error {
		check(t, channel.Qos(1<<16-1, 0, false))
		deliveries, err := channel.Consume(name, "", false, false, false, false, amqp.Table{"x-stream-offset": "first"})
		for offset := int64(-1); err == nil && offset < last; {
			select {
			case d := <-deliveries:
				offset = d.Headers["x-stream-offset"].(int64)
				messages[offset] = fmt.Sprint(d.Exchange, d.RoutingKey, d.Headers, string(d.Body))
			case <-time.After(poll.Patience):
				err = fmt.Errorf("nothing came after offset %d", offset)
			}
		}
		return err
	}))
	return messages
}

func aStreamKeepsItsOffsets(t *testing.T, rabbit *source) {
	p := newPair(t, rabbit, "history", map[string]amqp.Table{
		"events": {"x-queue-type": "stream", "x-max-length-bytes": 200_000, "x-stream-max-segment-size-bytes": 20_000},
	})
	events := p.publisher("events", false)
	const first, more = 20_000, 50
	events.backlog(t, first)
	poll.Until(t, "retention has removed the start", func() bool {
		_, has := readStream(t, p.from, "events", 0)[0]
		return !has
	})
	p.migrate("", "--yes").want(0, "none is left")
	events.backlog(t, more)
	p.warren.Restart(t)
	p.migrate("", "--yes").want(0, fmt.Sprintf("Moved %d messages, and none is left", more))

	theirs, ours := readStream(t, p.from, "events", first+more-1), readStream(t, p.to, "events", first+more-1)
	shared := 0
	for offset, message := range ours {
		original, retained := theirs[offset]
		if retained && original != message {
			t.Fatalf("at offset %d Warren has %s, and RabbitMQ %s", offset, message, original)
		} else if retained {
			shared++
		}
	}
	if shared <= more {
		t.Errorf("only %d messages are in both", shared)
	}
}
