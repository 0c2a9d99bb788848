package topology_test

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/topology"
)

func TestNoDefaultDeletesAMessage(t *testing.T) {
	s := withBroker(t)
	for _, name := range []string{"Queue/empty", "Queue/ready", "Queue/unacked", "VirtualHost/empty", "VirtualHost/full"} {
		s.apply(name, "")
	}
	s.ready("Queue/delayed", "retry: {minDelay: 1d}")
	s.ready("Queue/retained", "deletionPolicy: Retain")
	s.ready("Queue/doomed", "deletionPolicy: Delete")
	s.ready("Exchange/timer", "delayed: true")
	s.ready("Exchange/plain", "")
	s.ready("VirtualHost/root", "name: /, deletionPolicy: Delete")
	s.awaitReady("Queue/empty", "Queue/ready", "Queue/unacked", "VirtualHost/empty", "VirtualHost/full")

	app := s.admin("/")
	for _, queue := range []string{"ready", "unacked", "delayed", "doomed"} {
		app.publish("", queue, "a")
	}
	held := app.next(app.consume("unacked", false))
	s.Must(app.next(app.consume("delayed", false)).Reject(true))
	app.publishMessage("timer", "", amqp.Publishing{Headers: amqp.Table{"x-delay": 86_400_000}})
	inner := s.admin("full")
	inner.declareQueue("inner", nil)
	inner.publish("", "inner", "a")

	for _, c := range []struct {
		resource string
		kind     control.Kind
		name     string
		want     string
	}{
		{"Queue/empty", control.KindQueue, "empty", absent},
		{"Queue/doomed", control.KindQueue, "doomed", absent},
		{"Exchange/plain", control.KindExchange, "plain", absent},
		{"VirtualHost/empty", control.KindVirtualHost, "empty", absent},
		{"Queue/retained", control.KindQueue, "retained", released},
		{"Queue/ready", control.KindQueue, "ready", released},
		{"Queue/unacked", control.KindQueue, "unacked", released},
		{"Queue/delayed", control.KindQueue, "delayed", released},
		{"Exchange/timer", control.KindExchange, "timer", released},
		{"VirtualHost/full", control.KindVirtualHost, "full", released},
		{"VirtualHost/root", control.KindVirtualHost, "/", released},
	} {
		s.delete(c.resource)
		app.awaitOwner(c.kind, c.name, c.want)
		if c.want == released && c.name != "retained" {
			s.AwaitWarning(c.resource, topology.ReasonReleased)
		}
	}
	s.Must(held.Ack(false))

	s.ready("Queue/ready", "")
	s.awaitCounts("Queue/ready", "1 0 0")
	app.awaitOwner(control.KindQueue, "ready", "Queue/ready")
}

func TestOneObjectHasOneOwner(t *testing.T) {
	s := withBroker(t)
	app := s.admin("/")
	// The names sort against the order of creation, which may all be in one second.
	s.ready("Queue/z-first", "name: orders, deletionPolicy: Delete")
	s.ready("Binding/z-first", "source: amq.fanout, destination: orders")
	s.apply("Queue/b-second", "name: orders, maxLength: 2, deletionPolicy: Delete")
	s.apply("Queue/a-third", "name: orders, deletionPolicy: Delete")
	s.apply("Binding/a-second", "source: amq.fanout, destination: orders")
	app.publish("amq.fanout", "", "a")
	for _, name := range []string{"Queue/b-second", "Queue/a-third", "Binding/a-second"} {
		s.contains(s.awaitStalled(name, topology.ReasonConflict), "z-first")
	}
	s.awaitCounts("Queue/b-second", "- - -")

	s.delete("Queue/a-third")
	app.awaitOwner(control.KindQueue, "orders", "Queue/z-first")
	s.delete("Queue/z-first")
	s.delete("Binding/z-first")
	app.publish("amq.fanout", "", "b")
	s.awaitReady("Queue/b-second", "Binding/a-second")
	app.awaitOwner(control.KindQueue, "orders", "Queue/b-second")
	app.expect("orders", "a", "b")

	// An heir that the broker refuses does not cost the messages either.
	s.apply("Queue/unfit", "name: orders, durable: false")
	s.awaitStalled("Queue/unfit", topology.ReasonConflict)
	app.publish("", "orders", "c")
	s.delete("Queue/b-second")
	s.awaitStalled("Queue/unfit", topology.ReasonRefused)
	s.delete("Queue/unfit")
	app.expect("orders", "c")
}

func TestAnOldDeleteNeverHitsTheNewObject(t *testing.T) {
	s := withBroker(t)
	app := s.admin("/")
	for round := range 20 {
		s.apply("Queue/orders", "deletionPolicy: Delete")
		if round%3 != 0 {
			s.awaitReady("Queue/orders")
			app.publish("", "orders", "a")
			app.expect("orders", "a")
		}
		s.delete("Queue/orders")
	}
	app.awaitOwner(control.KindQueue, "orders", absent)
}

