package management

import (
	"fmt"
	"strings"
	"testing"

	"github.com/warren-mq/warren/broker/metrics"
)

func (b *broker) scrape() string {
	return client{tb: b.tb, http: b.process.Metrics}.do("GET " + metrics.Path)
}

// oddName needs escaping in a label.
const oddName = "a\"b\\c订"

func TestMetricsCountAndStayBounded(t *testing.T) {
	t.Parallel()
	b := start(t)
	b.addQueues(2 * metrics.MaxQueues)
	channel := b.channel("/")
	must(channel.QueueDeclare(oddName, true, false, false, false, nil))
	private := must(channel.QueueDeclare("", false, false, true, false, nil)).Name
	b.put(oddName, "1", "2", "3")
	b.put(private, "1")
	b.put("q00999", "1")
	b.put("nowhere", "1")
	_, _, err := channel.Get(oddName, false)
	check(err)

	text := b.scrape()
	contains(t, text,
		`warren_queue_messages_ready{queue="a\"b\\c订",vhost="/"} 2`, `warren_queue_messages_ready{queue="q00999",vhost="/"} 1`,
		"warren_messages_published_total 6\n", "warren_messages_unroutable_total 1\n", "warren_messages_ready 4\n", "warren_messages_unacked 1\n",
		"warren_connections 1\n", "warren_raft_leader 1\n", fmt.Sprintf("warren_queues_unreported %d\n", metrics.MaxQueues+2))
	equal(t, strings.Count(text, "warren_queue_consumers{"), metrics.MaxQueues)
	equal(t, strings.Contains(text, private), false)
}
