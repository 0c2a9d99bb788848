package testoperator

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/test/poll"
)

// Space is a namespace that belongs to one test. It admits only pods that meet the restricted Pod Security level.
type Space struct {
	*testing.T
	Namespace string

	cluster  *Cluster
	patience time.Duration
}

// NewSpace returns one whose waits each last at most patience. Its Brokers are
// deleted when the test ends, after its state has been shown if the test failed.
func (c *Cluster) NewSpace(t *testing.T, patience time.Duration) Space {
	t.Helper()
	object := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		GenerateName: "test-", Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}
	s := Space{T: t, cluster: c, patience: patience}
	s.Must(c.API.Create(t.Context(), object))
	s.Namespace = object.Name
	t.Cleanup(func() {
		if t.Failed() {
			state, _ := s.Try("", "get", "warren,pods,pvc,events", "--output=wide")
			t.Logf("%s\n%s", state, c.Logs(s.Namespace))
		}
		s.Must(c.API.DeleteAllOf(context.Background(), &v1alpha1.Broker{}, client.InNamespace(s.Namespace)))
	})
	return s
}

// Must ends the test at an error.
func (s Space) Must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// Eventually waits until check returns nil.
func (s Space) Eventually(check func() error) {
	s.Helper()
	poll.Within(s.T, s.patience, check)
}

// Key names an object in the namespace.
func (s Space) Key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: s.Namespace, Name: name}
}

// Try runs kubectl in the namespace, and returns its standard output. The error holds its complaints.
func (s Space) Try(stdin string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), s.patience)
	defer cancel()
	cmd := s.cluster.Kubectl(ctx, append(args, "--namespace", s.Namespace)...)
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("kubectl %v: %w: %s", args, err, &stderr)
	}
	return string(out), err
}

// Kubectl is Try for a command that has to succeed.
func (s Space) Kubectl(stdin string, args ...string) string {
	s.Helper()
	out, err := s.Try(stdin, args...)
	s.Must(err)
	return out
}

// AwaitWarning waits for a Warning event about a resource, such as "Queue/orders".
func (s Space) AwaitWarning(resource, reason string) {
	s.Helper()
	s.Eventually(func() error {
		var events eventsv1.EventList
		s.Must(s.cluster.API.List(s.Context(), &events, client.InNamespace(s.Namespace)))
		if !slices.ContainsFunc(events.Items, func(e eventsv1.Event) bool {
			return e.Type == corev1.EventTypeWarning && e.Reason == reason && e.Regarding.Kind+"/"+e.Regarding.Name == resource
		}) {
			return fmt.Errorf("%s has no warning %s", resource, reason)
		}
		return nil
	})
}
