package management

import (
	"fmt"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
)

func TestOneVirtualHostCannotPushOutAnothersMetrics(t *testing.T) {
	t.Parallel()
	b := start(t, "--queue-metrics=10")
	b.do("PUT vhosts/shop", "PUT queues/shop/orders", "PUT queues/shop/orders-failed", "PUT vhosts/unused")
	b.addQueues(12)
	for i := range 12 {
		b.put(fmt.Sprintf("q%05d", i), "1")
	}
	b.put("q00011", "2")

	text := b.scrape()
	contains(t, text, `warren_queue_consumers{queue="orders",vhost="shop"}`, `warren_queue_consumers{queue="orders-failed",vhost="shop"}`,
		`warren_queue_consumers{queue="q00011",vhost="/"}`, "warren_queues_unreported 4\n")
	equal(t, strings.Count(text, "warren_queue_consumers{"), 10)
}

func TestAnOwnerCannotPushOutItsSubscribersMetrics(t *testing.T) {
	t.Parallel()
	b := start(t, "--queue-metrics=4")
	must(b.channel("/").QueueDeclare("zz-audit", true, false, false, false, amqp.Table{
		control.ManagedBy: "Queue/billing/audit", control.Subscriber: "billing", "x-max-length-bytes": 9, "x-overflow": "drop-head",
	}))
	b.addQueues(6)

	text := b.scrape()
	contains(t, text, `warren_queue_consumers{queue="zz-audit",vhost="/"}`)
	equal(t, strings.Count(text, "warren_queue_consumers{"), 4)
}
