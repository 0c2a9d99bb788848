package declare

import (
	"cmp"
	"fmt"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/topology"
)

// ForVirtualHost is the declaration of a VirtualHost. It has no part for sharedWith, which only the operator acts on.
func ForVirtualHost(resource *v1alpha1.VirtualHost) (control.VirtualHost, error) {
	spec := resource.Spec
	settings := &topology.VHostSettings{Description: spec.Description, DefaultQueueType: topology.QueueType(spec.DefaultQueueType), Tracing: spec.Tracing}
	for _, tag := range spec.Tags {
		settings.Tags = append(settings.Tags, string(tag))
	}
	var err error
	if limits := spec.Limits; limits != nil {
		settings.Limits = topology.Limits{Queues: countLimit(limits.Queues), Connections: countLimit(limits.Connections)}
		settings.Limits.Storage, err = storageLimit("spec.limits.storage", limits.Storage)
	}
	return control.VirtualHost{Name: resource.AMQPName(), Settings: settings}, err
}

// ForTenant is the declaration of a namespace's entry in a Broker's tenantLimits, which is nil if it has none.
func ForTenant(namespace string, limit *v1alpha1.TenantLimit) (control.Tenant, error) {
	if limit == nil {
		return control.Tenant{Name: namespace}, nil
	}
	storage, err := storageLimit("spec.tenantLimits.storage", limit.Storage)
	return control.Tenant{Name: namespace, Limits: topology.Limits{
		Storage: storage, Queues: countLimit(limit.Queues), Connections: countLimit(limit.Connections), VirtualHosts: countLimit(limit.VirtualHosts),
	}}, err
}

// ForUser is the declaration of a User, less its password.
func ForUser(resource *v1alpha1.User) control.User {
	user := control.User{Name: resource.AMQPName()}
	for _, tag := range resource.Spec.Tags {
		user.Tags = append(user.Tags, string(tag))
	}
	for _, p := range resource.Spec.Permissions {
		vhost := cmp.Or(string(p.VHost), v1alpha1.DefaultVHost)
		user.Permissions = append(user.Permissions, control.Permission{VHost: vhost, Configure: p.Configure, Write: p.Write, Read: p.Read})
		for _, topic := range p.Topics {
			user.TopicPermissions = append(user.TopicPermissions, control.TopicPermission{
				VHost: vhost, Exchange: string(topic.Exchange), Write: topic.Write, Read: topic.Read,
			})
		}
	}
	if limits := resource.Spec.Limits; limits != nil {
		user.Limits = topology.Limits{Connections: countLimit(limits.Connections), Channels: countLimit(limits.Channels)}
	}
	return user
}

func countLimit(limit *int32) *int64 {
	if limit == nil {
		return nil
	}
	return new(int64(*limit))
}

func storageLimit(path string, size v1alpha1.ByteSize) (*int64, error) {
	if size == "" {
		return nil, nil
	}
	bytes, err := size.Bytes()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &bytes, nil
}
