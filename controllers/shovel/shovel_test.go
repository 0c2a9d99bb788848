package shovel_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/controllers"
	"github.com/warren-mq/warren/test/testbroker"
	"github.com/warren-mq/warren/test/testoperator"
)

var (
	cluster *testoperator.Cluster
	// writes counts the operator's writes to Shovels and their children.
	writes atomic.Int64
)

func TestMain(m *testing.M) {
	testoperator.Main(func(c *testoperator.Cluster) error {
		cluster = c
		if err := c.Install("default/role_binding.yaml"); err != nil {
			return err
		}
		if err := c.Preload("warren-shovel"); err != nil {
			return err
		}
		m.Run()
		return nil
	})
}

type space struct{ testoperator.Space }

func newSpace(t *testing.T) space { return space{cluster.NewSpace(t, 3*time.Minute)} }

func manifest(kind, name, spec string) string {
	return fmt.Sprintf("{apiVersion: messaging.warren.dev/v1alpha1, kind: %s, metadata: {name: %s}, spec: {%s}}", kind, name, spec)
}

func (s space) apply(kind, name, spec string) {
	s.Helper()
	s.Kubectl(manifest(kind, name, spec), "apply", "--filename=-")
}

func (s space) putAddress(uri string) {
	s.Helper()
	s.Kubectl(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: other}, stringData: {uri: %q}}", uri), "apply", "--filename=-")
}

func (s space) await(name, reason, text string) *v1alpha1.Shovel {
	s.Helper()
	return s.awaitStatus(name, reason, text, func(v1alpha1.ShovelStatus) bool { return true })
}

func (s space) awaitStatus(name, reason, text string, holds func(v1alpha1.ShovelStatus) bool) (shovel *v1alpha1.Shovel) {
	s.Helper()
	s.Eventually(func() error {
		shovel = &v1alpha1.Shovel{}
		s.Must(cluster.API.Get(s.Context(), s.Key(name), shovel))
		ready := meta.FindStatusCondition(shovel.Status.Conditions, v1alpha1.ConditionReady)
		if ready == nil || ready.ObservedGeneration != shovel.Generation || ready.Reason != reason || !strings.Contains(ready.Message, text) || !holds(shovel.Status) {
			return fmt.Errorf("want %s %q, and it is %+v", reason, text, ready)
		}
		return nil
	})
	return shovel
}

func (s space) pods(shovel string) []corev1.Pod {
	var pods corev1.PodList
	s.Must(cluster.API.List(s.Context(), &pods, client.InNamespace(s.Namespace), client.MatchingLabels{v1alpha1.LabelShovel: shovel}))
	return pods.Items
}

func (s space) awaitNoPod(shovel string) {
	s.Helper()
	s.Eventually(func() error {
		if pods := s.pods(shovel); len(pods) > 0 {
			return fmt.Errorf("the pod %s is still there", pods[0].Name)
		}
		return nil
	})
}

func (s space) get(pod corev1.Pod, path string) string {
	s.Helper()
	response, err := (&http.Client{Transport: &http.Transport{DialContext: cluster.Dial}}).Get("http://" + pod.Status.PodIP + ":15692" + path)
	s.Must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	s.Must(err)
	return string(body)
}

func (s space) take(channel *amqp.Channel, queue string) (d amqp.Delivery) {
	s.Helper()
	s.Eventually(func() (err error) {
		var ok bool
		if d, ok, err = channel.Get(queue, true); !ok {
			return fmt.Errorf("%s is empty (%w)", queue, err)
		}
		return nil
	})
	return d
}

