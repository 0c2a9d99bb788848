package upgrade

import (
	"strconv"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/test/testbroker"
)

// At level 1 a deleted queue's ids go a few at a time, so a kill leaves some behind.
// A queue that got the same number would take its first messages for duplicates.
func TestAQueueInheritsNoIDsFromOneThatWasDeleted(t *testing.T) {
	t.Parallel()
	first, this := programs(t)
	for name, next := range map[string]string{"after a restart": this, "after a rollback": first} {
		t.Run(name, func(t *testing.T) {
			const count = 50_000
			p := testbroker.NewProcess(t)
			run := func(program string) *amqp.Channel {
				p.Args[0], p.Env = program, []string{"WARREN_MAX_FEATURE_LEVEL=1"}
				p.Restart(t)
				return p.Channel(t)
			}
			declare := func(channel *amqp.Channel) int {
				q, err := channel.QueueDeclare("once", true, false, false, false, amqp.Table{"x-deduplication-window": hour})
				must(t, err)
				return q.Messages
			}
			publish := func(channel *amqp.Channel) {
				for id := range count {
					must(t, channel.Publish("", "once", false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, MessageId: strconv.Itoa(id)}))
				}
			}
			channel := run(this)
			// The next number after this one's is then the deleted queue's.
			_, err := channel.QueueDeclare("kept", true, false, false, false, nil)
			must(t, err)
			declare(channel)
			publish(channel)
			_, err = channel.QueueDelete("once", false, false, false)
			must(t, err)

			declare(run(next))
			channel = run(next)
			publish(channel)
			if held := declare(channel); held != count {
				t.Errorf("the new queue took %d of %d messages", held, count)
			}
		})
	}
}
