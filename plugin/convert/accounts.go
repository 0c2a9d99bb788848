package convert

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/control"
)

func (c *converter) addVHost(name string) {
	if name == v1alpha1.DefaultVHost {
		return
	}
	id := identity{control.KindVirtualHost, "", name}
	resource := &v1alpha1.VirtualHost{ObjectMeta: c.metadata(id, name)}
	resource.Spec = v1alpha1.VirtualHostSpec{BrokerRef: c.broker, Name: unless(name, resource.Name), DeletionPolicy: c.originals[id].deletion}
	c.add(id, "VirtualHost", resource)
}

func (c *converter) addUsers(plan *definitions.Plan) {
	permissions := map[string][]v1alpha1.Permission{}
	for _, p := range plan.Permissions {
		permissions[p.User] = append(permissions[p.User], v1alpha1.Permission{
			VHost: v1alpha1.ShortString(p.VHost), Configure: p.Configure, Write: p.Write, Read: p.Read,
		})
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
	resource.Spec = v1alpha1.UserSpec{
		BrokerRef: c.broker, Name: unless(user.Name, resource.Name),
		Tags: c.tags(id, user.Tags), Permissions: permissions, PasswordSecretRef: original.password,
	}
	if user.Password != nil {
		resource.Spec.PasswordSecretRef = &v1alpha1.PasswordSecretRef{Name: resource.Name + "-password", Key: corev1.BasicAuthPasswordKey}
	}
	switch {
	case !c.add(id, "User", resource):
	case user.Password != nil:
		c.Objects = append(c.Objects, &corev1.Secret{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
			ObjectMeta: metav1.ObjectMeta{Name: resource.Spec.PasswordSecretRef.Name, Namespace: resource.Namespace},
			StringData: map[string]string{corev1.BasicAuthPasswordKey: *user.Password},
		})
		c.note(id, "its password is in the output, in a Secret: keep that out of Git")
	case original.password == nil:
		c.note(id, "it gets a new password, in the Secret %s; to keep the old one, set passwordSecretRef", resource.SecretName())
	}
}

func (c *converter) tags(id identity, given []string) (tags []v1alpha1.UserTag) {
	for _, name := range given {
		switch tag := v1alpha1.UserTag(name); tag {
		case v1alpha1.TagManagement, v1alpha1.TagMonitoring, v1alpha1.TagAdministrator:
			tags = append(tags, tag)
		case "policymaker": // It is management, and the right to set policies.
			tags = append(tags, v1alpha1.TagManagement)
		default:
			c.note(id, "a User cannot have the tag %q", name)
		}
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}