func TestShovels(t *testing.T) {
	operator, err := cluster.StartOperator(t.Context(), controllers.Options{Image: "warren:test"}, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if r.Method != http.MethodGet && strings.Contains(r.URL.Path, "shovel") {
			writes.Add(1)
		}
		return next.RoundTrip(r)
	})
	home := newSpace(t)
	home.Must(err)
	t.Cleanup(func() { home.Must(operator.Stop()) })
	main := "brokerRef: {name: main, namespace: " + home.Namespace + "}, "
	other := testbroker.Start(t).Endpoints
	there := other.Channel(t)
	// Kubernetes would take this name for a variable.
	const queue = "jobs $(GOMEMLIMIT)"
	_, err = there.QueueDeclare(queue, true, false, false, false, nil)
	home.Must(err)
	for _, body := range []string{"1", "2", "3"} {
		home.Must(there.Publish("", queue, false, false, amqp.Publishing{Body: []byte(body), UserId: "guest"}))
	}

	// A tenant's Shovel comes before all that it needs.
	s := newSpace(t)
	inbound := main + "vhost: shop, from: {uriSecretRef: {name: other}, queues: ['" + queue + "']}"
	s.apply("Shovel", "in", inbound)
	s.await("in", "BrokerNotFound", "")
	home.apply("Broker", "main", "replicas: 1, allowedNamespaces: {}")
	s.apply("VirtualHost", "shop", main+"name: shop")
	s.await("in", "SecretNotFound", "other")
	s.putAddress("rabbit:hunter2")
	if got := s.await("in", "InvalidSecret", "amqp://"); strings.Contains(fmt.Sprint(got.Status), "hunter2") {
		t.Error("the status shows the Secret")
	}
	s.putAddress(other.URL() + "\n")
	s.awaitStatus("in", "Waiting", "the destination has no queue", func(status v1alpha1.ShovelStatus) bool { return status.Left != nil && *status.Left == 3 })
	s.apply("Queue", "jobs", main+"vhost: shop, name: '"+queue+"'")
	s.awaitStatus("in", "Running", "", func(status v1alpha1.ShovelStatus) bool {
		return *status.Moved == 3 && *status.Left == 0 && *status.Rate == 0
	})

	t.Run("metrics", func(t *testing.T) {
		pod := s.pods("in")[0]
		if metrics := s.get(pod, "/metrics"); !strings.Contains(metrics, "warren_shovel_messages_moved_total 3") || !strings.Contains(metrics, `{state="Running"} 1`) {
			t.Error(metrics)
		}
		if answer := s.get(pod, "/status"); strings.Contains(answer, "jobs") {
			t.Errorf("a stranger reads %s", answer)
		}
	})

	t.Run("nothing is written at rest", func(t *testing.T) {
		before := writes.Load()
		s.Kubectl("", "annotate", "deployment/in-shovel", "touched=1")
		s.Kubectl("", "scale", "deployment/in-shovel", "--replicas=2")
		s.Eventually(func() error {
			var deployment appsv1.Deployment
			s.Must(cluster.API.Get(t.Context(), s.Key("in-shovel"), &deployment))
			if *deployment.Spec.Replicas != 1 {
				return fmt.Errorf("there are %d replicas", *deployment.Spec.Replicas)
			}
			return nil
		})
		if got := writes.Load() - before; got != 1 {
			t.Errorf("%d writes, and only the replicas needed one", got)
		}
	})

	t.Run("an edit turns it round, until it is empty", func(t *testing.T) {
		s.apply("Shovel", "in", main+"vhost: shop, from: {queues: ['"+queue+"']}, to: {uriSecretRef: {name: other}}, until: Empty")
		if got := s.await("in", "Completed", ""); *got.Status.Moved != 3 {
			t.Errorf("the status is %+v", got.Status)
		}
		s.awaitNoPod("in")
		for _, want := range []string{"1", "2", "3"} {
			if d := s.take(there, queue); string(d.Body) != want || d.Headers["x-moved-user-id"] != "guest" {
				t.Errorf("want %s, and got %+v", want, d)
			}
		}
	})

	t.Run("from an exchange, whose keys are edited", func(t *testing.T) {
		copies := func(key string) {
			s.apply("Shovel", "copies", main+"vhost: shop, from: {exchange: amq.topic, routingKeys: ["+key+"]}, to: {uriSecretRef: {name: other}, queue: '"+queue+"'}")
			s.await("copies", "Running", "")
		}
		copies("old")
		copies("new")
		s.apply("User", "app", main+"permissions: [{vhost: shop, write: '.*'}]")
		s.Kubectl("", "wait", "--for=condition=Ready", "users.messaging.warren.dev/app", "--timeout=2m")
		var login corev1.Secret
		s.Must(cluster.API.Get(t.Context(), s.Key("app-user"), &login))
		conn, err := cluster.Connect(t, string(login.Data["uri"]), amqp.Config{})
		s.Must(err)
		here, err := conn.Channel()
		s.Must(err)
		for _, key := range []string{"old", "new"} {
			s.Must(here.Publish("amq.topic", key, false, false, amqp.Publishing{}))
		}
		if d := s.take(there, queue); d.RoutingKey != "new" || d.Exchange != "amq.topic" {
			t.Errorf("got %+v", d)
		}
	})

	t.Run("another namespace's virtual host is closed", func(*testing.T) {
		stranger := newSpace(t)
		stranger.putAddress(other.URL())
		stranger.apply("Shovel", "out", main+"vhost: shop, from: {queues: [jobs]}, to: {uriSecretRef: {name: other}}")
		stranger.await("out", "Forbidden", "shop")
		stranger.awaitNoPod("out")
	})

	t.Run("deletion takes its pod and its login", func(*testing.T) {
		s.Kubectl("", "delete", "shovels", "--all")
		s.awaitNoPod("copies")
		s.Kubectl("", "wait", "--for=delete", "users.messaging.warren.dev/copies-shovel", "--timeout=2m")
	})
}

func TestBadInputIsRefusedAtApply(t *testing.T) {
	s := newSpace(t)
	const secret = "uriSecretRef: {name: other}"
	for spec, want := range map[string]string{
		"from: {queues: [a]}":                                         "spec.to",
		"from: {queues: [a, b]}, to: {queue: b}":                      "spec.to",
		"from: {exchange: x}, to: {exchange: x}":                      "spec.to",
		"from: {" + secret + "}":                                      "spec.from.queues",
		"from: {" + secret + ", queues: ['']}":                        "spec.from.queues[0]",
		"from: {" + secret + ", queues: [a], routingKeys: [k]}":       "spec.from.routingKeys",
		"from: {" + secret + ", queues: [a]}, to: {" + secret + "}":   "spec.to.uriSecretRef",
		"from: {queues: [a]}, to: {queue: b, exchange: x}":            "spec.to.queue",
		"from: {queues: [a]}, to: {queue: b, routingKey: k}":          "spec.to.routingKey",
		"from: {queues: [a]}, to: {queue: b}, until: Never":           "spec.until",
		"from: {queues: [a]}, to: {uriSecretRef: {name: Not_A_Name}}": "spec.to.uriSecretRef.name",
	} {
		if _, err := s.Try(manifest("Shovel", "bad", "brokerRef: {name: main}, "+spec), "apply", "--filename=-"); err == nil || !strings.Contains(err.Error(), want+":") {
			t.Errorf("%s: want a refusal of %s, and got %v", spec, want, err)
		}
	}
}
