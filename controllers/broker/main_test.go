package broker_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	amqp "github.com/rabbitmq/amqp091-go"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/controllers"
	"github.com/warren-mq/warren/hack/localkube"
	"github.com/warren-mq/warren/hack/toolbox"
)

const patience = 90 * time.Second

var (
	cluster *localkube.Cluster
	api     client.WithWatch
)

func TestMain(m *testing.M) {
	ctrllog.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	var err error
	cluster, err = localkube.Start(localkube.Options{Unpullable: func(image string) bool { return strings.HasSuffix(image, ":bad") }})
	if err != nil {
		log.Fatal(err)
	}
	code := 1
	if err = prepare(); err == nil {
		code = m.Run()
	}
	if err := errors.Join(err, cluster.Stop()); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

// prepare installs the roles, so that the operator runs with only the rights that it ships with.
func prepare() error {
	scheme, err := controllers.NewScheme()
	if err != nil {
		return err
	}
	if api, err = client.NewWithWatch(cluster.Config, client.Options{Scheme: scheme}); err != nil {
		return err
	}
	args := []string{"apply"}
	for _, file := range []string{"manager/namespace.yaml", "rbac/role.yaml", "rbac/operator.yaml"} {
		args = append(args, "--filename", toolbox.Root("config", file))
	}
	if out, err := cluster.Kubectl(context.Background(), args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

// site is one test's namespace. Its Broker is named main unless a test says otherwise.
type site struct {
	*testing.T
	namespace string
}

func newSite(t *testing.T) *site {
	t.Helper()
	t.Parallel()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		GenerateName: "test-", Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}
	s := &site{T: t}
	s.must(api.Create(t.Context(), namespace))
	s.namespace = namespace.Name
	s.kubectl("", "create", "rolebinding", "warren-operator", "--clusterrole=warren-operator", "--serviceaccount=warren-system:warren-operator")
	t.Cleanup(func() {
		if t.Failed() {
			state, _ := s.try("", "get", "brokers,pods,pvc,events", "--output=wide")
			t.Logf("%s\n%s", state, cluster.Logs(s.namespace))
		}
		s.must(api.DeleteAllOf(context.Background(), &v1alpha1.Broker{}, client.InNamespace(s.namespace)))
	})
	return s
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) try(stdin string, args ...string) (string, error) {
	cmd := cluster.Kubectl(context.Background(), append(args, "--namespace", s.namespace)...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (s *site) kubectl(stdin string, args ...string) string {
	s.Helper()
	out, err := s.try(stdin, args...)
	if err != nil {
		s.Fatalf("kubectl %v: %v: %s", args, err, out)
	}
	return out
}

func manifest(name, spec string) string {
	return fmt.Sprintf("{apiVersion: messaging.warren.dev/v1alpha1, kind: Broker, metadata: {name: %s}, spec: %s}", name, spec)
}

func (s *site) apply(spec string) {
	s.Helper()
	s.kubectl(manifest("main", spec), "apply", "--filename=-")
}

func (s *site) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: s.namespace, Name: name}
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
	s.eventually(func() error {
		found = new(T)
		if err := api.Get(s.Context(), s.key(name), found); err != nil || test(found) {
			return err
		}
		return fmt.Errorf("waiting for %T %s %s", found, name, what)
	})
	return found
}

func awaitGone[T any, P object[T]](s *site, name string) {
	s.Helper()
	s.eventually(func() error {
		if err := api.Get(s.Context(), s.key(name), P(new(T))); !apierrors.IsNotFound(err) {
			return fmt.Errorf("%T %s is still there (%w)", new(T), name, err)
		}
		return nil
	})
}

func (s *site) eventually(check func() error) {
	s.Helper()
	deadline := time.Now().Add(patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			s.Fatal(err)
		}
		time.Sleep(100 * time.Millisecond)
	}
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

func (s *site) awaitEvent(reason string) {
	s.Helper()
	s.eventually(func() error {
		var events eventsv1.EventList
		s.must(api.List(s.Context(), &events, client.InNamespace(s.namespace)))
		if !slices.ContainsFunc(events.Items, func(event eventsv1.Event) bool { return event.Reason == reason }) {
			return fmt.Errorf("no event %s", reason)
		}
		return nil
	})
}

// pods gives the UID of each pod by name.
func (s *site) pods() map[string]types.UID {
	s.Helper()
	var list corev1.PodList
	s.must(api.List(s.Context(), &list, client.InNamespace(s.namespace)))
	uids := map[string]types.UID{}
	for _, pod := range list.Items {
		uids[pod.Name] = pod.UID
	}
	return uids
}

// connect logs in as an application would, with the default user's Secret as it is now.
func (s *site) connect() (*amqp.Connection, error) { return s.connectTLS(nil) }

func (s *site) connectTLS(config *tls.Config) (*amqp.Connection, error) {
	var secret corev1.Secret
	if err := api.Get(s.Context(), s.key("main-default-user"), &secret); err != nil {
		return nil, err
	}
	return amqp.DialConfig(string(secret.Data["uri"]), amqp.Config{
		TLSClientConfig: config,
		Dial: func(network, address string) (net.Conn, error) {
			conn, err := cluster.Dial(s.Context(), network, address)
			if err != nil {
				return nil, err
			}
			return conn, conn.SetDeadline(time.Now().Add(10 * time.Second))
		},
	})
}

func (s *site) awaitLogin() {
	s.Helper()
	s.eventually(func() error {
		conn, err := s.connect()
		if err != nil {
			return err
		}
		return conn.Close()
	})
}
