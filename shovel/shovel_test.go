package shovel_test

import (
	"context"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/control/client"
	"github.com/warren-mq/warren/shovel"
	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/testbroker"
)

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// side is a broker with a channel in confirm mode.
type side struct {
	*testbroker.Broker
	*amqp.Channel
	tb testing.TB
}

func newSide(tb testing.TB) *side {
	s := &side{Broker: testbroker.Start(tb), tb: tb}
	s.reopen()
	return s
}

func (s *side) reopen() {
	s.Channel = s.Broker.Channel(s.tb)
	check(s.tb, s.Confirm(false))
}

func (s *side) declare(queue string, arguments amqp.Table) *side {
	_, err := s.QueueDeclare(queue, true, false, false, false, arguments)
	check(s.tb, err)
	return s
}

func (s *side) publish(exchange, key string, count int, message func(i int) amqp.Publishing) {
	var last *amqp.DeferredConfirmation
	for i := range count {
		var err error
		last, err = s.PublishWithDeferredConfirm(exchange, key, false, false, message(i))
		check(s.tb, err)
	}
	if !last.Wait() {
		s.tb.Fatal("a publish was refused")
	}
}

func (s *side) count(queue string) int {
	q, err := s.QueueDeclarePassive(queue, false, false, false, false, nil)
	check(s.tb, err)
	return q.Messages
}

func (s *side) take(queue string) (d amqp.Delivery) {
	poll.Until(s.tb, "a message is in "+queue, func() (ok bool) {
		var err error
		d, ok, err = s.Get(queue, true)
		check(s.tb, err)
		return ok
	})
	return d
}

func (s *side) wantInOrder(queue string, count int) {
	s.tb.Helper()
	for i := range count {
		if got := string(s.take(queue).Body); got != strconv.Itoa(i) {
			s.tb.Fatalf("message %d is %q", i, got)
		}
	}
	if extra := s.count(queue); extra > 0 {
		s.tb.Fatalf("%d messages too many", extra)
	}
}

// deliverAndReturn makes every message of a queue a redelivered one.
func (s *side) deliverAndReturn(queue string) {
	count := s.count(queue)
	var last amqp.Delivery
	for range count {
		var err error
		last, _, err = s.Get(queue, false)
		check(s.tb, err)
	}
	check(s.tb, last.Nack(true, true))
	poll.Until(s.tb, "the messages are back", func() bool { return s.count(queue) == count })
}

func numbered(i int) amqp.Publishing {
	return amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(strconv.Itoa(i))}
}

func identified(i int) amqp.Publishing {
	m := numbered(i)
	m.MessageId = "id-" + strconv.Itoa(i)
	return m
}

var jobs = shovel.Route{From: shovel.Source{Queue: "jobs"}, To: shovel.Destination{Queue: "jobs"}}

type running struct {
	*shovel.Shovel
	tb   testing.TB
	stop func()
}

func start(tb testing.TB, route shovel.Route, from, to string) running {
	s := shovel.New(route, shovel.Options{From: shovel.At(shovel.Address{URI: from}), To: shovel.At(shovel.Address{URI: to}), Memory: 1 << 20})
	ctx, cancel := context.WithCancel(context.Background())
	var group sync.WaitGroup
	group.Go(func() { s.Run(ctx) })
	r := running{s, tb, func() { cancel(); group.Wait() }}
	tb.Cleanup(r.stop)
	return r
}

func (r running) await(state shovel.State, reason string) running {
	r.tb.Helper()
	poll.UntilOK(r.tb, "the shovel is "+string(state), func() error {
		if status := r.Status(); status.State != state || !strings.Contains(status.Reason, reason) {
			return fmt.Errorf("%+v", status)
		}
		return nil
	})
	return r
}

func drain(from, to *side) {
	route := jobs
	route.UntilEmpty = true
	start(from.tb, route, from.URL(), to.URL()).await(shovel.Done, "")
}

func (s *side) addUser(name, write string) string {
	calls, err := client.New(s.Dial(s.tb))
	check(s.tb, err)
	password := "secret"
	_, err = client.Do(context.Background(), calls, control.PutUser, control.User{
		Name: name, Password: &password, Permissions: []control.Permission{{VHost: "/", Configure: ".*", Write: write, Read: ".*"}},
	})
	check(s.tb, err)
	return "amqp://" + name + ":" + password + "@" + s.AMQP + "/"
}

