// Package controllers puts the operator together, for its binary, the tests and the demo.
package controllers

import (
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/controllers/broker"
	"github.com/warren-mq/warren/controllers/links"
	"github.com/warren-mq/warren/controllers/shovel"
	"github.com/warren-mq/warren/controllers/status"
	"github.com/warren-mq/warren/controllers/topology"
)

// Options configure the operator. Only Image is required.
type Options struct {
	// Image runs the Shovels, and the Brokers that name none.
	Image string
	// Namespaces are those to serve. Empty is all.
	Namespaces []string
	// QPS limits the requests per second for each kind. Zero leaves it to the
	// API server's priority and fairness.
	QPS float32

	// Dial reaches Services and pods. Nil dials them directly.
	Dial links.DialFunc

	// Manager holds the settings that belong to the process: leader election,
	// metrics, probes, the logger. Metrics are off unless they have an address.
	Manager manager.Options
}

// NewScheme knows Kubernetes' kinds and Warren's.
func NewScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	return scheme, errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme))
}

// NewManager returns the whole operator, ready to start.
func NewManager(config *rest.Config, options Options) (manager.Manager, error) {
	if options.Image == "" {
		return nil, errors.New("the operator needs a default broker image")
	}
	settings := options.Manager
	var err error
	if settings.Scheme, err = NewScheme(); err != nil {
		return nil, err
	}
	settings.Cache = cacheOptions(options.Namespaces)
	settings.Client.FieldOwner = v1alpha1.ManagedByOperator
	// A test or the demo may start one operator after another in a process.
	settings.Controller.SkipNameValidation = new(true)
	if settings.Metrics.BindAddress == "" {
		settings.Metrics.BindAddress = "0"
	}

	mgr, err := manager.New(limited(config, options.QPS), settings)
	if err != nil {
		return nil, err
	}
	if settings.Metrics.BindAddress != "0" {
		if err := mgr.Add(status.NewReadiness(mgr.GetCache(), settings.Scheme)); err != nil {
			return nil, err
		}
	}
	pool := links.NewPool(options.Dial)
	return mgr, errors.Join(
		mgr.Add(pool),
		broker.Setup(mgr, pool, options.Image),
		topology.Setup(mgr, pool, options.Namespaces, options.Image),
		shovel.Setup(mgr, pool, options.Image),
	)
}

func limited(config *rest.Config, qps float32) *rest.Config {
	config = rest.CopyConfig(config)
	config.QPS, config.Burst = -1, 0
	if qps > 0 {
		config.QPS, config.Burst = qps, int(2*qps)+1
	}
	return config
}

// cacheOptions keep out of memory whatever the operator did not create.
// The Secrets that users supply are followed one by one: see package secrets.
func cacheOptions(namespaces []string) cache.Options {
	options := cache.Options{
		DefaultTransform: cache.TransformStripManagedFields(),
		ByObject:         map[client.Object]cache.ByObject{},
	}
	ours := labels.SelectorFromSet(labels.Set{v1alpha1.LabelManagedBy: v1alpha1.ManagedByOperator})
	for _, kind := range append(broker.ChildKinds(), &appsv1.Deployment{}) {
		options.ByObject[kind] = cache.ByObject{Label: ours}
	}
	if len(namespaces) > 0 {
		options.DefaultNamespaces = map[string]cache.Config{}
		for _, namespace := range namespaces {
			options.DefaultNamespaces[namespace] = cache.Config{}
		}
	}
	return options
}
