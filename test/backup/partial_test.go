package backup_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/backup"
	"github.com/warren-mq/warren/backup/partial"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/testbroker"
	"github.com/warren-mq/warren/test/testcluster"
)

func restorePart(tb testing.TB, from backup.Location, to backup.Broker, part control.Selection) (*partial.Result, error) {
	restore := partial.Restore{From: from, Selection: part, To: func(context.Context) (backup.Broker, error) { return to, nil }}
	return restore.Run(tb.Context())
}

// api makes a request, and decodes the answer if it has one.
func api[T any](tb testing.TB, b backup.Broker, method, path, body string) (result T) {
	tb.Helper()
	answer, err := b.Do(tb.Context(), method, b.Members[0]+"/api/"+path, strings.NewReader(body))
	must(tb, err)
	defer answer.Close()
	if err := json.NewDecoder(answer).Decode(&result); !errors.Is(err, io.EOF) {
		must(tb, err)
	}
	return result
}

func TestAPurgedQueueComesBackAsItWas(t *testing.T) {
	t.Parallel()
	b, from := testbroker.Start(t, smallSegments), backup.Folder(t.TempDir())
	to, channel := asGuest(b.Endpoints), b.Channel(t)
	publish(t, channel, "other", 0, 10, 100)
	_, err := channel.QueueDeclare("orders", true, false, false, false, amqp.Table{"x-max-priority": 3})
	must(t, errors.Join(err, channel.QueueBind("orders", "order.#", "amq.topic", false, nil)))
	const total = control.RestoreBatchRecords + 100
	for n := range total {
		must(t, channel.Publish("amq.topic", "order.new", false, false, richMessage(n)))
	}
	publish(t, channel, "other", 10, 11, 100) // Its confirm comes after theirs.
	take(t, to, from, backup.Options{})
	orders := control.Selection{VHost: "/", Queue: "orders"}

	_, err = restorePart(t, from, to, orders)
	expectError(t, err, "nothing was restored", "queue 'orders' in vhost '/' holds 4196 message")
	want := drain(t, channel, "orders")
	for _, as := range []string{"", "orders copy/再"} {
		orders.As = as
		result, err := restorePart(t, from, to, orders)
		must(t, err)
		if result.Messages != total || result.Created.Bindings != 0 {
			t.Errorf("the result is %+v", result)
		}
	}
	b.Restart(t)
	channel = b.Channel(t)
	for _, queue := range []string{"orders", orders.As} {
		got := drain(t, channel, queue)
		if len(got) != total {
			t.Fatalf("%s has %d messages", queue, len(got))
		}
		for i := range got {
			got[i].Acknowledger, got[i].DeliveryTag, got[i].Redelivered = want[i].Acknowledger, want[i].DeliveryTag, false
			if !reflect.DeepEqual(got[i], want[i]) {
				t.Fatalf("the message at %d of %s is\n%+v, want\n%+v", i, queue, got[i], want[i])
			}
		}
	}
	expectExactly(t, channel, "other", 0, 11)

	_, err = restorePart(t, from, asGuest(b.Endpoints), control.Selection{VHost: "/", Queue: "absent"})
	expectError(t, err, `no durable queue "absent"`)
	_, err = restorePart(t, from, asGuest(b.Endpoints), control.Selection{VHost: "absent"})
	expectError(t, err, `no virtual host "absent"`)
}

func TestAVirtualHostComesBack(t *testing.T) {
	t.Parallel()
	b, from := testbroker.Start(t), backup.Folder(t.TempDir())
	to := asGuest(b.Endpoints)
	fillShop(t, b.Endpoints)
	take(t, to, from, backup.Options{})

	// One queue that holds messages stops all.
	api[any](t, to, http.MethodDelete, "queues/shop/orders", "")
	_, err := restorePart(t, from, to, control.Selection{VHost: "shop"})
	expectError(t, err, "nothing was restored", "holds")
	if _, err := to.Do(t.Context(), http.MethodGet, to.Members[0]+"/api/queues/shop/orders", nil); err == nil {
		t.Error("a restore that was refused has made a queue")
	}

	copied, err := restorePart(t, from, to, control.Selection{VHost: "shop", As: "copy"})
	must(t, err)
	if rights := api[[]any](t, to, http.MethodGet, "vhosts/copy/permissions", ""); copied.VHost != "copy" || copied.Created.Queues == 0 || len(rights) > 0 {
		t.Errorf("the copy is %+v, with the rights %v", copied, rights)
	}

	api[any](t, to, http.MethodDelete, "vhosts/shop", "")
	_, err = restorePart(t, from, to, control.Selection{VHost: "shop"})
	must(t, err)
	checkShop(t, b.Endpoints)
}

func TestAWholeBrokerComesBack(t *testing.T) {
	t.Parallel()
	b, from := testbroker.Start(t), backup.Folder(t.TempDir())
	fillShop(t, b.Endpoints)
	take(t, asGuest(b.Endpoints), from, backup.Options{})
	checkShop(t, startRestored(t, from, backup.Latest).Endpoints)
}