func TestAMessageArrivesAsItWas(t *testing.T) {
	t.Parallel()
	from, to := newSide(t), newSide(t)
	from.declare("jobs", nil).declare("first", amqp.Table{"x-dead-letter-exchange": "amq.topic"})
	check(t, from.QueueBind("jobs", "#", "amq.topic", false, nil))
	from.publish("", "first", 1, func(int) amqp.Publishing {
		return amqp.Publishing{
			Headers:     amqp.Table{"CC": []any{"other"}, "small": int8(-3), "nested": amqp.Table{"bytes": []byte{0, 255}}},
			ContentType: "text/plain", ContentEncoding: "utf-8", DeliveryMode: 2, Priority: 3, CorrelationId: "c", ReplyTo: "r",
			MessageId: "m", Timestamp: time.Unix(1700000000, 0), Type: "t", UserId: "guest", AppId: "a", Body: []byte("订单"),
		}
	})
	first, _, err := from.Get("first", false)
	check(t, err)
	check(t, first.Reject(false))
	poll.Until(t, "it has died", func() bool { return from.count("jobs") == 1 })
	want, _, err := from.Get("jobs", false)
	check(t, err)
	check(t, want.Nack(false, true))

	to.declare("jobs", amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"}).declare("dead", nil).declare("other", nil)
	drain(from, to)
	got, _, err := to.Get("jobs", false)
	check(t, err)
	want.Acknowledger, want.DeliveryTag = got.Acknowledger, got.DeliveryTag
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	if to.count("other") > 0 {
		t.Error("its CC header was followed again")
	}
	check(t, got.Reject(false))
	if history, _ := to.take("dead").Headers["x-death"].([]any); len(history) != 2 {
		t.Errorf("after a second death, x-death is %v", history)
	}
}

func TestRightsAtTheDestination(t *testing.T) {
	t.Parallel()
	from, to := newSide(t).declare("jobs", nil), newSide(t).declare("jobs", nil)
	check(t, from.QueueBind("jobs", "#", "amq.topic", false, nil))
	from.publish("amq.topic", "key", 1, func(int) amqp.Publishing { return amqp.Publishing{UserId: "guest"} })

	s := start(t, jobs, from.URL(), to.addUser("mover", "^amq.topic$"))
	s.await(shovel.Waiting, "write access to exchange 'amq.default'")
	to.addUser("mover", "^amq.default$")
	s.await(shovel.Waiting, "write access to exchange 'amq.topic'")
	to.addUser("mover", ".*")
	if got := to.take("jobs"); got.UserId != "" || got.Headers[control.MovedUserHeader] != "guest" || got.Exchange != "amq.topic" {
		t.Errorf("got %+v", got)
	}
}

func TestWhatCannotBeDeliveredWaitsInOrder(t *testing.T) {
	t.Parallel()
	// One return to this queue would lose a message.
	from, to := newSide(t).declare("jobs", amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 0}), newSide(t)
	const count = 300
	from.publish("", "jobs", count, numbered)
	s := start(t, jobs, from.URL(), to.URL()).await(shovel.Waiting, `the destination has no queue "jobs"`)

	to.declare("dead", nil).declare("jobs", amqp.Table{
		"x-max-length-bytes": 200, "x-overflow": "reject-publish-dlx", "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead",
	})
	s.await(shovel.Waiting, "full")
	to.wantInOrder("jobs", count)
	if copies := to.count("dead"); copies > 0 {
		t.Errorf("the refusals left %d dead letters", copies)
	}
}

func TestASmallMessageDoesNotOvertakeARefusedOne(t *testing.T) {
	t.Parallel()
	from := newSide(t).declare("jobs", nil)
	to := newSide(t).declare("jobs", amqp.Table{"x-max-length-bytes": 1000, "x-overflow": "reject-publish"})
	from.publish("", "jobs", 100, func(i int) amqp.Publishing {
		if i == 40 {
			return amqp.Publishing{Body: make([]byte, 990)}
		}
		return numbered(i)
	})
	start(t, jobs, from.URL(), to.URL()).await(shovel.Waiting, "full")
	if got := to.count("jobs"); got != 40 {
		t.Errorf("%d messages have arrived, and only 40 are ahead of the large one", got)
	}
}

func TestARepeatIsRecognisedAfterARestart(t *testing.T) {
	t.Parallel()
	from, to := newSide(t).declare("jobs", amqp.Table{"x-queue-type": "quorum"}), newSide(t).declare("jobs", nil)
	from.publish("", "jobs", 60, identified)
	drain(from, to)
	to.Restart(t)
	to.reopen()
	// This is what a source holds that has lost the acknowledgements of the first sixty.
	from.publish("", "jobs", 100, identified)
	from.deliverAndReturn("jobs")
	drain(from, to)
	to.wantInOrder("jobs", 100)
}

func TestMessagesThatOnlyLookAlikeAreAllKept(t *testing.T) {
	t.Parallel()
	for name, message := range map[string]func(int) amqp.Publishing{
		"no id":                  func(int) amqp.Publishing { return numbered(0) },
		"one id and one content": func(int) amqp.Publishing { return identified(0) },
		"one id": func() func(int) amqp.Publishing {
			next := 0
			return func(int) amqp.Publishing {
				next++
				return amqp.Publishing{MessageId: "same", Headers: amqp.Table{"n": next}}
			}
		}(),
	} {
		from, to := newSide(t).declare("jobs", nil), newSide(t).declare("jobs", nil)
		for range 2 {
			from.publish("", "jobs", 10, message)
			from.deliverAndReturn("jobs")
			drain(from, to)
		}
		if got := to.count("jobs"); got != 20 {
			t.Errorf("%s: %d of 20 have arrived", name, got)
		}
	}
}

