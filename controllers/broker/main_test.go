package broker_test

import (
	"crypto/tls"
	"fmt"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/hack/localkube"
	"github.com/warren-mq/warren/test/testoperator"
)

const patience = 90 * time.Second

var (
	cluster *testoperator.Cluster
	api     client.WithWatch
)

func TestMain(m *testing.M) {
	testoperator.Main(func(c *testoperator.Cluster) error {
		cluster, api = c, c.API
		if err := c.Preload("warren-backup", localkube.FirstRelease); err != nil {
			return err
		}
		m.Run()
		return nil
	})
}

// site is one test's namespace, with an operator of its own. Its Broker is named main unless a test says otherwise.
type site struct{ testoperator.Space }

func newSite(t *testing.T) *site {
	t.Helper()
	t.Parallel()
	s := &site{cluster.NewSpace(t, patience)}
	s.Kubectl("", "create", "rolebinding", "warren-operator", "--clusterrole=warren-operator", "--serviceaccount=warren-system:warren-operator")
	return s
}

func manifest(name, spec string) string {
	return fmt.Sprintf("{apiVersion: messaging.warren.dev/v1alpha1, kind: Broker, metadata: {name: %s}, spec: %s}", name, spec)
}

func (s *site) apply(spec string) {
	s.Helper()
	s.Kubectl(manifest("main", spec), "apply", "--filename=-")
}

type object[T any] interface {
	*T
	client.Object
}

func get[T any, P object[T]](s *site, name string) P {
	s.Helper()
	return await(s, name, "to exist", func(P) bool { return true })
}

// await returns an object once it exists and passes the test.
func await[T any, P object[T]](s *site, name, what string, test func(P) bool) (found P) {
	s.Helper()
	s.Eventually(func() error {
		found = new(T)
		if err := api.Get(s.Context(), s.Key(name), found); err != nil || test(found) {
			return err
		}
		return fmt.Errorf("waiting for %T %s %s", found, name, what)
	})
	return found
}

func awaitGone[T any, P object[T]](s *site, name string) {
	s.Helper()
	s.Eventually(func() error {
		if err := api.Get(s.Context(), s.Key(name), P(new(T))); !apierrors.IsNotFound(err) {
			return fmt.Errorf("%T %s is still there (%w)", new(T), name, err)
		}
		return nil
	})
}

func says(b *v1alpha1.Broker, kind, reason, text string) bool {
	condition := meta.FindStatusCondition(b.Status.Conditions, kind)
	return b.Status.ObservedGeneration == b.Generation && condition != nil && condition.Status == metav1.ConditionTrue &&
		condition.Reason == reason && strings.Contains(condition.Message, text)
}

// awaitCondition waits until a condition is true, for that reason and with that text in its message.
func (s *site) awaitCondition(kind, reason, text string) *v1alpha1.Broker {
	s.Helper()
	return await(s, "main", fmt.Sprintf("to be %s with %s: %q", kind, reason, text), func(b *v1alpha1.Broker) bool { return says(b, kind, reason, text) })
}

func (s *site) awaitReady() *v1alpha1.Broker {
	s.Helper()
	return s.awaitCondition(v1alpha1.ConditionReady, "Running", "")
}

// pods gives the UID of each pod by name.
func (s *site) pods() map[string]types.UID {
	s.Helper()
	var list corev1.PodList
	s.Must(api.List(s.Context(), &list, client.InNamespace(s.Namespace)))
	uids := map[string]types.UID{}
	for _, pod := range list.Items {
		uids[pod.Name] = pod.UID
	}
	return uids
}

// replacePod deletes a pod and returns the next of its name. kubectl's own wait can miss a pod that comes back at once.
func (s *site) replacePod(name string) *corev1.Pod {
	s.Helper()
	old := get[corev1.Pod](s, name)
	s.Must(api.Delete(s.Context(), old))
	return await(s, name, "to be replaced", func(pod *corev1.Pod) bool { return pod.UID != old.UID })
}

// connect logs in as an application would, with the default user's Secret as it is now.
func (s *site) connect() (*amqp.Connection, error) { return s.connectTLS(nil) }

func (s *site) connectTLS(config *tls.Config) (*amqp.Connection, error) {
	var secret corev1.Secret
	if err := api.Get(s.Context(), s.Key("main-default-user"), &secret); err != nil {
		return nil, err
	}
	return cluster.Connect(s.T, string(secret.Data["uri"]), amqp.Config{TLSClientConfig: config})
}

func (s *site) awaitLogin() {
	s.Helper()
	s.Eventually(func() error {
		conn, err := s.connect()
		if err != nil {
			return err
		}
		return conn.Close()
	})
}
