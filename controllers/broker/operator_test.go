package broker_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/warren-mq/warren/controllers"
	"github.com/warren-mq/warren/test/testoperator"
)

const firstImage = "warren:1"

// operator is one run of the operator, serving one site.
type operator struct {
	*testoperator.Operator
	// writes counts its requests that change something, and surveys its questions to pods.
	writes, surveys atomic.Int64
	// keepClaims makes its deletions of claims miss.
	keepClaims atomic.Bool
}

func (s *site) startOperator(image string) *operator {
	s.Helper()
	op, err := s.launch(s.Context(), image, nil)
	s.Must(err)
	s.Cleanup(func() { s.Must(op.Stop()) })
	return op
}

// startCrashingOperator runs operators that each die after one write, so that
// every step of a procedure is taken by one that remembers nothing.
func (s *site) startCrashingOperator(image string) (stop func()) {
	ctx, cancel := context.WithCancel(s.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil {
			life, die := context.WithCancel(ctx)
			op, err := s.launch(life, image, die)
			if err == nil {
				err = op.Wait()
			}
			die()
			if err != nil {
				s.Error(err)
				return
			}
		}
	})
	stop = func() { cancel(); running.Wait() }
	s.Cleanup(stop)
	return stop
}

// launch calls die, unless that is nil, after the operator's first write.
func (s *site) launch(ctx context.Context, image string, die func()) (op *operator, err error) {
	op = &operator{}
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		if strings.HasSuffix(address, ":15692") {
			op.surveys.Add(1)
		}
		return cluster.Dial(ctx, network, address)
	}
	intercept := func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if request.Method != http.MethodGet && !strings.Contains(request.URL.Path, "/events") && !request.URL.Query().Has("dryRun") {
			if writes := op.writes.Add(1); die != nil {
				if writes > 1 {
					return nil, errors.New("the operator is dead")
				}
				defer die()
			}
		}
		if request.Method == http.MethodDelete && strings.Contains(request.URL.Path, "/persistentvolumeclaims/") && op.keepClaims.Load() {
			request.URL.Path += "-spared"
		}
		return next.RoundTrip(request)
	}
	op.Operator, err = cluster.StartOperator(ctx, controllers.Options{Image: image, Namespaces: []string{s.Namespace}, Dial: dial}, intercept)
	return op, err
}

// awaitSurveys waits until the operator has asked pods that many more times.
func (s *site) awaitSurveys(op *operator, count int64) {
	s.Helper()
	goal := op.surveys.Load() + count
	s.Eventually(func() error {
		if op.surveys.Load() < goal {
			return errors.New("the operator has stopped asking the pods")
		}
		return nil
	})
}
