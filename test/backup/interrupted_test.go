package backup_test

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/backup"
	"github.com/warren-mq/warren/backup/partial"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/store/disk"
	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/testbroker"
)

const (
	// firstPart is the number of messages in two batches of a restore, and threeBatches a number that takes one more.
	firstPart    = 2 * control.RestoreBatchRecords
	threeBatches = firstPart + 10
)

// backUpOrders fills the queue orders with threeBatches messages, and takes a backup.
func backUpOrders(t *testing.T, b backup.Broker, channel *amqp.Channel) backup.Folder {
	folder := backup.Folder(t.TempDir())
	publish(t, channel, "orders", 0, threeBatches, 16)
	take(t, b, folder, backup.Options{})
	return folder
}

func ordersAs(name string) control.Selection {
	return control.Selection{VHost: "/", Queue: "orders", As: name}
}

func killed(kill func()) { kill() }

// restoreWith calls meanwhile once the broker has taken two batches. That may stop the restore as a kill would, with the answer unread.
func restoreWith(t *testing.T, from backup.Folder, to backup.Broker, part control.Selection, meanwhile func(kill func())) error {
	ctx, kill := context.WithCancel(t.Context())
	defer kill()
	to.Client = &http.Client{Transport: &answerLosing{lose: func() { meanwhile(kill) }}}
	restore := partial.Restore{From: from, Selection: part, To: func(context.Context) (backup.Broker, error) { return to, nil }}
	_, err := restore.Run(ctx)
	return err
}

func TestARestoreThatIsInterrupted(t *testing.T) {
	t.Parallel()
	b := testbroker.Start(t)
	to, channel := asGuest(b.Endpoints), b.Channel(t)
	from := backUpOrders(t, to, channel)

	t.Run("goes on when it is run again", func(t *testing.T) {
		expectError(t, restoreWith(t, from, to, ordersAs("resumed"), killed), "run the same command again")
		result, err := restorePart(t, from, to, ordersAs("resumed"))
		must(t, err)
		if result.Messages != threeBatches-firstPart {
			t.Errorf("the second run sent %d messages", result.Messages)
		}
		_, err = restorePart(t, from, to, ordersAs("resumed"))
		expectError(t, err, "nothing was restored", "holds 8202 message", "already been restored")
		expectExactly(t, channel, "resumed", 0, threeBatches)
	})
	t.Run("starts again after a purge", func(t *testing.T) {
		expectError(t, restoreWith(t, from, to, ordersAs("purged"), killed), "not restored whole")
		_, err := channel.QueuePurge("purged", false)
		must(t, err)
		_, err = restorePart(t, from, to, ordersAs("purged"))
		must(t, err)
		expectExactly(t, channel, "purged", 0, threeBatches)
	})
	t.Run("puts nothing behind a publisher's message", func(t *testing.T) {
		err := restoreWith(t, from, to, ordersAs("met"), func(func()) { publish(t, channel, "met", firstPart, firstPart+1, 16) })
		expectError(t, err, "only 8192 of its 8202", "took another message")
		_, err = restorePart(t, from, to, ordersAs("met"))
		expectError(t, err, "nothing was restored")
		expectExactly(t, channel, "met", 0, firstPart+1)
		// Its consumers have now emptied it.
		_, err = restorePart(t, from, to, ordersAs("met"))
		must(t, err)
		expectExactly(t, channel, "met", firstPart, threeBatches)
	})
	t.Run("stops at a purge", func(t *testing.T) {
		err := restoreWith(t, from, to, ordersAs("emptied"), func(func()) {
			_, err := channel.QueuePurge("emptied", false)
			must(t, err)
		})
		expectError(t, err, "has been purged")
		expectExactly(t, channel, "emptied", 0, 0)
	})
	t.Run("repeats nothing beside another", func(t *testing.T) {
		var other error
		err := restoreWith(t, from, to, ordersAs("twice"), func(func()) { _, other = restorePart(t, from, to, ordersAs("twice")) })
		must(t, errors.Join(err, other))
		expectExactly(t, channel, "twice", 0, threeBatches)
	})
}

