package durability

import (
	"bytes"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/node"
	"github.com/warren-mq/warren/broker/store/crashfs"
	"github.com/warren-mq/warren/test/poll"
)

func publishAll(t *testing.T, ch *amqp.Channel, queue string, first, last int) {
	t.Helper()
	var confirmations []*amqp.DeferredConfirmation
	for id := first; id <= last; id++ {
		confirmation, err := ch.PublishWithDeferredConfirm("", queue, false, false, message(id))
		check(t, err)
		confirmations = append(confirmations, confirmation)
	}
	for _, confirmation := range confirmations {
		if !confirmation.Wait() {
			t.Fatal("a publish was not confirmed")
		}
	}
}

// expect returns the next delivery, which must be message id.
func expect(t *testing.T, deliveries <-chan amqp.Delivery, id int) amqp.Delivery {
	t.Helper()
	timeout := time.NewTimer(patience)
	defer timeout.Stop()
	select {
	case d := <-deliveries:
		if d.MessageId != strconv.Itoa(id) || !bytes.Equal(d.Body, body(id)) {
			t.Fatalf("got message %q, want %d", d.MessageId, id)
		}
		return d
	case <-timeout.C:
		t.Fatalf("message %d never came", id)
		return amqp.Delivery{}
	}
}

func subscribe(t *testing.T, ch *amqp.Channel, queue string) <-chan amqp.Delivery {
	t.Helper()
	check(t, ch.Qos(200, 0, false))
	deliveries, err := ch.Consume(queue, "", false, false, false, false, nil)
	check(t, err)
	return deliveries
}

// A flood publishes messages 1 to total to a queue, as fast as it is let.
type flood struct {
	blocked   atomic.Bool
	confirmed atomic.Int64
}

func startFlood(t *testing.T, url, queue string, total int) *flood {
	conn, ch := connect(t, url)
	declare(t, ch, queue, nil)
	f := new(flood)
	notices, confirms := conn.NotifyBlocked(make(chan amqp.Blocking, 1)), ch.NotifyPublish(make(chan amqp.Confirmation, 1000))
	go func() {
		for notice := range notices {
			f.blocked.Store(notice.Active)
		}
	}()
	go func() {
		for confirm := range confirms {
			if confirm.Ack {
				f.confirmed.Add(1)
			}
		}
	}()
	go func() {
		for id := 1; id <= total && ch.Publish("", queue, false, false, message(id)) == nil; {
			id++
		}
	}()
	return f
}

// fillAndDrain publishes more than the volume holds. Once the publisher is
// blocked it calls whileFull, and then a consumer takes everything.
func fillAndDrain(t *testing.T, url string, volume int, whileFull func()) {
	total := volume / 500 // messages average 750 bytes
	f := startFlood(t, url, "flood", total)
	poll.Until(t, "the publisher is blocked", f.blocked.Load)
	t.Logf("blocked at %d of %d messages", f.confirmed.Load(), total)
	whileFull()
	_, ch := connect(t, url)
	deliveries := subscribe(t, ch, "flood")
	for id := 1; id <= total; id++ {
		check(t, expect(t, deliveries, id).Ack(false))
	}
	poll.Until(t, "all is confirmed and the block is lifted", func() bool { return f.confirmed.Load() == int64(total) && !f.blocked.Load() })
}

func TestSmallVolumeBlocksDrainsAndResumes(t *testing.T) {
	t.Parallel()
	const volume = 32 << 20
	fs := crashfs.New()
	fs.SetCapacity(volume)
	s := mustServe(t, node.Config{DataDir: t.TempDir(), Dir: fs})
	fillAndDrain(t, s.url, volume, func() {
		fs.SetCapacity(fs.Used()) // something else takes what is left
		_, ch := connect(t, s.url)
		if _, err := ch.QueueDeclare("refused", true, false, false, false, nil); err == nil || !strings.Contains(err.Error(), "low on disk") {
			t.Errorf("a declare during the alarm gave %v", err)
		}
	})
	for _, url := range []string{s.url, mustServe(t, node.Config{DataDir: t.TempDir(), Dir: fs.Copy()}).url} {
		_, ch := connect(t, url)
		if _, err := ch.QueueDeclarePassive("refused", true, false, false, false, nil); err == nil || !strings.Contains(err.Error(), "NOT_FOUND") {
			t.Errorf("looking for the queue that was refused gave %v", err)
		}
	}
	poll.Until(t, "the room is given back", func() bool { return fs.Used() < volume/8 })
}

func TestMessageRequeuedForEverPinsNothing(t *testing.T) {
	t.Parallel()
	const segment = 64 << 10
	fs := crashfs.New()
	config := node.Config{DataDir: t.TempDir(), Dir: fs, SegmentSize: segment}
	s := mustServe(t, config)
	_, poisoned := connect(t, s.url)
	_, ch := connect(t, s.url)
	declare(t, ch, "poison", nil)
	declare(t, ch, "traffic", nil)
	publishAll(t, ch, "poison", 1, 1)
	poison, traffic := subscribe(t, poisoned, "poison"), subscribe(t, ch, "traffic")
	for first := 1; first < 10_000; first += 100 { // over a hundred segments' worth
		check(t, expect(t, poison, 1).Nack(false, true))
		publishAll(t, ch, "traffic", first, first+99)
		for id := first; id < first+100; id++ {
			check(t, expect(t, traffic, id).Ack(false))
		}
	}
	poll.Until(t, "the room is given back", func() bool { return fs.Used() < 8*segment })

	config.Dir, config.DataDir = fs.Copy(), t.TempDir() // and a copy of a running broker's volume is a backup
	_, ch = connect(t, mustServe(t, config).url)
	if !expect(t, subscribe(t, ch, "poison"), 1).Redelivered {
		t.Error("the message is not marked as redelivered")
	}
}
