package topology_test

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/hack/toolbox"
)

// The messaging models, on the topology of config/samples and none of the clients' own.
func TestSamples(t *testing.T) {
	t.Parallel()
	s := newSpace(t)
	out := s.Kubectl("", "apply", "--kustomize", toolbox.Root("config", "samples"), "--output=name")
	kinds := map[string]string{"broker": "Broker", "queue": "Queue", "exchange": "Exchange", "binding": "Binding", "virtualhost": "VirtualHost", "user": "User", "policy": "Policy"}
	for line := range strings.FieldsSeq(out) {
		kind, name, _ := strings.Cut(line, ".messaging.warren.dev/")
		s.awaitReady(kinds[kind] + "/" + name)
	}

	for _, model := range []struct {
		name string
		run  func(*space, app)
	}{
		{"simple", simple}, {"work queue", workQueue}, {"fair dispatch", fairDispatch}, {"fanout", fanout}, {"direct", direct}, {"topic", topic},
		{"headers", headers}, {"rpc", rpc}, {"spring", spring}, {"accounts", accounts}, {"retry", retry}, {"groups", groups}, {"delayed", delayed}, {"policy", policy}, {"durability", durability},
	} {
		t.Run(model.name, func(t *testing.T) {
			s := s.within(t)
			model.run(s, s.admin("/"))
		})
	}
}

func numbers(n int) (bodies []string) {
	for i := range n {
		bodies = append(bodies, strconv.Itoa(i))
	}
	return bodies
}

func simple(s *space, app app) {
	bodies := []string{"你好", "世界", "hello"}
	for _, body := range bodies {
		s.admin("/").publish("", "hello world", body)
	}
	app.expect("hello world", bodies...)
}

func workQueue(s *space, app app) {
	workers := []<-chan amqp.Delivery{s.admin("/").consume("work", true), s.admin("/").consume("work", true)}
	app.publish("", "work", numbers(20)...)
	for i, body := range numbers(20) {
		s.Must(differ("job", string(app.next(workers[i%2]).Body), body))
	}
}

func fairDispatch(s *space, app app) {
	s.Eventually(func() error {
		queue, err := app.QueueDeclarePassive("work", false, false, false, false, nil)
		return errors.Join(err, differ("workers left by the last model", queue.Consumers, 0))
	})
	slow, fast := s.admin("/"), s.admin("/")
	s.Must(errors.Join(slow.Qos(1, 0, false), fast.Qos(1, 0, false)))
	app.publish("", "work", numbers(100)...)
	held := slow.next(slow.consume("work", false))
	jobs := fast.consume("work", false)
	for range 99 {
		s.Must(fast.next(jobs).Ack(false))
	}
	s.Must(slow.conn.Close())
	again := fast.next(jobs)
	s.Must(errors.Join(differ("job", string(again.Body), string(held.Body)), differ("redelivered", again.Redelivered, true)))
}

func (a app) privateQueue() string {
	queue, err := a.QueueDeclare("", false, true, true, false, nil)
	a.s.Must(err)
	return queue.Name
}

func fanout(s *space, app app) {
	queues := []string{app.privateQueue(), app.privateQueue(), app.privateQueue()}
	for i, queue := range queues {
		s.Must(app.QueueBind(queue, strconv.Itoa(i), "news", false, nil))
	}
	app.publish("news", "any", "extra")
	for _, queue := range append(queues, "news-archive") {
		app.expect(queue, "extra")
	}
}

func direct(_ *space, app app) {
	for _, level := range []string{"debug", "info", "warning", "error"} {
		app.publish("logs", level, level)
	}
	app.expect("logs-errors", "error")
	app.expect("logs-all", "info", "warning", "error")
}

func topic(s *space, app app) {
	for i := range 27 {
		key := fmt.Sprintf("%s.%s.%c", []string{"rabbit", "cat", "dog"}[i/9], []string{"white", "blue", "grey"}[i/3%3], 'A'+i%3)
		app.publish("animals", key, key)
	}
	for queue, want := range map[string]int{"all": 27, "cats": 9, "white": 9, "grade-b": 9, "cats-a": 3, "cats-deep-a": 3, "white-cat-c": 1} {
		s.Must(differ(queue, len(app.drain("animals-"+queue)), want))
	}
	keys := []string{"user", "user.save", "user.save.ok"}
	for _, key := range keys {
		app.publish("users", key, key)
	}
	app.expect("users-one-word", "user.save")
	app.expect("users-any-words", keys...)
}

