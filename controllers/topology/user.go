package topology

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/links"
	"github.com/warren-mq/warren/controllers/secrets"
	"github.com/warren-mq/warren/topology/declare"
)

const userKind = "User"

type users struct {
	plain[*v1alpha1.User]
	client  client.Client
	live    client.Reader
	secrets *secrets.Watcher
	// image is the operator's own.
	image string
}

func (users) identify(user *v1alpha1.User) control.ObjectID {
	return control.ObjectID{Kind: control.KindUser, Name: user.AMQPName()}
}

func (users) needs(user *v1alpha1.User) []control.ObjectID {
	var vhosts []control.ObjectID
	for _, permission := range declare.ForUser(user).Permissions {
		vhosts = append(vhosts, vhostID(permission.VHost))
	}
	return vhosts
}

func (u users) permits(at site, user *v1alpha1.User, _ access) error {
	return at.checkName(user.Namespace, u.identify(user))
}

// apply does as much as it may before it reports what is missing, so that a
// right taken away in the spec never waits for a Secret or a virtual host.
func (u users) apply(ctx context.Context, at site, user *v1alpha1.User, mark string) (caveat string, err error) {
	if err := at.checkTags(user); err != nil {
		return "", err
	}
	d := declare.ForUser(user)
	d.ManagedBy = mark
	current, _ := at.Lookup(u.identify(user))
	vhostErr := confine(ctx, at, user.Namespace, &d, current.User)
	if vhostErr != nil && !isVerdict(vhostErr) {
		return "", vhostErr
	}

	secret, password, secretErr := u.credentials(ctx, user)
	data := user.BindingData(at.broker, password)
	if secretErr == nil {
		spareImmutable(secret, data)
		secretErr = checkWritable(secret, data)
	}
	if secretErr == nil {
		d.Password = &password
	} else if current.ManagedBy != mark || !isVerdict(secretErr) {
		return "", secretErr
	}
	if _, err := links.Call(ctx, at.Session, control.PutUser, d); err != nil || secretErr != nil {
		return "", cmp.Or(err, secretErr)
	}
	if err := u.writeSecret(ctx, user, secret, data); err != nil {
		return "", err
	}
	user.Status.Binding = &v1alpha1.SecretName{Name: user.SecretName()}
	user.Status.TunnelImage = ""
	if len(user.Spec.Tags) > 0 {
		user.Status.TunnelImage = u.image
	}
	for _, permission := range d.Permissions {
		if permission.Subscriber != "" {
			caveat += fmt.Sprintf(" In the virtual host %q it reaches only this namespace's Queues.", permission.VHost)
		}
	}
	return caveat, vhostErr
}

// confine narrows a user's permissions to what its namespace may give, and returns the reason for the first
// that it leaves out. current is the user as the broker has it, if it does.
func confine(ctx context.Context, at site, namespace string, user, current *control.User) (refusal error) {
	wanted := user.Permissions
	user.Permissions = nil
	for _, permission := range wanted {
		access, err := at.access(ctx, namespace, permission.VHost)
		if err == nil && access.subscribes() {
			permission.Subscriber = namespace
			if len(user.Tags) > 0 {
				err = access.forbids("%s", declare.SubscriberTags.Rule)
			}
		}
		switch {
		case err == nil:
			user.Permissions = append(user.Permissions, permission)
		case !isVerdict(err):
			return err
		case errors.Is(err, errOwnerUnserved) && current != nil && slices.Equal(user.Tags, current.Tags):
			// What the user has there stays, and nothing new is given.
			for _, had := range current.Permissions {
				if had.VHost == permission.VHost {
					user.Permissions = append(user.Permissions, had)
				}
			}
		}
		refusal = cmp.Or(refusal, err)
	}
	dropStrayTopics(user)
	return refusal
}

// dropStrayTopics drops the topic permissions for virtual hosts in which a user has no permission.
func dropStrayTopics(user *control.User) {
	user.TopicPermissions = slices.DeleteFunc(slices.Clone(user.TopicPermissions), func(topic control.TopicPermission) bool {
		return !slices.ContainsFunc(user.Permissions, func(permission control.Permission) bool { return permission.VHost == topic.VHost })
	})
}

func (users) remove(ctx context.Context, at site, _ *v1alpha1.User, object links.Object) error {
	return deleteLogin(ctx, at.Session, object)
}

func deleteLogin(ctx context.Context, session *links.Session, object links.Object) error {
	_, err := links.Call(ctx, session, control.DeleteUser, control.UserDeletion{Name: object.ID.Name})
	return err
}

// revoke takes all rights from a user whose namespace is shut out, and from any other those in
// the virtual hosts that are no longer shared with it as they were.
func (users) revoke(ctx context.Context, at site, namespace string, object links.Object, _ bool) error {
	user := control.User{Name: object.ID.Name, ManagedBy: object.ManagedBy}
	if err := at.checkNamespace(ctx, namespace); !isVerdict(err) {
		if err != nil || object.User == nil {
			return err
		}
		user.Tags, user.Limits, user.TopicPermissions = object.User.Tags, object.User.Limits, object.User.TopicPermissions
		for _, permission := range object.User.Permissions {
			lost, err := at.lostAccess(ctx, namespace, permission.VHost, func(now access) bool { return !now.subscribes() || permission.Subscriber != "" })
			if err != nil {
				return err
			}
			if !lost {
				user.Permissions = append(user.Permissions, permission)
			}
		}
		if len(user.Permissions) == len(object.User.Permissions) {
			return nil
		}
		dropStrayTopics(&user)
	}
	_, err := links.Call(ctx, at.Session, control.PutUser, user)
	return err
}

func (users) report(_ site, user *v1alpha1.User, object links.Object) {
	user.Status.Usage = usage(object.Quota)
}

func (u users) forget(key types.NamespacedName) { u.secrets.Keep(key) }
