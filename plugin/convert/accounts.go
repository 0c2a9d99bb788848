package convert

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/topology"
)

func (c *converter) addVHost(vhost definitions.VHost) {
	id := identity{control.KindVirtualHost, "", vhost.Name}
	var settings topology.VHostSettings
	vhost.ApplyTo(&settings)
	resource := &v1alpha1.VirtualHost{ObjectMeta: c.metadata(id, vhost.Name)}
	resource.Spec = v1alpha1.VirtualHostSpec{BrokerRef: c.broker, Name: unless(vhost.Name, resource.Name), DeletionPolicy: c.originals[id].deletion}
	if settings.Protected || vhost.Name == v1alpha1.DefaultVHost {
		resource.Spec.DeletionPolicy = v1alpha1.DeletionRetain
	}
	fields := &extras{Result: c.Result, id: id}
	if settings.Tracing {
		fields.add("tracing", true)
	}
	if settings.Description != "" && settings.Description != "Default virtual host" {
		fields.add("description", settings.Description)
	}
	if len(settings.Tags) > 0 {
		fields.add("tags", slices.Compact(slices.Sorted(slices.Values(settings.Tags))))
	}
	// RabbitMQ exports classic for a virtual host that chose nothing.
	if settings.DefaultQueueType != "" && settings.DefaultQueueType != topology.Classic {
		fields.add("defaultQueueType", settings.DefaultQueueType)
	}
	addLimits(fields, settings.Limits)
	// The default virtual host needs a resource only to hold settings.
	if vhost.Name != v1alpha1.DefaultVHost || len(fields.set) > 0 {
		c.add(id, "VirtualHost", resource, fields)
	}
}

func addLimits(fields *extras, limits topology.Limits) {
	if limits.Storage != nil {
		fields.add("limits.storage", byteSize(*limits.Storage))
	}
	for path, limit := range map[string]*int64{"limits.queues": limits.Queues, "limits.connections": limits.Connections, "limits.channels": limits.Channels} {
		if limit != nil {
			fields.add(path, *limit)
		}
	}
}

func (c *converter) addUsers(plan *definitions.Plan) {
	type holder struct{ user, vhost string }
	topics := map[holder][]v1alpha1.TopicPermission{}
	for _, p := range plan.TopicPermissions {
		key := holder{p.User, p.VHost}
		topics[key] = append(topics[key], v1alpha1.TopicPermission{Exchange: v1alpha1.ShortString(p.Exchange), Write: p.Write, Read: p.Read})
	}
	permissions := map[string][]v1alpha1.Permission{}
	for _, p := range plan.Permissions {
		permissions[p.User] = append(permissions[p.User], v1alpha1.Permission{
			VHost: v1alpha1.ShortString(p.VHost), Configure: p.Configure, Write: p.Write, Read: p.Read, Topics: topics[holder{p.User, p.VHost}],
		})
		delete(topics, holder{p.User, p.VHost})
	}
	for _, p := range plan.TopicPermissions {
		if topics[holder{p.User, p.VHost}] != nil {
			c.note(identity{"topic permission", p.VHost, p.User}, "left out: it narrows a permission, and that is not in the input")
		}
	}
	for _, user := range plan.Users {
		c.addUser(user, permissions[user.Name])
		delete(permissions, user.Name)
	}
	for _, user := range slices.Sorted(maps.Keys(permissions)) {
		c.note(identity{"permission", "", user}, "left out: permissions are part of a User, and this user is not in the input")
	}
}

func (c *converter) addUser(user definitions.User, permissions []v1alpha1.Permission) {
	id := identity{control.KindUser, "", user.Name}
	original, fromResource := c.originals[id]
	if user.Name == "guest" && !fromResource {
		c.leaveOut(id, "there is no guest under the operator")
		return
	}
	resource := &v1alpha1.User{ObjectMeta: c.metadata(id, user.Name)}
	c.avoidSecrets(id, resource, original.password)
	resource.Spec = v1alpha1.UserSpec{
		BrokerRef: c.broker, Name: unless(user.Name, resource.Name),
		Tags: c.tags(id, user.Tags), Permissions: permissions, PasswordSecretRef: original.password,
	}
	if user.Password != nil {
		resource.Spec.PasswordSecretRef = &v1alpha1.PasswordSecretRef{Name: resource.Name + "-password", Key: corev1.BasicAuthPasswordKey}
	}
	var limits topology.Limits
	definitions.UserLimits.Apply(user.Limits, &limits)
	fields := &extras{Result: c.Result, id: id}
	addLimits(fields, limits)
	switch {
	case !c.add(id, "User", resource, fields):
	case user.Password != nil:
		c.Objects = append(c.Objects, &corev1.Secret{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
			ObjectMeta: metav1.ObjectMeta{Name: resource.Spec.PasswordSecretRef.Name, Namespace: resource.Namespace},
			StringData: map[string]string{corev1.BasicAuthPasswordKey: *user.Password},
		})
		c.note(id, "its password is in the output, in a Secret: keep that out of Git")
	case original.passwordless:
		c.note(id, "its passwordHash is empty, so no password in its Secret logs in; a User always has one, and it gets a random one in the Secret %s", resource.SecretName())
	case original.password == nil:
		c.note(id, "it gets a new password, in the Secret %s; to keep the old one, set passwordSecretRef", resource.SecretName())
	}
}

// avoidSecrets renames a User if the Secret that the operator would write for it is somebody else's.
func (c *converter) avoidSecrets(id identity, user *v1alpha1.User, password *v1alpha1.PasswordSecretRef) {
	taken := user.SecretName()
	if password != nil && password.Name == taken || c.secrets[types.NamespacedName{Namespace: user.Namespace, Name: taken}] != nil {
		user.Name += "-warren"
		c.note(id, "the Secret %s exists, so the User is named %s, and applications find its login in %s", taken, user.Name, user.SecretName())
	}
}

func (c *converter) tags(id identity, given []string) (tags []v1alpha1.UserTag) {
	for _, name := range given {
		switch tag := v1alpha1.UserTag(name); tag {
		case v1alpha1.TagManagement, v1alpha1.TagPolicymaker, v1alpha1.TagMonitoring, v1alpha1.TagAdministrator:
			tags = append(tags, tag)
		default:
			c.note(id, "a User cannot have the tag %q", name)
		}
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}
