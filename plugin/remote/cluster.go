package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	authorizationv1client "k8s.io/client-go/kubernetes/typed/authorization/v1"
	batchv1client "k8s.io/client-go/kubernetes/typed/batch/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/plugin/manifest"
)

// Cluster is one namespace of a Kubernetes cluster.
type Cluster struct {
	Namespace string
	// LoginSecret names the Secret to log in with, in place of the Broker's default user's.
	LoginSecret string
	// LocalPort is where tunnels listen. 0 picks a free port.
	LocalPort int
	// VHost, if it is set, narrows the choice of a tenant's User.
	VHost string
	// TunnelImage, if it is set, runs a tenant's tunnel pod in place of the operator's image.
	TunnelImage string
	// StartsNoPod refuses what would take a tunnel pod.
	StartsNoPod bool

	config        *rest.Config
	core          *corev1client.CoreV1Client
	batch         *batchv1client.BatchV1Client
	authorization *authorizationv1client.AuthorizationV1Client
	objects       *dynamic.DynamicClient

	mu        sync.Mutex
	tunnelPod *tunnelPod
}

// NewCluster connects to nothing yet. Close it after use.
func NewCluster(config *rest.Config, namespace string) (*Cluster, error) {
	core, coreErr := corev1client.NewForConfig(config)
	batch, batchErr := batchv1client.NewForConfig(config)
	authorization, authorizationErr := authorizationv1client.NewForConfig(config)
	objects, objectsErr := dynamic.NewForConfig(config)
	cluster := &Cluster{Namespace: namespace, config: config, core: core, batch: batch, authorization: authorization, objects: objects}
	return cluster, cmp.Or(coreErr, batchErr, authorizationErr, objectsErr)
}

var errNoSuchKind = errors.New("is Warren's operator installed?")

func (c *Cluster) list(ctx context.Context, resource schema.GroupVersionResource, namespace string) ([]unstructured.Unstructured, error) {
	list, err := c.objects.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("the cluster has no %s: %w", resource.GroupResource(), errNoSuchKind)
	} else if err != nil {
		return nil, err
	}
	return list.Items, nil
}

func (c *Cluster) names(ctx context.Context, resource schema.GroupVersionResource, namespace string) ([]string, error) {
	items, err := c.list(ctx, resource, namespace)
	names := make([]string, len(items))
	for i := range items {
		names[i] = items[i].GetName()
	}
	return names, err
}

var namespaces = corev1.SchemeGroupVersion.WithResource("namespaces")

// Namespaces lists the cluster's namespaces.
func (c *Cluster) Namespaces(ctx context.Context) ([]string, error) {
	return c.names(ctx, namespaces, "")
}

// Brokers lists the namespace's Brokers. For a tenant, which has none, it lists
// as NAMESPACE/NAME those that it uses.
func (c *Cluster) Brokers(ctx context.Context) ([]string, error) {
	names, err := c.names(ctx, v1alpha1.GroupVersion.WithResource("brokers"), c.Namespace)
	if err != nil || len(names) > 0 {
		return names, err
	}
	return c.hosts(ctx)
}

// Broker gets a Broker by NAME or NAMESPACE/NAME, or the namespace's only one for "".
// A tenant that may not read it gets one that has only its name.
func (c *Cluster) Broker(ctx context.Context, name string) (*v1alpha1.Broker, error) {
	if name == "" {
		switch names, err := c.Brokers(ctx); {
		case err != nil:
			return nil, err
		case len(names) == 0:
			return nil, fmt.Errorf("there is no Broker in namespace %s: name another --namespace, or --broker NAMESPACE/NAME", c.Namespace)
		case len(names) > 1:
			return nil, fmt.Errorf("namespace %s uses the Brokers %s: choose one with --broker", c.Namespace, strings.Join(names, ", "))
		default:
			name = names[0]
		}
	}
	namespace := c.Namespace
	if before, after, qualified := strings.Cut(name, "/"); qualified {
		namespace, name = before, after
	}
	object, err := c.objects.Resource(v1alpha1.GroupVersion.WithResource("brokers")).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsForbidden(err) && namespace != c.Namespace {
		return unreadBroker(namespace, name), nil
	}
	if err != nil {
		return nil, fmt.Errorf("namespace %s: %w", namespace, err)
	}
	broker := &v1alpha1.Broker{}
	return broker, manifest.Convert(object.Object, broker)
}

// Resources returns Warren's resources in the namespace, or in all. The oldest come first, since those own what they name.
func (c *Cluster) Resources(ctx context.Context, allNamespaces bool) ([]*manifest.Document, error) {
	namespace := c.Namespace
	if allNamespaces {
		namespace = metav1.NamespaceAll
	}
	var documents []*manifest.Document
	for _, resource := range []string{"brokers", "virtualhosts", "users", "policies", "exchanges", "queues", "bindings", "shovels"} {
		items, err := c.list(ctx, v1alpha1.GroupVersion.WithResource(resource), namespace)
		if errors.Is(err, errNoSuchKind) && (resource == "policies" || resource == "shovels") {
			continue // The first release's operator has neither.
		}
		if err != nil {
			return nil, err
		}
		slices.SortStableFunc(items, func(a, b unstructured.Unstructured) int {
			return a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time)
		})
		documents = append(documents, documentsOf(items)...)
	}
	return documents, nil
}

// NamespaceDocuments returns the Namespace itself, or all of them. It returns none to someone who may not read them.
func (c *Cluster) NamespaceDocuments(ctx context.Context, all bool) ([]*manifest.Document, error) {
	var options metav1.ListOptions
	if !all {
		options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, c.Namespace).String()
	}
	list, err := c.objects.Resource(namespaces).List(ctx, options)
	if apierrors.IsForbidden(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return documentsOf(list.Items), nil
}

func documentsOf(items []unstructured.Unstructured) []*manifest.Document {
	documents := make([]*manifest.Document, len(items))
	for i, item := range items {
		documents[i] = &manifest.Document{Unstructured: item}
	}
	return documents
}
