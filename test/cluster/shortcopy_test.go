package cluster

import (
	"context"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	server "github.com/warren-mq/warren/broker/amqp"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/replica"
	"github.com/warren-mq/warren/broker/session"
	"github.com/warren-mq/warren/broker/store/disk"
	"github.com/warren-mq/warren/broker/transient"
	"github.com/warren-mq/warren/test/lonehost"
	"github.com/warren-mq/warren/test/testcluster"
)

// countdown is a context whose time is up once it has been asked that often.
type countdown struct {
	context.Context
	left int
}

func (c *countdown) Err() error {
	c.left--
	if c.left < 0 {
		return context.DeadlineExceeded
	}
	return nil
}

// withLoneBroker opens a folder, and closes it cleanly after the function, which may run the steps of a handover itself.
func withLoneBroker(t *testing.T, path string, use func(*core.Broker, *testcluster.Client)) {
	dir, err := disk.Make(path)
	must(t, err)
	log, err := replica.Open(t.Context(), replica.Config{Dir: dir, Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	leadership := <-log.Leaderships()
	scratch, err := log.OpenScratch(filepath.Join(path, "scratch"))
	must(t, err)
	broker, err := core.Open(core.Config{Log: leadership, Scratch: scratch})
	must(t, err)
	member := session.NewMember(broker.MemoryLimit())
	sockets, stop := server.NewServer(member, server.Config{}), lonehost.Link(member, broker, nil)
	defer func() {
		sockets.Shutdown("shutdown")
		stop()
		leadership.Release()
		must(t, log.CloseScratch())
		must(t, log.Close())
	}()
	near, far := net.Pipe()
	go sockets.Serve(far, server.Peer{Loopback: true})
	conn, err := amqp.Open(near, amqp.Config{Vhost: "/", SASL: []amqp.Authentication{&amqp.PlainAuth{Username: "guest", Password: "guest"}}})
	must(t, err)
	client := &testcluster.Client{Conn: conn}
	client.Channel = openChannel(t, client)
	use(broker, client)
	must(t, conn.Close())
}

func TestACopyThatIsCutShortLosesOnlyWhatItDidNotReach(t *testing.T) {
	t.Parallel()
	const count, persistentEvery = 4 * transient.StepSize >> 10, 10
	path := t.TempDir()
	publish := func(c *testcluster.Client, edit func(int, *amqp.Publishing)) {
		c.Declare(t, "once", transientQueues["once"])
		publishNumbered(t, c, "once", 0, count, edit)
	}
	withLoneBroker(t, path, func(b *core.Broker, c *testcluster.Client) {
		publish(c, func(n int, m *amqp.Publishing) {
			if n%persistentEvery == 0 {
				m.DeliveryMode = amqp.Persistent
			}
		})
		b.CopyAhead(&countdown{t.Context(), 4})
	})
	withLoneBroker(t, path, func(_ *core.Broker, c *testcluster.Client) {
		takeAll := func() (ids []int) {
			ready, deliveries := c.Declare(t, "once", transientQueues["once"]).Messages, consume(t, c, "once", true)
			for range ready {
				d := next(t, deliveries)
				id, _ := strconv.Atoi(d.MessageId)
				ids = append(ids, id)
				if len(ids) == ready {
					must(t, c.Cancel(d.ConsumerTag, false))
				}
			}
			return ids
		}
		kept := takeAll()
		if len(kept) <= count/4 || len(kept) >= count || !slices.IsSorted(kept) || len(slices.Compact(slices.Clone(kept))) != len(kept) {
			t.Fatalf("%d of %d messages were kept, in order: %t", len(kept), count, slices.IsSorted(kept))
		}
		// What was left behind can be sent again, since its ids were left too.
		publish(c, nil)
		again := takeAll()
		for n := range count {
			_, wasKept := slices.BinarySearch(kept, n)
			_, cameAgain := slices.BinarySearch(again, n)
			if !wasKept && (n%persistentEvery == 0 || !cameAgain) {
				t.Fatalf("message %d is lost", n)
			}
		}
	})
}
