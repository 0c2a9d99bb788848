package topology_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/warren-mq/warren/controllers"
	"github.com/warren-mq/warren/hack/localkube"
	"github.com/warren-mq/warren/test/testoperator"
)

var (
	cluster *testoperator.Cluster
	api     client.WithWatch
	// One operator serves all tests. Those that stop it do not run in parallel.
	operator operatorProcess
)

func TestMain(m *testing.M) {
	testoperator.Main(func(c *testoperator.Cluster) error {
		cluster, api = c, c.API
		if err := errors.Join(c.Preload(localkube.FirstRelease), c.Install("default/role_binding.yaml"), operator.start()); err != nil {
			return err
		}
		m.Run()
		return operator.Stop()
	})
}

// operatorProcess is the whole operator, with a record of its API requests.
type operatorProcess struct {
	*testoperator.Operator
	// intercepts holds a testoperator.Intercept for some requests, by method and path.
	intercepts sync.Map

	mu       sync.Mutex
	requests []*http.Request
}

// start has it serve those namespaces, or all.
func (o *operatorProcess) start(namespaces ...string) (err error) {
	o.Operator, err = cluster.StartOperator(context.Background(), controllers.Options{Image: "warren:test", Namespaces: namespaces}, o.roundTrip)
	return err
}

func (o *operatorProcess) roundTrip(request *http.Request, next http.RoundTripper) (*http.Response, error) {
	o.mu.Lock()
	o.requests = append(o.requests, &http.Request{Method: request.Method, URL: request.URL})
	o.mu.Unlock()
	if intercept, ok := o.intercepts.Load(request.Method + " " + request.URL.Path); ok {
		return intercept.(testoperator.Intercept)(request, next)
	}
	return next.RoundTrip(request)
}

// made lists the requests so far that pass a test, as method and address.
func (o *operatorProcess) made(test func(*http.Request) bool) (made []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, request := range o.requests {
		if test(request) {
			made = append(made, request.Method+" "+request.URL.RequestURI())
		}
	}
	return made
}

// writes lists the writes so far whose path has that part.
func (o *operatorProcess) writes(part string) []string {
	return o.made(func(r *http.Request) bool { return r.Method != http.MethodGet && strings.Contains(r.URL.Path, part) })
}
