package lint

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/plugin/desired"
	"github.com/warren-mq/warren/plugin/manifest"
	"github.com/warren-mq/warren/topology/declare"
)

// checkTenants reports what the operator would refuse to namespaces other than the Broker's own.
// What the manifests do not show, such as a namespace's labels, is taken to be in order.
func (l *linter) checkTenants(broker *desired.Broker) {
	t := tenancy{l, broker, map[[2]string]string{}}
	for _, vhost := range broker.VHosts {
		if t.admits(vhost.Source) && vhost.Spec.Name == v1alpha1.DefaultVHost {
			t.reserve(vhost.Source, "spec.name", `declare the virtual host "/"`)
		}
	}
	for _, user := range broker.Users {
		t.checkUser(user)
	}
	for _, policy := range broker.Policies {
		t.checkPolicy(policy)
	}
	for _, x := range broker.Exchanges {
		t.needFullAccess(x.Source, x.Spec.VHost)
	}
	for _, q := range broker.Queues {
		t.queueNamespaces[[2]string{q.Spec.VHost, q.Spec.Name}] = q.Source.GetNamespace()
	}
	for _, q := range broker.Queues {
		t.checkQueue(q)
	}
	for _, b := range broker.Bindings {
		t.checkBinding(b)
	}
	for _, s := range broker.Shovels {
		if s.Spec.To.URISecretRef == nil || s.Spec.From.URISecretRef == nil && s.Spec.From.Exchange != "" {
			t.needFullAccess(s.Source, s.Spec.VirtualHost())
		} else if t.admits(s.Source) {
			t.subscription(s.Source, "spec.vhost", s.Spec.VirtualHost())
		}
	}
}

type tenancy struct {
	*linter
	broker *desired.Broker
	// queueNamespaces gives the namespace of each Queue, by virtual host and name.
	queueNamespaces map[[2]string]string
}

func (t tenancy) refuse(d *manifest.Document, rule, field, format string, args ...any) {
	t.problems = append(t.problems, d.Problem(rule, field, format, args...))
}

// reserve reports an act that is not for tenants.
func (t tenancy) reserve(d *manifest.Document, field, act string) {
	t.refuse(d, Forbidden, field, "only the Broker's own namespace, %s, may %s", t.broker.Ref.Namespace, act)
}

// admits says whether a resource is a tenant's, and may use the broker. It reports one that may not.
func (t tenancy) admits(d *manifest.Document) bool {
	namespace, admission := d.GetNamespace(), t.broker.Admission
	switch {
	case namespace == t.broker.Ref.Namespace:
	case admission != nil && !t.maySelect(admission.Namespaces, namespace):
		t.refuse(d, NamespaceNotAllowed, "spec.brokerRef", "the spec.allowedNamespaces of Broker %s does not select the namespace %s", t.broker.Ref, namespace)
	case admission != nil && admission.External:
		t.refuse(d, NamespaceNotAllowed, "spec.brokerRef", "the Broker %s is external, so only its own namespace may use it", t.broker.Ref)
	default:
		return true
	}
	return false
}

// maySelect goes by the name alone for a namespace whose labels are unknown.
func (t tenancy) maySelect(selector labels.Selector, namespace string) bool {
	given, known := t.state.Namespaces[namespace]
	all := labels.Merge(given, labels.Set{corev1.LabelMetadataName: namespace})
	requirements, selects := selector.Requirements()
	return selects && !slices.ContainsFunc(requirements, func(r labels.Requirement) bool {
		return (known || all.Has(r.Key())) && !r.Matches(all)
	})
}