func headers(_ *space, app app) {
	app.publishMessage("reports", "", amqp.Publishing{Body: []byte("both"), Headers: amqp.Table{"format": "pdf", "year": int32(2026)}})
	app.publishMessage("reports", "", amqp.Publishing{Body: []byte("one"), Headers: amqp.Table{"format": "pdf", "year": int32(2025)}})
	app.publishMessage("reports", "", amqp.Publishing{Body: []byte("none"), Headers: amqp.Table{"format": "zip"}})
	app.expect("reports-all", "both")
	app.expect("reports-any", "both", "one")
}

func rpc(s *space, caller app) {
	server := s.admin("/")
	requests := server.consume("rpc", true)
	for _, replyTo := range []string{caller.privateQueue(), "amq.rabbitmq.reply-to"} {
		replies := caller.consume(replyTo, true)
		caller.publishMessage("", "rpc", amqp.Publishing{ReplyTo: replyTo, CorrelationId: replyTo})
		request := server.next(requests)
		server.publishMessage("", request.ReplyTo, amqp.Publishing{CorrelationId: request.CorrelationId})
		s.Must(differ("correlation id", caller.next(replies).CorrelationId, replyTo))
	}
}

func spring(s *space, app app) {
	s.Must(app.ExchangeDeclare("amq.topic", amqp.ExchangeTopic, true, false, false, false, nil))
	app.declareQueue("com-events", nil)
	s.Must(app.QueueBind("com-events", "com.#", "amq.topic", false, nil))
	s.refused(app.another().QueueBind("com-events", "", "mistake", false, nil), amqp.NotFound)
	app.publish("amq.topic", "com.a", "a")
	app.expect("com-events", "a")
}

func accounts(s *space, _ app) {
	ems := s.login(s.uri("ems-user"), "")
	ems.publish("", "inbox", "a")
	ems.expect("inbox", "a")
	s.Must(differ("the inbox is in /order too", s.admin("/order").hasQueue("inbox"), false))
}

func policy(s *space, app app) {
	app.declareQueue("celery", nil)
	app.publish("", "celery", "task")
	s.Must(app.next(app.consume("celery", false)).Reject(false))
	s.Must(differ("parked", string(app.next(app.consume("failed-tasks", true)).Body), "task"))
}

func retry(s *space, app app) {
	for range 2 {
		app.publishMessage("", "payments", amqp.Publishing{MessageId: "once", Body: []byte("pay")})
	}
	payments := app.consume("payments", false)
	s.Must(app.next(payments).Reject(true))
	again := app.next(payments)
	s.Must(errors.Join(differ("redelivered", again.Redelivered, true), again.Reject(false)))
	s.Must(differ("parked", string(app.next(app.consume("payments-failed", true)).Body), "pay"))
}

func groups(s *space, app app) {
	for _, body := range []string{"a1", "a2", "b1"} {
		app.publishMessage("", "shipments", amqp.Publishing{Body: []byte(body), Headers: amqp.Table{"customer": body[:1]}})
	}
	shipments := app.consume("shipments", false)
	first := app.next(shipments)
	s.Must(errors.Join(differ("the other customer's", string(app.next(shipments).Body), "b1"), first.Ack(false)))
	s.Must(differ("the first customer's next", string(app.next(shipments).Body), "a2"))
}

func delayed(s *space, app app) {
	app.publishMessage("reminders", "", amqp.Publishing{Body: []byte("tomorrow"), Headers: amqp.Table{"x-delay": 86_400_000}})
	app.publishMessage("reminders", "", amqp.Publishing{Body: []byte("soon"), Headers: amqp.Table{"x-delay": 10}})
	s.Must(differ("first reminder", string(app.next(app.consume("reminders", true)).Body), "soon"))
}

func durability(s *space, app app) {
	app.publish("", "ledger", "a", "b")
	app.publish("", "scratch", "a")
	closed := app.conn.NotifyClose(make(chan *amqp.Error, 1))
	s.Must(cluster.Signal(s.Namespace, "main-0", syscall.SIGKILL))
	<-closed

	app = s.admin("/")
	app.expect("ledger", "a", "b")
	s.Eventually(func() error { return differ("scratch is declared again", app.hasQueue("scratch"), true) })
	app.expect("scratch")
}
