package topology

import (
	"bytes"
	"context"
	"crypto/rand"
	"maps"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/controllers/status"
)

const (
	// passwordOrigin is on every User's Secret, and tells one that was restored
	// from a backup, with no owner or a former one, from a stranger's.
	passwordOrigin = "messaging.warren.dev/password"
	generated      = "generated"
	supplied       = "supplied"

	maxPassword = 1024
)

// userSecrets wakes a User whose own Secret is edited or deleted.
func userSecrets(mgr manager.Manager) source.Source {
	return source.Kind[client.Object](mgr.GetCache(), &corev1.Secret{},
		handler.EnqueueRequestForOwner(mgr.GetScheme(), mgr.GetRESTMapper(), &v1alpha1.User{}, handler.OnlyControllerOwner()))
}

// credentials returns the user's own Secret, blank if there is none yet, and the password that it should hold.
func (u users) credentials(ctx context.Context, user *v1alpha1.User) (*corev1.Secret, string, error) {
	key, ref := client.ObjectKeyFromObject(user), user.Spec.PasswordSecretRef
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: user.Namespace, Name: user.SecretName()}, Type: v1alpha1.BindingSecretType}
	// A cache that is behind would have a second password generated, and for a moment lock out the first.
	err := u.live.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	if client.IgnoreNotFound(err) != nil {
		return nil, "", err
	}
	if err == nil && secret.Annotations[passwordOrigin] == "" && !metav1.IsControlledBy(secret, user) {
		// Follow it, to hear when it is out of the way.
		if _, err := u.secrets.Get(ctx, key, secret.Name); err != nil {
			return nil, "", err
		}
		return nil, "", status.Stalled(ReasonSecretConflict, "The Secret %s exists and is not this User's. Delete it, or give the User another metadata.name.", secret.Name)
	}

	if ref != nil {
		u.secrets.Keep(key, ref.Name)
		password, err := u.suppliedPassword(ctx, key, *ref)
		return secret, password, err
	}
	u.secrets.Keep(key)
	if password := secret.Data["password"]; secret.Annotations[passwordOrigin] != supplied && usable(password) {
		return secret, string(password), nil
	}
	return secret, rand.Text(), nil
}

func (u users) suppliedPassword(ctx context.Context, user client.ObjectKey, ref v1alpha1.PasswordSecretRef) (string, error) {
	secret, err := u.secrets.Get(ctx, user, ref.Name)
	if apierrors.IsNotFound(err) {
		return "", status.Waiting(ReasonSecretNotFound, "Waiting for the Secret %s in this namespace. Create it, or correct spec.passwordSecretRef.", ref.Name)
	} else if err != nil {
		return "", err
	}
	password, ok := secret.Data[ref.Key]
	if !ok {
		return "", status.Waiting(ReasonSecretNotFound, "Waiting for the key %s in the Secret %s. Add it, or correct spec.passwordSecretRef.", ref.Key, ref.Name)
	}
	if !usable(password) {
		return "", status.Stalled(ReasonInvalidPassword, "The key %s of the Secret %s must hold 1 to %d bytes of UTF-8 with no NUL.", ref.Key, ref.Name, maxPassword)
	}
	return string(password), nil
}

// usable says that a password survives JSON, and a PLAIN login, as it is.
func usable(password []byte) bool {
	return len(password) > 0 && len(password) <= maxPassword && utf8.Valid(password) && bytes.IndexByte(password, 0) < 0
}

// spareImmutable leaves out of data the key that an immutable Secret from the first release lacks, which is no reason to stall.
func spareImmutable(secret *corev1.Secret, data map[string][]byte) {
	if ptr.Deref(secret.Immutable, false) && secret.Data[v1alpha1.KeyHTTPURL] == nil {
		delete(data, v1alpha1.KeyHTTPURL)
	}
}

// checkWritable refuses a Secret that cannot follow a change, before the broker is given a password that it lacks.
func checkWritable(secret *corev1.Secret, data map[string][]byte) error {
	switch {
	case secret.DeletionTimestamp != nil:
		return status.Waiting(ReasonSecretConflict, "Waiting for the Secret %s to go, which is being deleted and has a finalizer. Its password stays in force until then.", secret.Name).After(unannounced)
	case ptr.Deref(secret.Immutable, false) && !maps.EqualFunc(secret.Data, data, bytes.Equal):
		return status.Stalled(ReasonSecretConflict, "The Secret %s is immutable and out of date. Delete it, and it is written again. Its password stays in force until then.", secret.Name).After(unannounced)
	}
	return nil
}

func (u users) writeSecret(ctx context.Context, user *v1alpha1.User, current *corev1.Secret, data map[string][]byte) error {
	origin := generated
	if user.Spec.PasswordSecretRef != nil {
		origin = supplied
	}
	secret := current.DeepCopy()
	secret.Data = data
	metav1.SetMetaDataLabel(&secret.ObjectMeta, v1alpha1.LabelManagedBy, v1alpha1.ManagedByOperator)
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, passwordOrigin, origin)
	if err := controllerutil.SetControllerReference(user, secret, u.client.Scheme()); err != nil {
		return status.Stalled(ReasonSecretConflict, "The Secret %s has another owner: %v.", secret.Name, err).After(unannounced)
	}
	switch {
	case current.ResourceVersion == "":
		return u.client.Create(ctx, secret)
	case equality.Semantic.DeepEqual(current, secret):
		return nil
	default:
		return u.client.Update(ctx, secret)
	}
}
