package broker

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/broker/children"
	"github.com/warren-mq/warren/controllers/links"
	"github.com/warren-mq/warren/controllers/status"
)

// link tells the pool how to reach the Broker through its Service.
func (r *reconciler) link(s *state, operator *corev1.Secret, supplied []*corev1.Secret) {
	b := s.broker
	target := links.Target{UID: b.UID}
	uri := url.URL{
		Scheme: "amqp", Host: fmt.Sprintf("%s:%d", b.ServiceHost(), v1alpha1.PortAMQP),
		User: url.UserPassword(control.OperatorUser, string(operator.Data[v1alpha1.KeyOperatorPassword])),
	}
	if name := s.reachableTLS(); name != "" {
		uri.Scheme, uri.Host = "amqps", fmt.Sprintf("%s:%d", b.ServiceHost(), v1alpha1.PortAMQPS)
		if i := slices.IndexFunc(supplied, func(secret *corev1.Secret) bool { return secret.Name == name }); i >= 0 {
			target.Certificate, target.CA = supplied[i].Data[corev1.TLSCertKey], supplied[i].Data[children.KeyCA]
		}
	}
	target.URI = uri.String()
	r.pool.Ensure(client.ObjectKeyFromObject(b), target)
}

// reachableTLS names the TLS Secret to reach the Broker with, or none for plain
// AMQP. It is the spec's, unless a rollout has yet to give a ready pod that.
func (s *state) reachableTLS() string {
	wanted := s.broker.Spec.TLS.SecretName
	ready := find(s.slots[:], (*slot).podReady)
	if ready == nil || find(s.slots[:], func(slot *slot) bool { return slot.podReady() && children.TLSSecretOf(slot.pod) == wanted }) != nil {
		return wanted
	}
	return children.TLSSecretOf(ready.pod)
}

// servedTLS names the TLS Secret that clients should expect. It changes when the last pod has.
func (s *state) servedTLS() string {
	wanted := s.broker.Spec.TLS.SecretName
	if find(s.slots[:], func(slot *slot) bool { return slot.pod != nil && children.TLSSecretOf(slot.pod) != wanted }) != nil {
		return s.broker.Status.TLSSecretName
	}
	return wanted
}

// linkExternal is all there is to do for a Broker that runs elsewhere.
func (r *reconciler) linkExternal(ctx context.Context, b *v1alpha1.Broker) (status.Ready, error) {
	err := r.reachExternal(ctx, b)
	setAvailable(b, err == nil, "Connected", "Unreachable")
	return status.Ready{Reason: "Connected", Message: "connected to the external broker"}, err
}

func (r *reconciler) reachExternal(ctx context.Context, b *v1alpha1.Broker) error {
	key, name := client.ObjectKeyFromObject(b), b.Spec.External.SecretName
	r.secrets.Keep(key, name)
	secret, err := r.secrets.Get(ctx, key, name)
	switch {
	case apierrors.IsNotFound(err):
		r.pool.Drop(key)
		return status.Waiting("SecretNotFound", "Secret %s, which spec.external names, does not exist", name)
	case err != nil:
		return err
	case len(secret.Data["uri"]) == 0:
		r.pool.Drop(key)
		return status.Stalled("InvalidSecret", "Secret %s needs the key uri, such as amqp://user:password@host:5672", name)
	}
	r.pool.Ensure(key, links.Target{UID: b.UID, URI: string(secret.Data["uri"]), CA: secret.Data[children.KeyCA], External: true})
	switch _, err := r.pool.Session(key); {
	case errors.Is(err, links.ErrConnecting):
		return status.Postponed(reconnectPoll)
	case err != nil:
		return status.Waiting("Unreachable", "cannot connect to the broker in Secret %s: %v", name, err)
	}
	return nil
}
