package topology_test

import (
	"errors"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/topology"
)

// erase removes a namespace in full, as its controller would in a real cluster.
func (s *space) erase(resources ...string) {
	s.Helper()
	for _, name := range resources {
		s.vanish(name)
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}
	s.Must(api.Delete(s.Context(), namespace))
	s.Must(api.SubResource("finalize").Update(s.Context(), namespace))
}

func TestATenantThatIsNoLongerServedKeepsWhatItHas(t *testing.T) {
	home := newSpace(t)
	home.ready("Broker/main", "allowedNamespaces: {matchExpressions: [{key: banned, operator: DoesNotExist}]}")
	red, blue, green := home.tenant(), home.tenant(), home.tenant()
	for name, tenant := range map[string]*space{"red": red, "blue": blue, "green": green} {
		tenant.ready("VirtualHost/"+name, "deletionPolicy: Delete")
		tenant.ready("User/"+name, "permissions: [{vhost: "+name+", "+everything+"}]")
	}
	red.ready("Queue/orders", "vhost: red, deletionPolicy: Delete")
	app := red.login(red.uri("red-user"), "")
	app.publish("", "orders", "a")

	t.Run("while only the Broker's namespace is served", func(t *testing.T) {
		t.Cleanup(func() { home.restartOperator(func() {}) })
		home, blue, green := home.within(t), blue.within(t), green.within(t)
		home.restartOperator(func() {}, home.Namespace)
		home.apply("Queue/abroad", "brokerRef: {name: main, namespace: "+red.Namespace+"}")
		home.contains(home.awaitWaiting("Queue/abroad", topology.ReasonBrokerNotFound), "does not serve")
		for name, fields := range map[string]string{"Queue/orders": "vhost: red, deletionPolicy: Delete", "VirtualHost/red": "deletionPolicy: Delete", "User/red": ""} {
			home.apply(name, fields)
			home.contains(home.awaitStalled(name, topology.ReasonConflict), "does not serve")
			home.delete(name)
		}

		// What the operator can still see has its effect: that a namespace is shut out, or gone.
		blue.label("banned=yes")
		blue.Eventually(func() error {
			_, err := blue.connect(blue.uri("blue-user"), "")
			refusal := new(amqp.Error)
			return differ("refused its virtual host", errors.As(err, &refusal) && refusal.Code == amqp.NotAllowed, true)
		})
		home.ready("VirtualHost/blue", "")
		green.erase("VirtualHost/green", "User/green")
		admin := home.admin("/")
		admin.awaitOwner(control.KindUser, "green", absent)
		admin.awaitOwner(control.KindVirtualHost, "green", released)

		admin = red.within(t).login(home.uri("main-default-user"), "/")
		admin.awaitOwner(control.KindUser, "red", "User/red")
		admin.awaitOwner(control.KindVirtualHost, "red", "VirtualHost/red")
		admin.awaitOwner(control.KindQueue, "orders", "Queue/orders")
	})

	// Deleting the login would have closed this connection.
	app.expect("orders", "a")
}
