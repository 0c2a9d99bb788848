package topology_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/warren-mq/warren/controllers/topology"
)

const everything = "configure: '.*', write: '.*', read: '.*'"

func (s *space) tryLogin(user, password, vhost string) error {
	uri := url.URL{Scheme: "amqp", User: url.UserPassword(user, password), Host: "main." + s.home + ".svc"}
	_, err := s.connect(uri.String(), vhost)
	return err
}

func TestAccounts(t *testing.T) {
	s := withBroker(t)
	s.apply("User/ems", "passwordSecretRef: {name: ems}, permissions: [{vhost: /ems, "+everything+"}]")
	s.awaitWaiting("User/ems", topology.ReasonSecretNotFound)
	s.putSecret("ems", "password", "123")
	s.awaitWaiting("User/ems", topology.ReasonVirtualHostNotFound)
	vhosts := []string{"/ems", "/order", "order"}
	for i, vhost := range vhosts {
		s.apply(fmt.Sprint("VirtualHost/v", i), "name: "+vhost)
		s.ready(fmt.Sprint("Queue/q", i), "name: inbox, vhost: "+vhost)
		s.admin(vhost).publish("", "inbox", vhost)
	}
	s.awaitReady("User/ems")

	s.Must(s.tryLogin("ems", "123", "/ems"))
	s.refused(s.tryLogin("ems", "123", "/order"), amqp.NotAllowed)
	s.login(s.uri("ems-user"), "").expect("inbox", "/ems")
	s.admin("/order").expect("inbox", "/order")
	s.admin("order").expect("inbox", "order")

	user, err := s.get("User/ems")
	name, _, _ := unstructured.NestedString(user.Object, "status", "binding", "name")
	s.Must(errors.Join(err, differ("status.binding", name, "ems-user")))
	for key, want := range map[string]string{
		"type": "rabbitmq", "provider": "warren", "host": "main." + s.Namespace + ".svc", "port": "5672",
		"username": "ems", "password": "123", "virtual-host": "/ems",
	} {
		s.Must(differ(key, string(s.secret(name).Data[key]), want))
	}

	// A bad pattern leaves the last good permissions in force.
	s.apply("User/ems", "passwordSecretRef: {name: ems}, permissions: [{vhost: /ems, read: '('}]")
	s.contains(s.awaitStalled("User/ems", topology.ReasonRefused), "(")
	app := s.login(s.uri("ems-user"), "")
	app.publish("", "inbox", "a")

	// A right is taken away even while the password is missing.
	s.apply("User/ems", "passwordSecretRef: {name: missing}, permissions: [{vhost: /ems, read: inbox}]")
	s.awaitWaiting("User/ems", topology.ReasonSecretNotFound)
	app.expect("inbox", "a")
	_, err = app.QueueDeclare("another", true, false, false, false, nil)
	s.refused(err, amqp.AccessRefused)

	s.delete("User/ems")
	s.refused(s.tryLogin("ems", "123", "/ems"), amqp.AccessRefused)
}

func TestPasswordsRotate(t *testing.T) {
	s := withBroker(t)
	const rights = "permissions: [{" + everything + "}]"
	s.ready("User/shop", rights)
	password := string(s.secret("shop-user").Data["password"])
	// rotated waits for a new password, any if none is named, and checks that the old one is dead.
	rotated := func(want string) {
		t.Helper()
		old := password
		s.Eventually(func() error {
			password = string(s.secret("shop-user").Data["password"])
			if password == old || want != "" && password != want {
				return errors.New("the Secret has the old password")
			}
			_, err := s.connect(s.uri("shop-user"), "")
			return errors.Join(err, s.tryLogin("shop", password, "/"))
		})
		s.refused(s.tryLogin("shop", old, "/"), amqp.AccessRefused)
	}

	s.Must(api.Delete(t.Context(), s.blank("Secret/shop-user")))
	rotated("")
	s.putSecret("one", "password", "p@ss/w:rd 密码")
	s.apply("User/shop", rights+", passwordSecretRef: {name: one}")
	rotated("p@ss/w:rd 密码")
	s.putSecret("one", "password", "second")
	rotated("second")
	s.putSecret("two", "token", "third")
	s.apply("User/shop", rights+", passwordSecretRef: {name: two, key: token}")
	rotated("third")
	s.putSecret("two", "token", "")
	s.awaitStalled("User/shop", topology.ReasonInvalidPassword)
	s.Must(s.tryLogin("shop", "third", "/"))
	s.apply("User/shop", rights)
	rotated("")

	// Each list or watch of Secrets selects, so that unrelated ones never reach the operator's memory.
	if wide := operator.made(func(r *http.Request) bool {
		query := r.URL.Query()
		return r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/secrets") && !query.Has("labelSelector") && !query.Has("fieldSelector")
	}); len(wide) > 0 {
		t.Fatalf("the operator reads all Secrets: %v", wide)
	}
}

func TestUserTakesOverNothing(t *testing.T) {
	s := withBroker(t)
	s.putSecret("shop-user", "mine", "keep")
	s.apply("User/shop", "")
	s.awaitStalled("User/shop", topology.ReasonSecretConflict)
	s.Must(differ("keys in the stranger's Secret", len(s.secret("shop-user").Data), 1))
	s.Must(api.Delete(t.Context(), s.blank("Secret/shop-user")))
	s.awaitReady("User/shop")

	s.apply("User/main-default", "")
	s.awaitStalled("User/main-default", topology.ReasonSecretConflict)
	s.apply("User/admin", "name: "+string(s.secret("main-default-user").Data["username"]))
	s.awaitStalled("User/admin", topology.ReasonRefused)

	// The Secret gets none of the User's labels, which a GitOps tool would take for its own.
	s.Kubectl("", "label", "wuser/shop", "app.kubernetes.io/instance=shop")
	s.ready("User/shop", "tags: [management]")
	s.Must(differ("labels", fmt.Sprint(s.secret("shop-user").Labels), "map[app.kubernetes.io/managed-by:warren-operator]"))
}

func TestASecretThatCannotChangeKeepsItsPasswordInForce(t *testing.T) {
	s := withBroker(t)
	const login = "passwordSecretRef: {name: supplied}, permissions: [{" + everything + "}]"
	s.putSecret("supplied", "password", "first")
	s.ready("User/shop", login)
	s.Kubectl("", "patch", "secret/shop-user", "--patch", `{"immutable": true}`)
	s.putSecret("supplied", "password", "second")
	s.contains(s.awaitStalled("User/shop", topology.ReasonSecretConflict), "immutable")
	s.Must(s.tryLogin("shop", "first", "/"))

	s.Kubectl("", "patch", "secret/shop-user", "--patch", `{"metadata": {"finalizers": ["example.com/hold"]}}`)
	s.Must(api.Delete(t.Context(), s.blank("Secret/shop-user")))
	s.contains(s.awaitWaiting("User/shop", topology.ReasonSecretConflict), "being deleted")
	s.Kubectl("", "patch", "secret/shop-user", "--type=merge", "--patch", `{"metadata": {"finalizers": null}}`)
	s.awaitReady("User/shop")
	s.Must(errors.Join(differ("password", string(s.secret("shop-user").Data["password"]), "second"), s.tryLogin("shop", "second", "/")))
}
