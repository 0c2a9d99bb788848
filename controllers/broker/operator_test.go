package broker_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/warren-mq/warren/controllers"
)

const firstImage = "warren:1"

// operator is one run of the operator, serving one site.
type operator struct {
	manager.Manager
	// stop returns when it has stopped, and ended is closed by then.
	stop  func()
	ended chan struct{}
	// writes counts its requests that change something, and surveys its questions to pods.
	writes, surveys atomic.Int64
	// keepClaims makes its deletions of claims miss.
	keepClaims atomic.Bool
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func (s *site) startOperator(image string) *operator {
	s.Helper()
	op, err := s.launch(s.Context(), image, false)
	s.must(err)
	s.Cleanup(op.stop)
	return op
}

// startCrashingOperator runs operators that each die after one write, so that
// every step of a procedure is taken by one that remembers nothing.
func (s *site) startCrashingOperator(image string) (stop func()) {
	ctx, cancel := context.WithCancel(s.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil {
			op, err := s.launch(ctx, image, true)
			if err != nil {
				s.Error(err)
				return
			}
			<-op.ended
		}
	})
	stop = func() { cancel(); running.Wait() }
	s.Cleanup(stop)
	return stop
}

func (s *site) launch(ctx context.Context, image string, crash bool) (*operator, error) {
	ctx, cancel := context.WithCancel(ctx)
	op := &operator{ended: make(chan struct{})}
	op.stop = func() { cancel(); <-op.ended }

	config := rest.CopyConfig(cluster.Config)
	config.Impersonate.UserName = "system:serviceaccount:warren-system:warren-operator"
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			if request.Method != http.MethodGet && !strings.Contains(request.URL.Path, "/events") {
				if op.writes.Add(1) > 1 && crash {
					return nil, errors.New("the operator is dead")
				}
				if crash {
					defer cancel()
				}
			}
			if request.Method == http.MethodDelete && strings.Contains(request.URL.Path, "/persistentvolumeclaims/") && op.keepClaims.Load() {
				request.URL.Path += "-spared"
			}
			return next.RoundTrip(request)
		})
	})
	var err error
	op.Manager, err = controllers.NewManager(config, controllers.Options{
		Image: image, Namespaces: []string{s.namespace},
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			if strings.HasSuffix(address, ":15692") {
				op.surveys.Add(1)
			}
			return cluster.Dial(ctx, network, address)
		},
	})
	if err != nil {
		cancel()
		return nil, err
	}
	go func() {
		defer close(op.ended)
		if err := op.Start(ctx); err != nil && ctx.Err() == nil {
			s.Error(err)
		}
	}()
	return op, nil
}

// awaitSurveys waits until the operator has asked pods that many more times.
func (s *site) awaitSurveys(op *operator, count int64) {
	s.Helper()
	goal := op.surveys.Load() + count
	s.eventually(func() error {
		if op.surveys.Load() < goal {
			return errors.New("the operator has stopped asking the pods")
		}
		return nil
	})
}
