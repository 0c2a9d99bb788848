package topology

import (
	"context"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/links"
)

type virtualHosts struct{ plain[*v1alpha1.VirtualHost] }

func (virtualHosts) identify(vhost *v1alpha1.VirtualHost) control.ObjectID {
	return vhostID(vhost.AMQPName())
}

func (virtualHosts) apply(ctx context.Context, at site, vhost *v1alpha1.VirtualHost, mark string) (string, error) {
	if at.External() {
		return "", unsupported("manage virtual hosts. Create it on that broker, and delete this resource")
	}
	_, err := links.Call(ctx, at.Session, control.PutVirtualHost, control.VirtualHost{Name: vhost.AMQPName(), ManagedBy: mark})
	return "", err
}

func (virtualHosts) remove(ctx context.Context, at site, vhost *v1alpha1.VirtualHost, object links.Object) error {
	switch {
	case vhost.Spec.DeletionPolicy == v1alpha1.DeletionRetain:
		return keptByPolicy
	case object.ID.Name == v1alpha1.DefaultVHost:
		return kept("every broker has it")
	}
	_, err := links.Call(ctx, at.Session, control.DeleteVirtualHost, control.VirtualHostDeletion{
		Name: object.ID.Name, IfEmpty: vhost.Spec.DeletionPolicy != v1alpha1.DeletionDelete,
	})
	return removal(at, err)
}
