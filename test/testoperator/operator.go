package testoperator

import (
	"context"
	"net/http"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/warren-mq/warren/controllers"
)

// Intercept stands between the operator and the API server. It calls next to let a request through.
type Intercept func(request *http.Request, next http.RoundTripper) (*http.Response, error)

type intercepted struct {
	intercept Intercept
	next      http.RoundTripper
}

func (i intercepted) RoundTrip(request *http.Request) (*http.Response, error) {
	return i.intercept(request, i.next)
}

// Operator is one run of the operator.
type Operator struct {
	manager.Manager
	cancel context.CancelFunc
	ended  chan struct{}
	err    error
}

// StartOperator runs the operator under its own account, until ctx ends or it is stopped.
func (c *Cluster) StartOperator(ctx context.Context, options controllers.Options, intercept Intercept) (*Operator, error) {
	config := rest.CopyConfig(c.Config)
	config.Impersonate.UserName = "system:serviceaccount:warren-system:warren-operator"
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return intercepted{intercept, next} })
	if options.Dial == nil {
		options.Dial = c.Dial
	}
	// A reconcile that panics is otherwise retried, and the test passes.
	options.Manager.Controller.RecoverPanic = new(false)
	mgr, err := controllers.NewManager(config, options)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	o := &Operator{Manager: mgr, cancel: cancel, ended: make(chan struct{})}
	go func() {
		defer close(o.ended)
		// One that is stopped while it starts says so with an error.
		if err := mgr.Start(ctx); ctx.Err() == nil {
			o.err = err
		}
	}()
	return o, nil
}

// Wait returns when the operator has ended, with the reason if it failed.
func (o *Operator) Wait() error {
	<-o.ended
	return o.err
}

// Stop ends the operator and waits for it.
func (o *Operator) Stop() error {
	o.cancel()
	return o.Wait()
}