func TestAPartOfADamagedBackupChangesNothing(t *testing.T) {
	t.Parallel()
	b, from := testbroker.Start(t, smallSegments), backup.Folder(t.TempDir())
	for n := 0; n < 200; n += 50 {
		publish(t, b.Channel(t), "orders", n, n+50, 1024)
	}
	result := take(t, asGuest(b.Endpoints), from, backup.Options{})
	objects, _ := files(t, string(from))
	last := objects[len(objects)-3] // The image and the manifest sort after the segments.
	must(t, edit(func(data []byte) []byte { return append(data[:len(data)-1], ^data[len(data)-1]) })(last))

	empty := testbroker.Start(t)
	_, err := restorePart(t, from, asGuest(empty.Endpoints), control.Selection{VHost: "/"})
	expectError(t, err, result.Name, "fails its checksum")
	if queues := api[[]any](t, asGuest(empty.Endpoints), http.MethodGet, "queues", ""); len(queues) > 0 {
		t.Errorf("the broker has %v", queues)
	}
}

// answerLosing calls lose after the broker has taken the second batch, and loses the answer.
type answerLosing struct {
	batches atomic.Int32
	lose    func()
}

func (a *answerLosing) RoundTrip(r *http.Request) (*http.Response, error) {
	answer, err := http.DefaultTransport.RoundTrip(r)
	if err != nil || r.URL.Path != control.RestoreBatchPath || a.batches.Add(1) != 2 {
		return answer, err
	}
	a.lose()
	return nil, errors.Join(os.ErrDeadlineExceeded, answer.Body.Close())
}

func TestARestoreGoesOnThroughTheDeathOfTheLeader(t *testing.T) {
	t.Parallel()
	const total = 2*control.RestoreBatchRecords + 10
	b, from := testbroker.Start(t), backup.Folder(t.TempDir())
	publish(t, b.Channel(t), "orders", 0, total, 16)
	take(t, asGuest(b.Endpoints), from, backup.Options{})

	c := testcluster.Start(t, testcluster.Options{Size: 3, Direct: true})
	leader, follower, to := c.Leader(), c.Follower(), asAdministrator(c)
	to.Members, to.Client = []string{"http://" + follower.HTTP}, &http.Client{Transport: &answerLosing{lose: leader.Kill}}
	_, err := restorePart(t, from, to, control.Selection{VHost: "/"})
	must(t, err)
	expectExactly(t, testcluster.Connect(t, follower).Channel, "orders", 0, total)
}

func TestARestoreRefusesBadRequests(t *testing.T) {
	t.Parallel()
	b := testbroker.Start(t)
	to := asGuest(b.Endpoints)
	publish(t, b.Channel(t), "orders", 0, 1, 10)
	api[any](t, to, http.MethodPut, "users/watcher", `{"password":"pw","tags":"monitoring,policymaker"}`)
	watcher := backup.Broker{Username: "watcher", Password: "pw"}
	batch := control.RestoreBatchPath + "?vhost=/&target=" + url.QueryEscape(`{"name":"orders","id":999}`)
	for _, c := range []struct {
		as               backup.Broker
		path, body, want string
	}{
		{watcher, control.RestorePath, `{"vhost":"new"}`, "must be an administrator"},
		{watcher, batch, "", "must be an administrator"},
		{to, control.RestorePath, `{"vhost":"/","metadata":{"lease/1":""}}`, "unknown kind"},
		{to, control.RestorePath, `{"vhost":"/","metadata":{"queue/1":"e30h"}}`, "cannot be read"},
		{to, control.RestoreBatchPath, "", "needs a target"},
		{to, batch, "", "has been deleted"},
		{to, batch, "\x03\x00\x00\x09cut", "malformed"},
		{to, batch, "\x03\x00\x00\x03bad", "cannot be restored"},
		{to, batch, "\x01\x06user/x\x02{}", "cannot have this record"},
	} {
		_, err := c.as.Do(t.Context(), http.MethodPost, to.Members[0]+c.path, strings.NewReader(c.body))
		expectError(t, err, c.want)
	}
}

func TestARestoredRetryStillHoldsItsGroup(t *testing.T) {
	t.Parallel()
	b, from := testbroker.Start(t), backup.Folder(t.TempDir())
	channel := b.Channel(t)
	must(t, channel.Confirm(false))
	for queue, delay := range map[string]int64{"waiting": longDelay, "due": 1} {
		_, err := channel.QueueDeclare(queue, true, false, false, false, amqp.Table{
			"x-queue-type": "quorum", "x-group-by": "header:customer",
			"x-delayed-retry-type": "all", "x-delayed-retry-min": delay, "x-delayed-retry-max": delay,
		})
		must(t, err)
		for n, customer := range []string{"a", "a", "b"} {
			m := numbered(n, 10)
			m.Headers = amqp.Table{"customer": customer}
			confirmed(t, channel, "", queue, m)
		}
		m, _, err := channel.Get(queue, false)
		must(t, errors.Join(err, m.Reject(true)))
	}
	must(t, channel.Close())
	take(t, asGuest(b.Endpoints), from, backup.Options{})

	other := testbroker.Start(t)
	_, err := restorePart(t, from, asGuest(other.Endpoints), control.Selection{VHost: "/"})
	must(t, err)
	channel = other.Channel(t)
	poll.Until(t, "the retry that is due is ready", func() bool { return count(t, channel, "due") == 3 })
	for queue, want := range map[string][]byte{"waiting": {2}, "due": {0, 2}} {
		var got []byte
		for {
			m, found, err := channel.Get(queue, false)
			must(t, err)
			if !found {
				break
			}
			got = append(got, m.Body[3])
		}
		slices.Sort(got)
		if !slices.Equal(got, want) {
			t.Errorf("%s hands out the messages %v at once, want %v", queue, got, want)
		}
	}
}
