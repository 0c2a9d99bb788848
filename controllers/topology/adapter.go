package topology

import (
	"context"

	"k8s.io/apimachinery/pkg/types"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/links"
	"github.com/warren-mq/warren/controllers/status"
)

// resource is a pointer to any of the topology kinds.
type resource interface {
	status.Object
	BrokerRef() v1alpha1.BrokerRef
	TopologyStatus() *v1alpha1.TopologyStatus
}

// adapter is what differs between the kinds.
type adapter[R resource] interface {
	// identify names the object that a resource claims.
	identify(R) control.ObjectID
	// apply creates the object or changes it in place, and marks it. The
	// caveat, if any, goes into the Ready condition.
	apply(ctx context.Context, at site, resource R, mark string) (caveat string, err error)
	// remove carries out the deletion policy on an object that the resource
	// owns. It returns kept when the object is to be released instead.
	remove(ctx context.Context, at site, resource R, object links.Object) error

	// The rest are optional: see plain.

	// needs lists the objects, besides its virtual host, whose coming and going concern a resource.
	needs(R) []control.ObjectID
	// previous names the object last declared on an external broker, if it may differ from identify's.
	previous(R) (control.ObjectID, bool)
	// observe fills in the kind's own status at the end of a reconcile. The site is empty if it was not reached.
	observe(at site, resource R, applied bool)
	// evict takes away what a resource gave a namespace that is no longer allowed.
	evict(ctx context.Context, at site, object links.Object) error
	// forget drops what is kept in memory for a resource that is gone.
	forget(types.NamespacedName)
}

// plain supplies an adapter's optional methods.
type plain[R resource] struct{}

func (plain[R]) needs(R) []control.ObjectID                      { return nil }
func (plain[R]) previous(R) (id control.ObjectID, ok bool)       { return id, false }
func (plain[R]) observe(site, R, bool)                           {}
func (plain[R]) evict(context.Context, site, links.Object) error { return nil }
func (plain[R]) forget(types.NamespacedName)                     {}

// kept says why an object outlives its resource.
type kept string

func (k kept) Error() string { return string(k) }

const (
	// keptByPolicy was asked for, and so needs no warning.
	keptByPolicy kept = "its deletionPolicy is Retain"
	keptNotEmpty kept = "it holds messages"
)
