package topology

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/controllers/status"
	"github.com/warren-mq/warren/topology/declare"
)

// access is what a namespace may do in a virtual host.
type access struct {
	vhost string
	// sharedBy is the namespace whose VirtualHost gives the access, if that is another.
	sharedBy string
	// exchanges are those that a subscriber may bind to. There are none for any other.
	exchanges []v1alpha1.ShortString
	// shares are the entries that make it a subscriber.
	shares []v1alpha1.Share
}

func (a access) subscribes() bool { return len(a.exchanges) > 0 }

func (a access) forbids(format string, args ...any) error {
	return status.Stalled(ReasonForbidden, "This namespace only subscribes to the virtual host %q, and may %s.", a.vhost, fmt.Sprintf(format, args...))
}

// access says what a namespace may do in a virtual host, as far as the View knows, or why it may do nothing.
func (s site) access(ctx context.Context, namespace, name string) (access, error) {
	vhost, _ := s.Lookup(vhostID(name))
	switch {
	case !s.hasVHost(name), s.isTenant(namespace) && vhost.ManagedBy == "" && namespaceOf(vhost.ReleasedBy) == namespace:
		return access{}, status.Waiting(ReasonVirtualHostNotFound, "Waiting for the virtual host %q. Declare it with a VirtualHost in this namespace.", name)
	case !s.isTenant(namespace), namespaceOf(vhost.ManagedBy) == namespace:
		return access{vhost: name}, nil
	}
	shares, err := s.sharesWith(ctx, namespace, vhost.ManagedBy)
	switch {
	case err != nil:
		return access{}, err
	case len(shares) > 0 && s.Level() < declare.NewerLevel:
		return access{}, needsNewerLevel(fmt.Sprintf("the spec.sharedWith of the virtual host %q", name))
	case len(shares) == 0 && name == v1alpha1.DefaultVHost:
		return access{}, status.Stalled(ReasonForbidden,
			"The Broker's own namespace has not shared the virtual host %q with this one. Declare a VirtualHost in this namespace, and name that.", name)
	case len(shares) == 0:
		return access{}, status.Stalled(ReasonForbidden,
			"The virtual host %q was not declared by this namespace, nor shared with it. Name one that was, or ask its owner for an entry in spec.sharedWith.", name)
	}
	given := access{vhost: name, sharedBy: namespaceOf(vhost.ManagedBy)}
	if !slices.ContainsFunc(shares, func(share v1alpha1.Share) bool { return share.Access == v1alpha1.AccessFull }) {
		given.shares = shares
		for _, share := range shares {
			given.exchanges = append(given.exchanges, share.Exchanges...)
		}
	}
	return given, nil
}

// errOwnerUnserved is the answer for a virtual host whose sharedWith cannot be read. It takes nothing away.
var errOwnerUnserved = status.Stalled(ReasonForbidden, "The virtual host belongs to a namespace that the operator does not serve, so its spec.sharedWith cannot be read. Nothing was changed.")

// sharesWith lists the entries that select a namespace, of the VirtualHost with that mark.
func (s site) sharesWith(ctx context.Context, namespace, mark string) ([]v1alpha1.Share, error) {
	if mark == "" {
		return nil, nil
	}
	_, key := parseMark(mark)
	if !s.cluster.serves(key.Namespace) {
		return nil, errOwnerUnserved
	}
	owner := &v1alpha1.VirtualHost{}
	switch err := s.cluster.client.Get(ctx, key, owner, client.UnsafeDisableDeepCopy); {
	case apierrors.IsNotFound(err):
		// The virtual host is about to be released, or has been handed over.
		return nil, status.Postponed(250 * time.Millisecond)
	case err != nil:
		return nil, err
	}
	namespaceLabels, err := s.cluster.labelsOf(ctx, namespace)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(owner.Spec.SharedWith), func(share v1alpha1.Share) bool { return !selects(share, namespaceLabels) }), nil
}

func selects(share v1alpha1.Share, namespace labels.Labels) bool {
	selector, err := share.NamespaceSelector.Selector()
	return err == nil && selector.Matches(namespace)
}

// lostAccess says whether a namespace is shut out of the broker or of a virtual host, or has
// an access there that is no longer enough.
func (s site) lostAccess(ctx context.Context, namespace, vhost string, enough func(access) bool) (bool, error) {
	var now access
	err := s.checkNamespace(ctx, namespace)
	if err == nil {
		now, err = s.access(ctx, namespace, vhost)
	}
	switch {
	case errors.Is(err, errOwnerUnserved):
		return false, nil
	case isVerdict(err):
		return true, nil
	default:
		return err == nil && !enough(now), err
	}
}
