package lint

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/plugin/desired"
	"github.com/warren-mq/warren/plugin/manifest"
)

// checkTenants reports what the operator would refuse to namespaces other than the Broker's own.
// What the manifests do not show, such as a namespace's labels, is taken to be in order.
func (l *linter) checkTenants(broker *desired.Broker) {
	t := tenancy{l, broker}
	for _, vhost := range broker.VHosts {
		t.admits(vhost.Source)
	}
	for _, user := range broker.Users {
		if t.admits(user.Source) {
			t.checkUser(user)
		}
	}
	for _, x := range broker.Exchanges {
		t.checkObject(x.Source, x.Spec.VHost)
	}
	for _, q := range broker.Queues {
		t.checkObject(q.Source, q.Spec.VHost)
	}
	for _, b := range broker.Bindings {
		t.checkObject(b.Source, b.Spec.VHost)
	}
}

type tenancy struct {
	*linter
	broker *desired.Broker
}

func (t tenancy) refuse(d *manifest.Document, rule, field, format string, args ...any) {
	t.problems = append(t.problems, d.Problem(rule, field, format, args...))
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

func (t tenancy) checkObject(d *manifest.Document, vhost string) {
	if t.admits(d) {
		t.checkVHost(d, "spec.vhost", vhost)
	}
}

func (t tenancy) checkVHost(d *manifest.Document, field, vhost string) {
	if vhost == v1alpha1.DefaultVHost {
		t.refuse(d, Forbidden, field, "only the Broker's own namespace, %s, may use the virtual host %q", t.broker.Ref.Namespace, vhost)
	} else if owner := t.broker.VHost(vhost); owner != nil && owner.GetNamespace() != d.GetNamespace() {
		t.refuse(d, Forbidden, field, "the virtual host %q belongs to the namespace %s", vhost, owner.GetNamespace())
	}
}

func (t tenancy) checkUser(user desired.Declared[desired.User]) {
	for _, tag := range user.Spec.Tags {
		if v1alpha1.UserTag(tag) != v1alpha1.TagManagement {
			t.refuse(user.Source, Forbidden, "spec.tags", "only the Broker's own namespace, %s, may give the tag %s", t.broker.Ref.Namespace, tag)
		}
	}
	for index, permission := range user.Spec.Permissions {
		t.checkVHost(user.Source, fmt.Sprintf("spec.permissions[%d].vhost", index), permission.VHost)
	}
}