func TestARestoreGoesOnAfterTheBrokerWasKilled(t *testing.T) {
	t.Parallel()
	p := testbroker.StartProcess(t)
	to, channel := asGuest(p.Endpoints), p.Channel(t)
	from := backUpOrders(t, to, channel)
	for _, name := range []string{"kept", "consumed", "met", "purged"} {
		expectError(t, restoreWith(t, from, to, ordersAs(name), killed), "not restored whole")
	}
	expectExactly(t, channel, "consumed", 0, firstPart)
	_, err := channel.QueuePurge("purged", false)
	must(t, err)
	publish(t, channel, "met", firstPart, firstPart+1, 16)
	p.Kill()
	p.Restart(t)

	channel = p.Channel(t)
	for name, first := range map[string]int{"kept": 0, "consumed": firstPart, "purged": 0} {
		_, err := restorePart(t, from, to, ordersAs(name))
		must(t, err)
		expectExactly(t, channel, name, first, threeBatches)
	}
	_, err = restorePart(t, from, to, ordersAs("met"))
	expectError(t, err, "nothing was restored", "took another message after 8192 of the 8202")
	expectExactly(t, channel, "met", 0, firstPart+1)
}

func TestAStoppedRestoreStillBringsTheIDs(t *testing.T) {
	t.Parallel()
	b := testbroker.Start(t)
	channel, queues := b.Channel(t), []string{"a", "b", "c"}
	m := amqp.Publishing{DeliveryMode: amqp.Persistent, MessageId: "once"}
	must(t, channel.Confirm(false))
	for _, queue := range queues {
		_, err := channel.QueueDeclare(queue, true, false, false, false, amqp.Table{"x-deduplication-window": longDelay})
		must(t, err)
		confirmed(t, channel, "", queue, m)
		_, err = channel.QueuePurge(queue, false)
		must(t, err)
	}
	other, from := partlyRestored(t, b)
	other.Restart(t)
	_, err := restorePart(t, from, asGuest(other.Endpoints), control.Selection{VHost: "/"})
	must(t, err)
	channel = other.Channel(t)
	must(t, channel.Confirm(false))
	for _, queue := range queues {
		confirmed(t, channel, "", queue, m)
		expectExactly(t, channel, queue, 0, 0)
	}
}

// partlyRestored backs a broker up, and returns another whose restore of the virtual host / has stopped after two batches.
func partlyRestored(t *testing.T, b *testbroker.Broker) (*testbroker.Broker, backup.Folder) {
	other, from := testbroker.Start(t), backup.Folder(t.TempDir())
	take(t, asGuest(b.Endpoints), from, backup.Options{})
	cut := asGuest(other.Endpoints)
	cut.Client = &http.Client{Transport: new(twoBatches)}
	_, err := restorePart(t, from, cut, control.Selection{VHost: "/"})
	expectError(t, err, "not restored whole")
	return other, from
}

// twoBatches lets no more than that reach the broker.
type twoBatches struct{ batches atomic.Int32 }

func (b *twoBatches) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Path == control.RestoreBatchPath && b.batches.Add(1) > 2 {
		return nil, backup.ErrRefused
	}
	return http.DefaultTransport.RoundTrip(r)
}

func TestAStoppedRestoreOfAVirtualHostKeepsWhatItFinished(t *testing.T) {
	t.Parallel()
	b := testbroker.Start(t)
	queues := []string{"a", "b", "c", "d", "e", "f", "g", "h"}
	for _, queue := range queues {
		publish(t, b.Channel(t), queue, 0, 3, 16)
	}
	other, from := partlyRestored(t, b)
	result, err := restorePart(t, from, asGuest(other.Endpoints), control.Selection{VHost: "/"})
	must(t, err)
	if result.Messages != 3*6 {
		t.Errorf("the second run sent %d messages", result.Messages)
	}
	for _, queue := range queues {
		expectExactly(t, other.Channel(t), queue, 0, 3)
	}
}

