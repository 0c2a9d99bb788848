package broker

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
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
		served := secretNamed(supplied, name)
		target.Certificate, target.CA = served.Data[corev1.TLSCertKey], served.Data[v1alpha1.KeyCA]
	}
	target.URI = uri.String()
	r.pool.Ensure(client.ObjectKeyFromObject(b), target)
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
	r.pool.Ensure(key, links.Target{UID: b.UID, URI: string(secret.Data["uri"]), CA: secret.Data[v1alpha1.KeyCA], External: true})
	switch _, err := r.pool.Session(key); {
	case errors.Is(err, links.ErrConnecting):
		return status.Postponed(reconnectPoll)
	case err != nil:
		return status.Waiting("Unreachable", "cannot connect to the broker in Secret %s: %v", name, err)
	}
	return nil
}
