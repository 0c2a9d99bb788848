package topology_test

import (
	"context"
	"io"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/control/client"
	"github.com/warren-mq/warren/test/testoperator"
)

// lateWatch holds back what it reads while its gate is shut.
type lateWatch struct {
	io.ReadCloser
	gate *atomic.Pointer[context.Context]
}

func (w lateWatch) Read(p []byte) (int, error) {
	n, err := w.ReadCloser.Read(p)
	if shut := w.gate.Load(); shut != nil {
		<-(*shut).Done()
	}
	return n, err
}

// restartWithLateCache starts an operator whose cache of one kind stands still from freeze until the test ends.
func (s *space) restartWithLateCache(path string) (freeze func()) {
	var gate atomic.Pointer[context.Context]
	s.restartOperator(func() {
		operator.intercepts.Store("GET "+path, testoperator.Intercept(func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
			response, err := next.RoundTrip(request)
			if err == nil {
				response.Body = lateWatch{response.Body, &gate}
			}
			return response, err
		}))
	})
	s.Cleanup(func() { operator.intercepts.Delete("GET " + path) })
	return func() { gate.Store(new(s.Context())) }
}

func TestALateCacheGeneratesNoSecondPassword(t *testing.T) {
	s := newSpace(t)
	freeze := s.restartWithLateCache("/api/v1/secrets")
	s.ready("Broker/main", "")
	freeze()

	s.ready("User/shop", "permissions: [{"+everything+"}]")
	uri := s.uri("shop-user")
	s.ready("User/shop", "tags: [management], permissions: [{"+everything+"}]")
	s.Must(differ("the Secret's uri", s.uri("shop-user"), uri))
	_, err := s.connect(uri, "")
	s.Must(err)
}

func TestALateCacheDeletesNoLogin(t *testing.T) {
	s := newSpace(t)
	freeze := s.restartWithLateCache("/apis/messaging.warren.dev/v1alpha1/users")
	s.ready("Broker/main", "")
	s.ready("User/early", "")
	freeze()

	// Another operator has applied this User, and then lost its Lease.
	s.apply("User/shop", "")
	last := s.login("amqp://"+control.OperatorUser+":"+string(s.secret("main-operator").Data["operator-password"])+"@main."+s.Namespace+".svc", "")
	calls, err := client.New(last.conn)
	s.Must(err)
	defer calls.Close()
	_, err = client.Do(t.Context(), calls, control.PutUser, control.User{Name: "shop", Password: new("123"), ManagedBy: s.mark("User/shop")})
	s.Must(err)

	// It asks again only once it has acted on the first answer.
	s.Eventually(func() error {
		asked := operator.made(func(r *http.Request) bool {
			return r.URL.Path == "/apis/messaging.warren.dev/v1alpha1/namespaces/"+s.Namespace+"/users/shop"
		})
		return differ("asked twice for the User", len(asked) >= 2, true)
	})
	last.awaitOwner(control.KindUser, "shop", "User/shop")
}
