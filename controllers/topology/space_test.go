package topology_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/test/testoperator"
)

// patience is shorter than the reconciler's own recheck, so a wake-up that is missed fails its test.
const patience = 45 * time.Second

// space is a test's namespace. Resources are named as kubectl names them, "Queue/orders".
type space struct {
	testoperator.Space
	// home is the namespace of the Broker, which is named main.
	home string
}

func newSpace(t *testing.T) *space {
	t.Helper()
	own := cluster.NewSpace(t, patience)
	return &space{Space: own, home: own.Namespace}
}

// within is the same namespace for a subtest.
func (s *space) within(t *testing.T) *space {
	inner := *s
	inner.T = t
	return &inner
}

// restartOperator runs meanwhile with no operator, then starts one for those namespaces, or all. It is not for parallel tests.
func (s *space) restartOperator(meanwhile func(), namespaces ...string) {
	s.Helper()
	s.Must(operator.Stop())
	defer func() { s.Must(operator.start(namespaces...)) }()
	meanwhile()
}

// withBroker is a namespace with a running Broker, for a parallel test.
func withBroker(t *testing.T) *space {
	t.Helper()
	t.Parallel()
	s := newSpace(t)
	s.ready("Broker/main", "")
	return s
}

func (s *space) blank(name string) *unstructured.Unstructured {
	kind, name, _ := strings.Cut(name, "/")
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
	if kind == "Secret" {
		object.SetAPIVersion("v1")
	}
	object.SetNamespace(s.Namespace)
	object.SetName(name)
	return object
}

// manifest takes the fields of a spec as the inside of a YAML flow mapping.
func (s *space) manifest(name, fields string) *unstructured.Unstructured {
	s.Helper()
	object, spec := s.blank(name), &unstructured.Unstructured{}
	data, err := yaml.YAMLToJSON([]byte("{kind: X, spec: {" + fields + "}}"))
	s.Must(err)
	s.Must(spec.UnmarshalJSON(data))
	values := spec.Object["spec"].(map[string]any)
	if object.GetKind() != "Broker" && values["brokerRef"] == nil {
		values["brokerRef"] = map[string]any{"name": "main", "namespace": s.home}
	}
	object.Object["spec"] = values
	return object
}

func (s *space) tryApply(name, fields string, options ...client.ApplyOption) error {
	s.Helper()
	options = append(options, client.FieldOwner("test"), client.ForceOwnership)
	return api.Apply(s.Context(), client.ApplyConfigurationFromUnstructured(s.manifest(name, fields)), options...)
}

func (s *space) apply(name, fields string) {
	s.Helper()
	s.Must(s.tryApply(name, fields))
}

// ready applies a resource and waits until it is Ready.
func (s *space) ready(name, fields string) {
	s.Helper()
	s.apply(name, fields)
	s.awaitReady(name)
}

func (s *space) get(name string) (*unstructured.Unstructured, error) {
	object := s.blank(name)
	return object, api.Get(s.Context(), client.ObjectKeyFromObject(object), object)
}

// delete deletes a resource and waits until it is gone.
func (s *space) delete(name string) {
	s.Helper()
	s.Must(api.Delete(s.Context(), s.blank(name)))
	s.awaitGone(name)
}

// deleteBroker also waits for the pod, which a new Broker would otherwise find running and then lose.
func (s *space) deleteBroker() {
	s.Helper()
	s.delete("Broker/main")
	s.Eventually(func() error {
		return differ("left of the Broker", s.Kubectl("", "get", "statefulsets,pods", "--output=name"), "")
	})
}

// vanish deletes a resource with its finalizer taken off.
func (s *space) vanish(name string) {
	s.Helper()
	s.Must(api.Patch(s.Context(), s.blank(name), client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))))
	s.delete(name)
}