func TestDeadLettersWaitForARestore(t *testing.T) {
	t.Parallel()
	b, from := testbroker.Start(t), backup.Folder(t.TempDir())
	to, channel := asGuest(b.Endpoints), b.Channel(t)
	publish(t, channel, "dead", 0, threeBatches, 16)
	_, err := channel.QueueDeclare("work", true, false, false, false, amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "copy"})
	must(t, err)
	confirmed(t, channel, "", "work", numbered(threeBatches, 16))
	m, _, err := channel.Get("work", false)
	must(t, err)
	take(t, to, from, backup.Options{})
	must(t, restoreWith(t, from, to, control.Selection{VHost: "/", Queue: "dead", As: "copy"}, func(func()) {
		must(t, m.Reject(false))
		count(t, channel, "work") // The broker has now read the rejection.
	}))
	poll.Until(t, "the dead letter has arrived", func() bool { return count(t, channel, "copy") > threeBatches })
	expectExactly(t, channel, "copy", 0, threeBatches+1)
}

func TestARestoreRemovesTheCopiesOfOneThatWasKilled(t *testing.T) {
	b, temp := testbroker.Start(t), t.TempDir()
	t.Setenv("TMPDIR", temp)
	for _, name := range []string{"warren-restore-killed", "warren-restore-running", "unrelated"} {
		must(t, os.MkdirAll(filepath.Join(temp, name, "0000000001"), 0o700))
	}
	lock, err := disk.OS(filepath.Join(temp, "warren-restore-running")).Lock()
	must(t, err)
	defer lock.Close()
	_, err = restorePart(t, backup.Folder(temp+"/unrelated"), asGuest(b.Endpoints), control.Selection{VHost: "/"})
	expectError(t, err, "holds no backup")
	for name, gone := range map[string]bool{"warren-restore-killed": true, "warren-restore-running": false, "unrelated": false} {
		if _, err := os.Stat(filepath.Join(temp, name)); errors.Is(err, fs.ErrNotExist) != gone {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestLimitsThatWereLoweredKeepNothingFromComingBack(t *testing.T) {
	t.Parallel()
	b, from := testbroker.Start(t), backup.Folder(t.TempDir())
	to, channel := asGuest(b.Endpoints), b.Channel(t)
	publish(t, channel, "capped", 0, 5, 16)
	publish(t, channel, "other", 0, 1, 16)
	api[any](t, to, http.MethodPut, "vhost-limits/%2F/max-queues", `{"value":1}`)
	take(t, to, from, backup.Options{})

	_, err := restorePart(t, from, to, control.Selection{VHost: "/", As: "copy"})
	must(t, err)
	api[any](t, to, http.MethodPut, "permissions/copy/guest", `{"configure":".*","read":".*","write":".*"}`)
	_, err = to.Do(t.Context(), http.MethodPut, to.Members[0]+"/api/queues/copy/third", strings.NewReader(`{"durable":true}`))
	expectError(t, err, "queue limit")

	_, err = channel.QueuePurge("capped", false)
	must(t, err)
	api[any](t, to, http.MethodPut, "policies/%2F/cap", `{"pattern":"capped","definition":{"max-length":3}}`)
	capped := control.Selection{VHost: "/", Queue: "capped"}
	_, err = restorePart(t, from, to, capped)
	expectError(t, err, "is full")
	expectExactly(t, channel, "capped", 0, 3)
	result, err := restorePart(t, from, to, capped)
	must(t, err)
	if result.Earlier != 3 || result.Messages != 2 {
		t.Errorf("the second run is %+v", result)
	}
	expectExactly(t, channel, "capped", 3, 5)
}
