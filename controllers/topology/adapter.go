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
	// previous names the object that a resource's status says it last declared, if it may differ from identify's.
	previous(R) (control.ObjectID, bool)
	// heldBefore says whether an edit can have moved a resource on from another object to the one that it names.
	heldBefore(named, other control.ObjectID) bool
	// permits says whether a namespace with that access to the virtual host may have the resource.
	permits(at site, resource R, access access) error
	// revoke takes away what an object gives a namespace and it may no longer have: see site.access.
	// shared says that the object was declared in another namespace's virtual host.
	revoke(ctx context.Context, at site, namespace string, object links.Object, shared bool) error
	// applied is called when a resource is in force and holds nothing else.
	applied(at site, resource R)
	// forget drops what is kept in memory for a resource that is gone.
	forget(types.NamespacedName)
}

// reporting is an adapter whose kind shows in its status what the broker says of the object.
type reporting[R resource] interface {
	// report sets those fields. An empty object clears them, and the site may then be empty too.
	report(at site, resource R, object links.Object)
}

// plain supplies an adapter's optional methods.
type plain[R resource] struct{}

func (plain[R]) needs(R) []control.ObjectID                                     { return nil }
func (plain[R]) previous(R) (id control.ObjectID, ok bool)                      { return id, false }
func (plain[R]) heldBefore(_, _ control.ObjectID) bool                          { return false }
func (plain[R]) revoke(context.Context, site, string, links.Object, bool) error { return nil }
func (plain[R]) applied(site, R)                                                {}
func (plain[R]) forget(types.NamespacedName)                                    {}

func (plain[R]) permits(_ site, _ R, access access) error {
	if access.subscribes() {
		return access.forbids("declare only Queues, Bindings and Users there")
	}
	return nil
}

// kept says why an object outlives its resource.
type kept string

func (k kept) Error() string { return string(k) }

const (
	// keptByPolicy was asked for, and so needs no warning.
	keptByPolicy kept = "its deletionPolicy is Retain"
	keptNotEmpty kept = "it holds messages"
)
