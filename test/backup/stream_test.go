package backup_test

import (
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/backup"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/test/testbroker"
)

// copyToStream publishes as a shovel does that reads these offsets of another broker's stream.
func copyToStream(t *testing.T, channel *amqp.Channel, stream string, offsets ...int64) {
	origin := control.Origin{FromStream: true}
	for _, offset := range offsets {
		m := numbered(int(offset), 16)
		m.Headers = amqp.Table{control.MovedHeader: origin.Append(nil), "x-stream-offset": offset}
		confirmed(t, channel, "", stream, m)
	}
}

func TestAMigratedStreamComesBackWithItsGaps(t *testing.T) {
	t.Parallel()
	b, from := testbroker.Start(t), backup.Folder(t.TempDir())
	to, channel := asGuest(b.Endpoints), b.Channel(t)
	_, err := channel.QueueDeclare("events", true, false, false, false, amqp.Table{"x-queue-type": "stream"})
	must(t, err)
	must(t, channel.Confirm(false))
	copyToStream(t, channel, "events", 5, 6, 9, 20)
	take(t, to, from, backup.Options{})
	_, err = restorePart(t, from, to, control.Selection{VHost: "/", Queue: "events", As: "copy"})
	must(t, err)
	b.Restart(t)

	// The migration goes on, and repeats nothing.
	channel = b.Channel(t)
	must(t, channel.Confirm(false))
	copyToStream(t, channel, "copy", 9, 20, 21)
	held := count(t, channel, "copy")
	must(t, channel.Qos(10, 0, false))
	deliveries, err := channel.Consume("copy", "", false, false, false, false, amqp.Table{"x-stream-offset": "first"})
	must(t, err)
	var offsets []any
	for range held {
		offsets = append(offsets, (<-deliveries).Headers["x-stream-offset"])
	}
	if want := []any{int64(5), int64(6), int64(9), int64(20), int64(21)}; !slices.Equal(offsets, want) {
		t.Errorf("the offsets are %v, want %v", offsets, want)
	}
}
