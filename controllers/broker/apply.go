package broker

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/controllers/broker/children"
)

// annotationApplied is a digest of what was last applied. It reveals a field
// that is no longer wanted, which comparing the wanted fields cannot.
const annotationApplied = "messaging.warren.dev/applied"

// object is a pointer to a Kubernetes object.
type object[T any] interface {
	*T
	client.Object
}

func orNil[T any, P object[T]](child P) client.Object {
	if child == nil {
		return nil
	}
	return child
}

// readChild returns nil if there is no such object, and a Conflict if it is not the Broker's.
func readChild[T any, P object[T]](ctx context.Context, r *reconciler, broker string, key client.ObjectKey) (P, error) {
	child := P(new(T))
	err := r.client.Get(ctx, key, child)
	if apierrors.IsNotFound(err) {
		// The cache holds only what has our label.
		err = r.live.Get(ctx, key, child)
	}
	if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	if !belongsTo(child, broker) {
		kind, _ := r.client.GroupVersionKindFor(child)
		if owner := metav1.GetControllerOf(child); owner != nil {
			return nil, stalled("Conflict", "%s %s belongs to %s %s: give the Broker another name", kind.Kind, key.Name, owner.Kind, owner.Name)
		}
		return nil, stalled("Conflict", "%s %s exists and was not created for this Broker: give the Broker another name, or delete that if nothing uses it", kind.Kind, key.Name)
	}
	return child, nil
}

// belongsTo goes by name, not UID, so that a Broker takes back what an earlier one of its name left.
func belongsTo(child client.Object, broker string) bool {
	if owner := metav1.GetControllerOf(child); owner != nil {
		return owner.APIVersion == v1alpha1.GroupVersion.String() && owner.Kind == "Broker" && owner.Name == broker
	}
	labels := child.GetLabels()
	return labels[v1alpha1.LabelManagedBy] == v1alpha1.ManagedByOperator && labels[v1alpha1.LabelBroker] == broker
}

func applyChild[T any, P object[T]](ctx context.Context, r *reconciler, wanted P) error {
	current, err := readChild[T, P](ctx, r, wanted.GetLabels()[v1alpha1.LabelBroker], client.ObjectKeyFromObject(wanted))
	if err != nil {
		return err
	}
	return r.apply(ctx, wanted, orNil(current))
}

// apply sets the fields of wanted by server-side apply, unless current has them
// already. Fields that others have added stay.
func (r *reconciler) apply(ctx context.Context, wanted, current client.Object) error {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(wanted)
	if err != nil {
		return err
	}
	delete(fields, "status")
	child := &unstructured.Unstructured{Object: fields}
	// The digest is open to more readers than a Secret's data, and claim templates never change.
	digested := child.DeepCopy().Object
	delete(digested, "data")
	unstructured.RemoveNestedField(digested, "spec", "volumeClaimTemplates")
	if err := unstructured.SetNestedField(fields, children.Digest(digested), "metadata", "annotations", annotationApplied); err != nil {
		return err
	}

	if current != nil {
		have, err := runtime.DefaultUnstructuredConverter.ToUnstructured(current)
		if err != nil {
			return err
		}
		have["apiVersion"], have["kind"] = fields["apiVersion"], fields["kind"]
		if contains(have, fields) {
			return nil
		}
		child.SetResourceVersion(current.GetResourceVersion())
	}
	err = r.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(child), client.ForceOwnership)
	switch {
	case apierrors.IsInvalid(err):
		return stalled("InvalidSpec", "the API server refuses what the spec asks for: %v", err)
	case err != nil:
		return fmt.Errorf("applying %s %s: %w", child.GetKind(), child.GetName(), err)
	}
	return nil
}

// contains reports whether have has everything in want, both being decoded JSON.
func contains(have, want any) bool {
	switch want := want.(type) {
	case nil:
		return true
	case map[string]any:
		have, _ := have.(map[string]any)
		for key, value := range want {
			// A key added to a selector changes its meaning.
			if !contains(have[key], value) || key == "selector" && !reflect.DeepEqual(have[key], value) {
				return false
			}
		}
		return true
	case []any:
		have, _ := have.([]any)
		for i, item := range want {
			if _, keyed := item.(map[string]any); keyed {
				if !slices.ContainsFunc(have, func(other any) bool { return contains(other, item) }) {
					return false
				}
			} else if len(have) != len(want) || have[i] != item {
				return false
			}
		}
		return true
	default:
		return have == want
	}
}