// subscription returns the entries of sharedWith that select a tenant, if subscribing is all that it may do
// in a virtual host. It reports a tenant that may do nothing there.
func (t tenancy) subscription(d *manifest.Document, field, vhost string) (shares []v1alpha1.Share) {
	owner := t.broker.VHost(vhost)
	if owner.Source == nil {
		if vhost == v1alpha1.DefaultVHost && !t.assumed(vhost) {
			t.reserve(d, field, `use the virtual host "/", unless a VirtualHost shares it`)
		}
		return nil
	}
	if owner.Source.GetNamespace() == d.GetNamespace() {
		return nil
	}
	for _, share := range owner.Spec.SharedWith {
		if selector, err := share.NamespaceSelector.Selector(); err != nil || !t.maySelect(selector, d.GetNamespace()) {
			continue
		}
		if share.Access == v1alpha1.AccessFull {
			return nil
		}
		shares = append(shares, share)
	}
	if shares == nil {
		t.refuse(d, Forbidden, field, "the virtual host %q belongs to the namespace %s, and its sharedWith does not select %s", vhost, owner.Source.GetNamespace(), d.GetNamespace())
	}
	return shares
}

func (t tenancy) needFullAccess(d *manifest.Document, vhost string) {
	if t.admits(d) && t.subscription(d, "spec.vhost", vhost) != nil {
		t.refuseSubscriber(d, vhost, declare.Violation{Field: "spec.vhost", Rule: "have only Queues, Bindings and Users there"})
	}
}

func (t tenancy) checkPolicy(policy desired.Declared[control.Policy]) {
	d := policy.Source
	switch {
	case !policy.Spec.Operator && policy.Spec.VHost != "":
		t.needFullAccess(d, policy.Spec.VHost)
	case !t.admits(d):
	case policy.Spec.Operator:
		t.reserve(d, "spec.enforce", "enforce a Policy")
	default:
		t.reserve(d, "spec.allVirtualHosts", "give a Policy to all virtual hosts")
	}
}

func (t tenancy) checkQueue(q desired.Declared[declare.Queue]) {
	if !t.admits(q.Source) {
		return
	}
	shares := t.subscription(q.Source, "spec.vhost", q.Spec.VHost)
	if shares == nil {
		return
	}
	isOthers := func(queue string) bool { return t.isOthers(q.Source, q.Spec.VHost, queue) }
	for _, violation := range q.Spec.SubscriberViolations(shares, isOthers) {
		t.refuseSubscriber(q.Source, q.Spec.VHost, violation)
	}
}

func (t tenancy) refuseSubscriber(d *manifest.Document, vhost string, violation declare.Violation) {
	t.refuse(d, Forbidden, violation.Field, "a subscriber to the virtual host %q may %s", vhost, violation.Rule)
}

// isOthers says whether the manifests show a queue to be of another namespace than a resource's.
func (t tenancy) isOthers(d *manifest.Document, vhost, queue string) bool {
	namespace, known := t.queueNamespaces[[2]string{vhost, queue}]
	return known && namespace != d.GetNamespace()
}

func (t tenancy) checkBinding(b desired.Declared[declare.Binding]) {
	if !t.admits(b.Source) {
		return
	}
	var exchanges []v1alpha1.ShortString
	for _, share := range t.subscription(b.Source, "spec.vhost", b.Spec.VHost) {
		exchanges = append(exchanges, share.Exchanges...)
	}
	if exchanges == nil {
		return
	}
	if !slices.Contains(exchanges, v1alpha1.ShortString(b.Spec.Source)) {
		t.refuse(b.Source, Forbidden, "spec.source", "the virtual host %q shares only the exchanges %q", b.Spec.VHost, exchanges)
	}
	if b.Spec.ToExchange || t.isOthers(b.Source, b.Spec.VHost, b.Spec.Destination) {
		t.refuse(b.Source, Forbidden, "spec.destination", "a subscriber may bind only its own Queues")
	}
}

func (t tenancy) checkUser(user desired.Declared[desired.User]) {
	if !t.admits(user.Source) {
		return
	}
	for _, tag := range user.Spec.Tags {
		if v1alpha1.UserTag(tag) != v1alpha1.TagManagement && v1alpha1.UserTag(tag) != v1alpha1.TagPolicymaker {
			t.reserve(user.Source, "spec.tags", "give the tag "+tag)
		}
	}
	for index, permission := range user.Spec.Permissions {
		shares := t.subscription(user.Source, fmt.Sprintf("spec.permissions[%d].vhost", index), permission.VHost)
		if shares != nil && len(user.Spec.Tags) > 0 {
			t.refuseSubscriber(user.Source, permission.VHost, declare.SubscriberTags)
		}
	}
}
