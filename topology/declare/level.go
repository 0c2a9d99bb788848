package declare

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/topology"
)

// NewerLevel is the feature level that brought policies, limits and the other NewerFields.
const NewerLevel = 2

// NewerFields lists the paths of a resource's fields that need NewerLevel. A broker
// of the first release would accept most of them and do nothing.
func NewerFields(resource runtime.Object) []string {
	var fields []string
	add := func(path string, set bool) {
		if set {
			fields = append(fields, path)
		}
	}
	switch resource := resource.(type) {
	case *v1alpha1.Queue:
		add("spec.type: stream", resource.Spec.Type == v1alpha1.QueueStream)
		return append(fields, queueArguments(resource.Spec).newer(topology.Queues)...)
	case *v1alpha1.Exchange:
		kind, args := exchangeArguments(resource.Spec)
		return args.newer((&topology.Exchange{Type: kind}).Class())
	case *v1alpha1.Policy:
		add("kind: Policy", true)
	case *v1alpha1.VirtualHost:
		spec := resource.Spec
		add("spec.tracing", spec.Tracing)
		add("spec.description", spec.Description != "")
		add("spec.tags", len(spec.Tags) > 0)
		add("spec.defaultQueueType", spec.DefaultQueueType != "")
		add("spec.limits", spec.Limits != nil && *spec.Limits != v1alpha1.VirtualHostLimits{})
		add("spec.sharedWith", len(spec.SharedWith) > 0)
	case *v1alpha1.User:
		spec := resource.Spec
		add("spec.tags: policymaker", slices.Contains(spec.Tags, v1alpha1.TagPolicymaker))
		add("spec.limits", spec.Limits != nil && *spec.Limits != v1alpha1.UserLimits{})
		for i, permission := range spec.Permissions {
			add(fmt.Sprintf("spec.permissions[%d].topics", i), len(permission.Topics) > 0)
		}
	}
	return fields
}

func (s *settings) newer(class topology.Class) (fields []string) {
	for _, name := range slices.Sorted(maps.Keys(s.table)) {
		if setting := topology.ByArgument(class, name); setting != nil && setting.Level >= NewerLevel {
			fields = append(fields, s.path(name))
		}
	}
	return fields
}