func TestStopsAndRestartsLeaveNoDuplicate(t *testing.T) {
	t.Parallel()
	from, to := newSide(t).declare("jobs", nil), newSide(t).declare("jobs", nil)
	const count = 6000
	from.publish("", "jobs", count, numbered)
	s := start(t, jobs, from.URL(), to.URL())
	poll.Until(t, "it has begun", func() bool { return s.Status().Moved > 0 })
	s.stop()
	s = start(t, jobs, from.URL(), to.URL()).await(shovel.Running, "")
	to.Restart(t)
	to.reopen()
	poll.Until(t, "all have moved", func() bool { return to.count("jobs") >= count && s.Status().Left == 0 })
	s.stop()
	to.wantInOrder("jobs", count)
}

func TestItHoldsNoMoreThanItsMemory(t *testing.T) {
	t.Parallel()
	from, to := newSide(t).declare("jobs", nil), newSide(t)
	const count = 200
	from.publish("", "jobs", count, func(int) amqp.Publishing { return amqp.Publishing{Body: make([]byte, 256<<10)} })
	s := start(t, jobs, from.URL(), to.URL()).await(shovel.Waiting, "no queue")
	// The rest of what has left the queue is in the sockets and in the source's outbox.
	if ready := from.count("jobs"); ready < count/4 {
		t.Errorf("only %d of %d are still ready at the source", ready, count)
	}
	to.declare("jobs", nil)
	poll.Until(t, "all have moved", func() bool { return s.Status().Moved == count })
}

func TestFromAnExchangeToAnExchange(t *testing.T) {
	t.Parallel()
	from, to := newSide(t), newSide(t).declare("jobs", nil)
	route := shovel.Route{
		From: shovel.Source{Queue: "own", Bindings: []shovel.Binding{{Exchange: "amq.topic", RoutingKey: "eu.*"}}},
		To:   shovel.Destination{Exchange: "amq.direct"},
	}
	start(t, route, from.URL(), to.URL()).await(shovel.Running, "").stop()
	conn, err := amqp.Dial(from.addUser("app", ".*"))
	check(t, err)
	defer conn.Close()
	asApp, err := conn.Channel()
	check(t, err)
	check(t, asApp.Publish("amq.topic", "eu.new", false, false, amqp.Publishing{UserId: "app"}))
	poll.Until(t, "it has collected", func() bool { return from.count("own") == 1 })
	from.publish("amq.topic", "eu.new", 3, numbered)
	start(t, route, from.URL(), to.URL()).await(shovel.Waiting, `routes the key "eu.new" to no queue`)
	check(t, to.QueueBind("jobs", "eu.new", "amq.direct", false, nil))
	if got := to.take("jobs"); got.UserId != "app" {
		t.Errorf("an administrator has moved %+v", got)
	}
	to.wantInOrder("jobs", 3)
}

func TestABadAddressIsNotQuoted(t *testing.T) {
	t.Parallel()
	s := start(t, jobs, "unused", "amqp://user:hunter2%zz@127.0.0.1/").await(shovel.Waiting, "address is invalid")
	if reason := s.Status().Reason; strings.Contains(reason, "hunter2") {
		t.Error(reason)
	}
}

func TestMessagesThatDifferInOneHeaderAreNoRepeats(t *testing.T) {
	t.Parallel()
	from, to := newSide(t).declare("jobs", nil), newSide(t).declare("jobs", nil)
	for i, value := range []any{
		int64(1_800_000_000_000), int64(1_800_000_000_001), int32(-1), int32(-2),
		amqp.Decimal{Scale: 2, Value: 5_000_000}, amqp.Decimal{Scale: 2, Value: 5_000_001},
		[]any{amqp.Table{"n": int64(-1)}}, []any{amqp.Table{"n": int64(-2)}}, "text", []byte("text"),
		time.Unix(1_800_000_000, 0), time.Unix(1_800_003_600, 0),
	} {
		from.publish("", "jobs", 1, func(int) amqp.Publishing { return amqp.Publishing{MessageId: "same", Headers: amqp.Table{"h": value}} })
		from.deliverAndReturn("jobs")
		drain(from, to)
		if to.count("jobs") != i+1 {
			t.Fatalf("the message with %#v is lost", value)
		}
	}
}

func TestAPasswordIsNotTakenForAVirtualHost(t *testing.T) {
	for uri, valid := range map[string]bool{
		"amqp://user:/hunter2@host": false, "amqp://user:12/hunter2@host/shop": false, "amqp://user:99999999999/hunter2@host": false,
		"amqp://user:secret@host/a@b": true, "amqp://host/a%40b": true, "amqps://host?certfile=me@example.com.pem": true,
	} {
		if _, err := shovel.ParseURI(uri); (err == nil) != valid {
			t.Errorf("%s: %v", uri, err)
		}
	}
}