func TestVanishedResourceIsReleased(t *testing.T) {
	s := newSpace(t)
	s.ready("Broker/main", "")
	s.ready("Queue/gone", "deletionPolicy: Delete")
	s.ready("Queue/renamed", "deletionPolicy: Delete")
	s.ready("Binding/gone", "source: amq.fanout, destination: gone")
	s.ready("Queue/moved", "deletionPolicy: Delete")
	s.ready("User/gone", "")
	s.ready("User/renamed", "")

	// Namesakes take the places of three, and two of those cannot be applied.
	s.restartOperator(func() {
		for _, name := range []string{"Queue/gone", "Queue/renamed", "Queue/moved", "Binding/gone", "User/gone", "User/renamed"} {
			s.vanish(name)
		}
		s.apply("Queue/renamed", "name: another")
		s.apply("Queue/moved", "brokerRef: {name: missing}")
		s.apply("User/renamed", "name: another, passwordSecretRef: {name: missing}")
	})

	app := s.admin("/")
	for _, queue := range []string{"gone", "renamed", "moved"} {
		app.awaitOwner(control.KindQueue, queue, released)
	}
	app.awaitOwner(control.KindQueue, "another", "Queue/renamed")
	app.awaitOwner(control.KindUser, "gone", absent)
	app.awaitOwner(control.KindUser, "renamed", absent)
	s.Eventually(func() error { return differ("managed routes", len(app.routes()), 0) })
	app.publish("amq.fanout", "", "still routed")
	app.expect("gone", "still routed")
}

func TestAUserDeletedWhileItsBrokerIsGoneLosesItsLogin(t *testing.T) {
	s := withBroker(t)
	s.putSecret("shared", "password", "123")
	for _, name := range []string{"User/leaver", "User/stayer"} {
		s.ready(name, "passwordSecretRef: {name: shared}, permissions: [{"+everything+"}]")
	}
	s.deleteBroker()
	s.delete("User/leaver")

	s.ready("Broker/main", "")
	s.admin("/").awaitOwner(control.KindUser, "leaver", absent)
	s.refused(s.tryLogin("leaver", "123", "/"), amqp.AccessRefused)
	s.Must(s.tryLogin("stayer", "123", "/"))
}

func TestDeletionEndsWithItsBroker(t *testing.T) {
	s := withBroker(t)
	resources := map[string]string{
		"VirtualHost/shop": "", "Exchange/orders": "", "Queue/orders": "", "User/shop": "", "Binding/orders": "source: orders, destination: orders",
	}
	for name, fields := range resources {
		s.apply(name, fields)
	}
	for name := range resources {
		s.awaitReady(name)
	}
	s.deleteBroker()
	for name := range resources {
		s.delete(name)
	}
}

func TestDeletionEndsWithItsNamespace(t *testing.T) {
	s := withBroker(t)
	s.ready("Queue/orders", "")
	s.Must(cluster.Signal(s.Namespace, "main-0", syscall.SIGSTOP))
	t.Cleanup(func() { _ = cluster.Signal(s.Namespace, "main-0", syscall.SIGKILL) })

	// A broker that is merely away is waited for.
	s.awaitWaiting("Queue/orders", topology.ReasonBrokerNotReady)
	s.Must(api.Delete(t.Context(), s.blank("Queue/orders")))
	s.awaitWaiting("Queue/orders", topology.ReasonBrokerNotReady)

	s.Must(api.Delete(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}))
	s.awaitGone("Queue/orders")
}

func TestAUserDoesNotRetryItsSecretInANamespaceThatIsGoing(t *testing.T) {
	s := withBroker(t)
	s.ready("User/shop", "")
	s.Must(api.Delete(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}))
	s.Eventually(func() error {
		err := s.tryApply("Queue/late", "", client.DryRunAll)
		return differ("the namespace refuses new objects", apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause), true)
	})

	// One resource has one reconcile at a time, so the second attempt shows that the first has ended.
	creates, statuses := "/namespaces/"+s.Namespace+"/secrets?", "/namespaces/"+s.Namespace+"/users/shop/status"
	attempts := func() int {
		return len(operator.made(func(r *http.Request) bool {
			return r.Method == http.MethodPost && strings.Contains(r.URL.RequestURI(), creates)
		}))
	}
	written := len(operator.writes(statuses))
	for _, provoke := range []func(){
		func() { s.Must(api.Delete(t.Context(), s.blank("Secret/shop-user"))) },
		func() { s.apply("User/shop", "tags: [management]") },
	} {
		before := attempts()
		provoke()
		s.Eventually(func() error { return differ("tried to create the Secret", attempts() > before, true) })
	}
	s.Must(differ("writes of its status", len(operator.writes(statuses)), written))
}
