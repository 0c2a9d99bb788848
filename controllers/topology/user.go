package topology

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/links"
	"github.com/warren-mq/warren/controllers/secrets"
	"github.com/warren-mq/warren/controllers/status"
	"github.com/warren-mq/warren/topology/declare"
)

type users struct {
	plain[*v1alpha1.User]
	client  client.Client
	live    client.Reader
	secrets *secrets.Watcher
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

// apply does as much as it may before it reports what is missing, so that a
// right taken away in the spec never waits for a Secret or a virtual host.
func (u users) apply(ctx context.Context, at site, user *v1alpha1.User, mark string) (string, error) {
	if at.External() {
		return "", unsupported("manage users. Create it on that broker, and delete this resource")
	}
	if err := at.checkTags(user); err != nil {
		return "", err
	}
	d := declare.ForUser(user)
	d.ManagedBy = mark
	home := v1alpha1.DefaultVHost
	if len(d.Permissions) > 0 {
		home = d.Permissions[0].VHost
	}
	var vhostErr error
	d.Permissions = slices.DeleteFunc(d.Permissions, func(permission control.Permission) bool {
		err := at.checkVHost(user.Namespace, permission.VHost)
		vhostErr = cmp.Or(vhostErr, err)
		return err != nil
	})

	secret, password, secretErr := u.credentials(ctx, user)
	if secretErr == nil {
		d.Password = &password
	} else if current, _ := at.Lookup(u.identify(user)); current.ManagedBy != mark || !errors.As(secretErr, new(*status.Error)) {
		return "", secretErr
	}
	if _, err := links.Call(ctx, at.Session, control.PutUser, d); err != nil || secretErr != nil {
		return "", cmp.Or(err, secretErr)
	}
	if err := u.writeSecret(ctx, user, secret, at.broker.BindingData(d.Name, password, home)); err != nil {
		return "", err
	}
	user.Status.Binding = &v1alpha1.SecretName{Name: user.SecretName()}
	return "", vhostErr
}

func (users) remove(ctx context.Context, at site, _ *v1alpha1.User, object links.Object) error {
	return deleteLogin(ctx, at.Session, object)
}

func deleteLogin(ctx context.Context, session *links.Session, object links.Object) error {
	_, err := links.Call(ctx, session, control.DeleteUser, control.UserDeletion{Name: object.ID.Name})
	return err
}

func (users) evict(ctx context.Context, at site, object links.Object) error {
	_, err := links.Call(ctx, at.Session, control.PutUser, control.User{Name: object.ID.Name, ManagedBy: object.ManagedBy})
	return err
}

func (u users) forget(key types.NamespacedName) { u.secrets.Keep(key) }