// vanishUnderOperator is vanish while the operator runs, and would put the finalizer back.
func (s *space) vanishUnderOperator(name, plural string) {
	s.Helper()
	request := fmt.Sprintf("PATCH /apis/messaging.warren.dev/v1alpha1/namespaces/%s/%s/%s", s.Namespace, plural, s.blank(name).GetName())
	operator.intercepts.Store(request, testoperator.Intercept(func(*http.Request, http.RoundTripper) (*http.Response, error) {
		return nil, errors.New("the finalizer is not added")
	}))
	s.vanish(name)
}

func (s *space) awaitGone(name string) {
	s.Helper()
	s.Eventually(func() error {
		if _, err := s.get(name); !apierrors.IsNotFound(err) {
			return fmt.Errorf("%s is still there", name)
		}
		return nil
	})
}

// status reads any kind's status as a Queue's, which has the most.
func (s *space) status(name string) (status v1alpha1.QueueStatus, generation int64) {
	s.Helper()
	object, err := s.get(name)
	s.Must(err)
	fields, _ := object.Object["status"].(map[string]any)
	s.Must(runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &status))
	return status, object.GetGeneration()
}

// await waits until a condition is true of the current generation, with that reason unless it is empty.
func (s *space) await(name, kind, reason string) (message string) {
	s.Helper()
	s.Eventually(func() error {
		status, generation := s.status(name)
		condition := meta.FindStatusCondition(status.Conditions, kind)
		if status.ObservedGeneration != generation || condition == nil || condition.Status != metav1.ConditionTrue || reason != "" && condition.Reason != reason {
			return fmt.Errorf("%s is not %s %s: %+v", name, kind, reason, status.Status)
		}
		message = condition.Message
		return nil
	})
	return message
}

func (s *space) awaitReady(names ...string) {
	s.Helper()
	for _, name := range names {
		s.await(name, v1alpha1.ConditionReady, "")
	}
}

func (s *space) awaitWaiting(name, reason string) string {
	s.Helper()
	return s.await(name, v1alpha1.ConditionReconciling, reason)
}

func (s *space) awaitStalled(name, reason string) string {
	s.Helper()
	return s.await(name, v1alpha1.ConditionStalled, reason)
}

// awaitCounts waits for a Queue's status to show "messages unacked consumers", with - for none.
func (s *space) awaitCounts(name, want string) {
	s.Helper()
	s.Eventually(func() error {
		status, _ := s.status(name)
		var got []string
		for _, count := range []*int64{status.Messages, status.Unacked, status.Consumers} {
			got = append(got, "-")
			if count != nil {
				got[len(got)-1] = fmt.Sprint(*count)
			}
		}
		return differ(name+" counts", strings.Join(got, " "), want)
	})
}

// awaitStatus waits until kubectl prints this for a JSONPath template.
func (s *space) awaitStatus(name, template, want string) {
	s.Helper()
	s.Eventually(func() error {
		object, err := s.get(name)
		s.Must(err)
		path := jsonpath.New(name).AllowMissingKeys(true)
		var got strings.Builder
		s.Must(errors.Join(path.Parse(template), path.Execute(&got, object.Object)))
		return differ(name+" "+template, got.String(), want)
	})
}

func (s *space) putSecret(name, key, value string) {
	s.Helper()
	secret := s.blank("Secret/" + name)
	secret.Object["stringData"] = map[string]any{key: value}
	s.Must(api.Apply(s.Context(), client.ApplyConfigurationFromUnstructured(secret), client.FieldOwner("test"), client.ForceOwnership))
}

func (s *space) secret(name string) *corev1.Secret {
	s.Helper()
	secret := &corev1.Secret{}
	s.Eventually(func() error {
		return api.Get(s.Context(), s.Key(name), secret)
	})
	return secret
}

func differ[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s: got %v, want %v", what, got, want)
	}
	return nil
}

func (s *space) contains(text, part string) {
	s.Helper()
	if !strings.Contains(text, part) {
		s.Fatalf("%q lacks %q", text, part)
	}
}
