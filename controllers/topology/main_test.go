package topology_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/warren-mq/warren/controllers"
	"github.com/warren-mq/warren/hack/localkube"
	"github.com/warren-mq/warren/hack/toolbox"
)

var (
	showLog = flag.Bool("operator-log", false, "print the operator's log")

	cluster *localkube.Cluster
	api     client.WithWatch
	// One operator serves all tests. Those that stop it do not run in parallel.
	operator operatorProcess
)

func TestMain(m *testing.M) {
	flag.Parse()
	logger := logr.Discard()
	if *showLog {
		logger = funcr.New(func(prefix, args string) { log.Println(prefix, args) }, funcr.Options{})
	}
	ctrllog.SetLogger(logger)
	klog.SetLogger(logr.Discard())

	var err error
	if cluster, err = localkube.Start(localkube.Options{}); err != nil {
		log.Fatal(err)
	}
	code := 1
	if err = prepare(); err == nil {
		code = m.Run()
		err = operator.stop()
	}
	if err := errors.Join(err, cluster.Stop()); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

// prepare starts the operator with only the rights that it ships with.
func prepare() error {
	scheme, err := controllers.NewScheme()
	if err != nil {
		return err
	}
	config := rest.CopyConfig(cluster.Config)
	config.QPS = -1
	if api, err = client.NewWithWatch(config, client.Options{Scheme: scheme}); err != nil {
		return err
	}
	for _, args := range [][]string{
		{"apply", "--filename", toolbox.Root("config", "rbac", "role.yaml")},
		{"create", "clusterrolebinding", "warren-operator", "--clusterrole=warren-operator", "--user=warren-operator"},
	} {
		if out, err := cluster.Kubectl(context.Background(), args...).CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
	}
	return operator.start()
}

// operatorProcess is the whole operator, with a record of its API requests.
type operatorProcess struct {
	cancel context.CancelFunc
	done   chan error

	mu       sync.Mutex
	requests []*http.Request
}

func (o *operatorProcess) start() error {
	config := rest.CopyConfig(cluster.Config)
	config.Impersonate.UserName = "warren-operator"
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			o.mu.Lock()
			o.requests = append(o.requests, &http.Request{Method: request.Method, URL: request.URL})
			o.mu.Unlock()
			return next.RoundTrip(request)
		})
	})
	mgr, err := controllers.NewManager(config, controllers.Options{Image: "warren:test", Dial: cluster.Dial})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	o.cancel, o.done = cancel, make(chan error, 1)
	go func() { o.done <- mgr.Start(ctx) }()
	return nil
}

func (o *operatorProcess) stop() error {
	o.cancel()
	return <-o.done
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

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }
