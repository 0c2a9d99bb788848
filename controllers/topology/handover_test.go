package topology_test

import (
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/controllers/topology"
	"github.com/warren-mq/warren/test/testoperator"
)

// In both tests the owner and its heir are deleted, so the exchange must go. One that
// was handed to an heir which then skipped its finalizer would be released instead.

// interceptHeir stands between the operator and Exchange/heir, for one method.
func (s *space) interceptHeir(method string, intercept testoperator.Intercept) {
	operator.intercepts.Store(fmt.Sprintf("%s /apis/messaging.warren.dev/v1alpha1/namespaces/%s/exchanges/heir", method, s.Namespace), intercept)
}

func (s *space) awaitFlag(what string, flag *atomic.Bool) {
	s.Helper()
	s.Eventually(func() error { return differ(what, flag.Load(), true) })
}

func TestNothingIsHandedToAnHeirWithNoFinalizerYet(t *testing.T) {
	s := withBroker(t)
	s.ready("Exchange/owner", "name: events")
	var seen, considered atomic.Bool
	s.interceptHeir(http.MethodPatch, func(*http.Request, http.RoundTripper) (*http.Response, error) {
		seen.Store(true)
		return nil, errors.New("the finalizer is not added")
	})
	s.interceptHeir(http.MethodGet, func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		defer considered.Store(true)
		return next.RoundTrip(request)
	})
	s.apply("Exchange/heir", "name: events")
	s.awaitFlag("the operator has seen the heir", &seen)

	s.Must(api.Delete(t.Context(), s.blank("Exchange/owner")))
	s.awaitFlag("the owner has looked at its heir", &considered)
	s.delete("Exchange/heir")
	s.awaitGone("Exchange/owner")
	s.admin("/").awaitOwner(control.KindExchange, "events", absent)
}

func TestAnHeirDeletedDuringTheHandoverStillRemovesTheObject(t *testing.T) {
	s := withBroker(t)
	s.ready("Exchange/owner", "name: events")
	s.apply("Exchange/heir", "name: events")
	s.awaitStalled("Exchange/heir", topology.ReasonConflict)
	var chosen atomic.Bool
	proceed := make(chan struct{})
	s.interceptHeir(http.MethodGet, func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		response, err := next.RoundTrip(request)
		chosen.Store(true)
		select {
		case <-proceed:
		case <-t.Context().Done():
		}
		return response, err
	})

	s.Must(api.Delete(t.Context(), s.blank("Exchange/owner")))
	s.awaitFlag("the owner has chosen its heir", &chosen)
	s.Must(api.Delete(t.Context(), s.blank("Exchange/heir")))
	// The operator sees Exchanges in order, so the heir's deletion has had its turn by the time this one is Ready.
	s.ready("Exchange/later", "")
	close(proceed)
	s.awaitGone("Exchange/owner")
	s.awaitGone("Exchange/heir")
	s.admin("/").awaitOwner(control.KindExchange, "events", absent)
}

func TestALoginIsHandedToAUserThatWaitsForAVirtualHost(t *testing.T) {
	s := withBroker(t)
	s.putSecret("shared", "password", "123")
	const login = "name: shop, passwordSecretRef: {name: shared}, "
	s.ready("Queue/orders", "")
	s.ready("User/owner", login+"permissions: [{"+everything+"}]")
	app := s.login(s.uri("owner-user"), "")
	s.apply("User/heir", login+"permissions: [{"+everything+"}, {vhost: missing}]")
	s.awaitStalled("User/heir", topology.ReasonConflict)

	s.delete("User/owner")
	s.awaitWaiting("User/heir", topology.ReasonVirtualHostNotFound)
	// Deleting the login would have closed this connection.
	app.publish("", "orders", "a")
}
