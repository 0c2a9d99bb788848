package topology_test

import (
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/control/client"
)

// connect dials as an application in the cluster would. An empty vhost is the URI's.
func (s *space) connect(uri, vhost string) (*amqp.Connection, error) {
	return cluster.Connect(s.T, uri, amqp.Config{Vhost: vhost})
}

func (s *space) uri(secret string) string { return string(s.secret(secret).Data["uri"]) }

// app is a client's channel, in confirm mode.
type app struct {
	*amqp.Channel
	conn *amqp.Connection
	s    *space
}

func (s *space) login(uri, vhost string) (a app) {
	s.Helper()
	s.Eventually(func() (err error) {
		a.conn, err = s.connect(uri, vhost)
		return err
	})
	a.s = s
	return a.another()
}

// admin logs in as the Broker's default user.
func (s *space) admin(vhost string) app {
	s.Helper()
	return s.login(s.uri("main-default-user"), vhost)
}

// another opens a new channel, for a method that may close it.
func (a app) another() app {
	a.s.Helper()
	channel, err := a.conn.Channel()
	a.s.Must(err)
	a.s.Must(channel.Confirm(false))
	a.Channel = channel
	return a
}

// send publishes a persistent message, and says whether the broker took it.
func (a app) send(exchange, key string, message amqp.Publishing) (bool, error) {
	message.DeliveryMode = amqp.Persistent
	confirmation, err := a.PublishWithDeferredConfirm(exchange, key, false, false, message)
	if err != nil {
		return false, err
	}
	return confirmation.WaitContext(a.s.Context())
}

func (a app) publish(exchange, key string, bodies ...string) {
	a.s.Helper()
	for _, body := range bodies {
		a.publishMessage(exchange, key, amqp.Publishing{Body: []byte(body)})
	}
}

func (a app) publishMessage(exchange, key string, message amqp.Publishing) {
	a.s.Helper()
	taken, err := a.send(exchange, key, message)
	a.s.Must(errors.Join(err, differ("confirmed", taken, true)))
}

func (a app) drain(queue string) (bodies []string) {
	a.s.Helper()
	for {
		delivery, ok, err := a.Get(queue, true)
		a.s.Must(err)
		if !ok {
			return bodies
		}
		bodies = append(bodies, string(delivery.Body))
	}
}

// expect empties a queue, which must hold exactly these messages.
func (a app) expect(queue string, bodies ...string) {
	a.s.Helper()
	a.s.Must(differ(queue, fmt.Sprintf("%q", a.drain(queue)), fmt.Sprintf("%q", bodies)))
}

func (a app) consume(queue string, autoAck bool) <-chan amqp.Delivery {
	a.s.Helper()
	deliveries, err := a.Consume(queue, "", autoAck, false, false, false, nil)
	a.s.Must(err)
	return deliveries
}

func (a app) next(deliveries <-chan amqp.Delivery) (delivery amqp.Delivery) {
	a.s.Helper()
	select {
	case delivery = <-deliveries:
	case <-time.After(patience):
	}
	if delivery.Acknowledger == nil {
		a.s.Fatal("no message came")
	}
	return delivery
}

func (a app) declareQueue(name string, arguments amqp.Table) {
	a.s.Helper()
	_, err := a.QueueDeclare(name, true, false, false, false, arguments)
	a.s.Must(err)
}

func (a app) hasQueue(name string) bool {
	_, err := a.another().QueueDeclarePassive(name, false, false, false, false, nil)
	return err == nil
}

func (a app) report() []control.Object {
	a.s.Helper()
	calls, err := client.New(a.conn)
	a.s.Must(err)
	defer calls.Close()
	report, err := client.Do(a.s.Context(), calls, control.GetReport, control.ReportRequest{})
	a.s.Must(err)
	return report.Objects
}

const (
	absent   = "(absent)"
	released = ""
)

// awaitOwner waits until the broker has an object marked with a resource of this namespace, or released, or absent.
func (a app) awaitOwner(kind control.Kind, name, want string) {
	a.s.Helper()
	if want != absent && want != released {
		want = a.s.mark(want)
	}
	a.s.Eventually(func() error {
		got := absent
		for _, object := range a.report() {
			if object.Kind == kind && object.Name == name {
				got = object.ManagedBy
			}
		}
		return differ(fmt.Sprintf("owner of %s %s", kind, name), got, want)
	})
}

func (s *space) mark(name string) string {
	object := s.blank(name)
	return object.GetKind() + "/" + s.Namespace + "/" + object.GetName()
}

func (s *space) refused(err error, code int) {
	s.Helper()
	if refusal := new(amqp.Error); !errors.As(err, &refusal) || refusal.Code != code {
		s.Fatalf("got %v, want the code %d", err, code)
	}
}

// routes lists the managed bindings, each as "source destination key".
func (a app) routes() (routes []string) {
	for _, object := range a.report() {
		if route := object.Route; route != nil {
			routes = append(routes, route.Source+" "+route.Destination+" "+route.RoutingKey)
		}
	}
	return routes
}
