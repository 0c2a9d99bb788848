package topology

import (
	"context"
	"fmt"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/links"
	"github.com/warren-mq/warren/topology"
	"github.com/warren-mq/warren/topology/declare"
)

type virtualHosts struct{ plain[*v1alpha1.VirtualHost] }

func (virtualHosts) identify(vhost *v1alpha1.VirtualHost) control.ObjectID {
	return vhostID(vhost.AMQPName())
}

func (v virtualHosts) permits(at site, vhost *v1alpha1.VirtualHost, _ access) error {
	return at.checkName(vhost.Namespace, v.identify(vhost))
}

func (virtualHosts) apply(ctx context.Context, at site, vhost *v1alpha1.VirtualHost, mark string) (caveat string, err error) {
	d, err := declare.ForVirtualHost(vhost)
	if err != nil {
		return "", invalidArguments(err)
	}
	d.ManagedBy = mark
	var tenant control.Tenant
	if at.isTenant(vhost.Namespace) {
		if tenant, err = at.tenant(ctx, vhost.Namespace); err != nil {
			return "", err
		}
	}
	d.Settings.Tenant = tenant.Name
	if at.Level() < declare.NewerLevel {
		d.Settings = nil
		if tenant.Limits != (topology.Limits{}) {
			caveat = fmt.Sprintf(" The Broker's spec.tenantLimits are not in force until it is at feature level %d.", declare.NewerLevel)
		}
	}
	_, err = links.Call(ctx, at.Session, control.PutVirtualHost, d)
	return caveat, err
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
	return unlessNotEmpty(err)
}

func (virtualHosts) report(at site, vhost *v1alpha1.VirtualHost, object links.Object) {
	vhost.Status.Usage = usage(object.Quota)
	vhost.Status.TenantUsage = tenantUsage(at, object)
}
