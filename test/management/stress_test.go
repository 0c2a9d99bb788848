package management

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/testbroker"
)

// The broker runs in this process, so that the race detector sees both sides.
func TestWatchingWhileClientsComeAndGo(t *testing.T) {
	t.Parallel()
	c := guest(t, testbroker.Start(t).Endpoints)
	c.do("PUT queues/%2F/shared", `PUT users/ann {"password": "p", "tags": "management"}`,
		`PUT permissions/%2F/ann {"configure": "", "write": "", "read": ""}`)
	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	clients.Go(func() {
		for ctx.Err() == nil {
			connection := must(c.dial("/"))
			channel := must(connection.Channel())
			private := must(channel.QueueDeclare("", false, false, true, false, nil)).Name
			check(channel.QueueBind(private, "#", "amq.topic", false, nil))
			deliveries := must(channel.Consume(private, "", false, false, false, false, nil))
			for _, address := range [][2]string{{"amq.topic", "a"}, {"", "shared"}} {
				check(channel.Publish(address[0], address[1], false, false, amqp.Publishing{Headers: amqp.Table{"n": 1}}))
			}
			check((<-deliveries).Ack(false))
			check(connection.Close())
		}
	})
	poll.Until(t, "a user's own history shows traffic", func() bool {
		c.do("GET overview", "GET queues", "GET exchanges", "GET bindings", "GET connections", "GET channels", "GET consumers",
			"GET vhosts", "GET definitions", "GET /metrics", `POST calls/topology {"vhost": "/", "search": "amq"}`,
			`POST calls/route {"vhost": "/", "exchange": "amq.topic"}`, `POST calls/peek {"vhost": "/", "queue": "shared", "count": 5}`,
			`POST queues/%2F/shared/get {"count": 2, "ackmode": "ack_requeue_false"}`)
		samples := decode[struct{ Samples []struct{ Published float64 } }](c.as("ann", "p").do("POST calls/history")).Samples
		return len(samples) > 0 && samples[len(samples)-1].Published > 0
	})
}

func TestAKillDuringAMoveLosesAndDoublesNothing(t *testing.T) {
	t.Parallel()
	const total = 30_000
	b := start(t)
	b.do(`PUT queues/%2F/from {"type": "quorum"}`, `PUT queues/%2F/to {"type": "quorum"}`)
	channel := b.channel("/")
	check(channel.Confirm(false))
	var last *amqp.DeferredConfirmation
	for i := range total {
		last = must(channel.PublishWithDeferredConfirm("", "from", false, false, amqp.Publishing{Body: []byte(strconv.Itoa(i))}))
	}
	equal(t, last.Wait(), true)

	steps, url := make(chan struct{}, total), "http://guest:guest@"+b.http+"/api/calls/move"
	go func() {
		defer close(steps)
		for {
			response, err := http.Post(url, "application/json", strings.NewReader(`{"vhost": "/", "queue": "from", "to": "to", "count": 100}`))
			if err != nil || response.Body.Close() != nil {
				return
			}
			steps <- struct{}{}
		}
	}()
	for range 5 {
		<-steps
	}
	b.process.Kill()
	answered := 5
	for range steps {
		answered++
	}
	b.restart()

	channel, next := b.channel("/"), 0
	for _, queue := range []string{"to", "from"} {
		depth := must(channel.QueueDeclarePassive(queue, true, false, false, false, nil)).Messages
		if queue == "to" && depth < min(100*answered, total) {
			t.Errorf("%d steps were answered, and only %d messages have moved", answered, depth)
		}
		deliveries := must(channel.Consume(queue, "", true, false, false, false, nil))
		for ; depth > 0; depth, next = depth-1, next+1 {
			if got := string((<-deliveries).Body); got != fmt.Sprint(next) {
				t.Fatalf("message %s is where %d should be", got, next)
			}
		}
	}
	equal(t, next, total)
}
