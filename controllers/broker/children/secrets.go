package children

import (
	"cmp"
	"crypto/rand"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
)

// Values that a person has edited are trimmed as the broker trims them, or nobody could log in with them.

// OperatorSecret holds the operator's password and the secret by which members
// know each other. It keeps the values in previous and generates those it lacks.
func OperatorSecret(b *v1alpha1.Broker, previous map[string][]byte) *corev1.Secret {
	return secret(b, b.OperatorSecretName(), corev1.SecretTypeOpaque, map[string][]byte{
		v1alpha1.KeyOperatorPassword: []byte(cmp.Or(control.TrimSecret(previous[v1alpha1.KeyOperatorPassword]), rand.Text())),
		v1alpha1.KeyClusterSecret:    []byte(cmp.Or(control.TrimSecret(previous[v1alpha1.KeyClusterSecret]), rand.Text()+rand.Text())),
	})
}

// DefaultUserSecret holds the first administrator's login. It keeps the name and
// password in previous, so editing those in the Secret changes the login.
func DefaultUserSecret(b *v1alpha1.Broker, previous map[string][]byte) *corev1.Secret {
	username := control.TrimSecret(previous[corev1.BasicAuthUsernameKey])
	if username == "" || username == control.OperatorUser {
		username = "default-user"
	}
	password := cmp.Or(control.TrimSecret(previous[corev1.BasicAuthPasswordKey]), rand.Text())
	return secret(b, b.DefaultUserSecretName(), v1alpha1.BindingSecretType, b.BindingData(username, password, "/", ""))
}

func secret(b *v1alpha1.Broker, name string, kind corev1.SecretType, data map[string][]byte) *corev1.Secret {
	return &corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: objectMeta(b, name),
		Type:       kind,
		Data:       data,
	}
}
