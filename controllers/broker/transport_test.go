package broker_test

import (
	"maps"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	corev1 "k8s.io/api/core/v1"

	"github.com/warren-mq/warren/api/v1alpha1"
)

func TestEachUserMovesToTLSWhenItIsReady(t *testing.T) {
	s := newSite(t)
	s.startOperator(firstImage)
	s.Kubectl("", "create", "secret", "generic", "tls")
	s.issue()
	applyUser := func(fields string) {
		s.Kubectl(`{apiVersion: messaging.warren.dev/v1alpha1, kind: User, metadata: {name: shop},
			spec: {brokerRef: {name: main}, tags: [management], permissions: [{vhost: /}], `+fields+`}}`, "apply", "--filename=-")
	}
	awaitPlain := func(name string) {
		t.Helper()
		secret := await(s, name, "to be plain, and to hold the authority", func(secret *corev1.Secret) bool {
			data := secret.Data
			return strings.HasPrefix(string(data["uri"]), "amqp://") && string(data["port"]) == "5672" && data["tls"] == nil && data["ca.crt"] != nil
		})
		s.Eventually(func() error {
			_, err := cluster.Connect(t, string(secret.Data["uri"]), amqp.Config{})
			return err
		})
	}
	awaitHTTPURL := func(scheme, port string) {
		t.Helper()
		await(s, "shop-user", "to name the HTTP API", func(secret *corev1.Secret) bool {
			return string(secret.Data[v1alpha1.KeyHTTPURL]) == scheme+"://main."+s.Namespace+".svc:"+port
		})
	}

	s.apply("{tls: {secretName: tls, defaultTransport: Plain}}")
	applyUser("")
	s.awaitReady()
	pods := s.pods()
	awaitPlain("shop-user")
	awaitPlain("main-default-user")
	awaitHTTPURL("http", "15672")

	applyUser("transport: TLS")
	s.awaitTrustingLogin("shop-user")
	awaitHTTPURL("https", "15671")

	applyUser("transport: Plain")
	s.apply("{tls: {secretName: tls}}")
	s.awaitTrustingLogin("main-default-user")
	awaitPlain("shop-user")
	s.awaitReady()
	if !maps.Equal(pods, s.pods()) {
		t.Error("the default transport restarted the pod")
	}

	s.apply("{tls: {secretName: tls, required: true}}")
	s.awaitTrustingLogin("shop-user")
}
