// Package testoperator runs the operator for a suite of tests, on a local
// cluster and with only the rights that it ships with.
package testoperator

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	amqp "github.com/rabbitmq/amqp091-go"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/warren-mq/warren/controllers"
	"github.com/warren-mq/warren/hack/localkube"
	"github.com/warren-mq/warren/hack/toolbox"
)

var showLog = flag.Bool("operator-log", false, "print the operator's log")

// Cluster has the operator's account and roles. Its pods run every image but those tagged "bad",
// and those tagged "first-release" hold that release.
type Cluster struct {
	*localkube.Cluster
	// API is an administrator's client, with no cache.
	API client.WithWatch
}

// Main is the body of a TestMain. It gives suite a cluster, and ends the process if either fails.
func Main(suite func(*Cluster) error) {
	flag.Parse()
	logger := logr.Discard()
	if *showLog {
		logger = funcr.New(func(prefix, args string) { log.Println(prefix, args) }, funcr.Options{})
	}
	ctrllog.SetLogger(logger)
	klog.SetLogger(logr.Discard())

	local, err := localkube.Start(localkube.Options{
		Unpullable:   func(image string) bool { return strings.HasSuffix(image, ":bad") },
		FirstRelease: func(image string) bool { return strings.HasSuffix(image, ":first-release") },
	})
	if err != nil {
		log.Fatal(err)
	}
	c := &Cluster{Cluster: local}
	if err = c.prepare(); err == nil {
		err = suite(c)
	}
	if err := errors.Join(err, c.Stop()); err != nil {
		log.Fatal(err)
	}
}

func (c *Cluster) prepare() error {
	scheme, err := controllers.NewScheme()
	if err != nil {
		return err
	}
	config := rest.CopyConfig(c.Config)
	config.QPS = -1
	if c.API, err = client.NewWithWatch(config, client.Options{Scheme: scheme}); err != nil {
		return err
	}
	return c.Install("manager/namespace.yaml", "rbac/role.yaml", "rbac/operator.yaml")
}

// Install applies files of config/.
func (c *Cluster) Install(files ...string) error {
	args := []string{"apply"}
	for _, file := range files {
		args = append(args, "--filename", toolbox.Root("config", file))
	}
	if out, err := c.Kubectl(context.Background(), args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

// Connect dials as an application in the cluster would. The connection ends with the test.
func (c *Cluster) Connect(t *testing.T, uri string, config amqp.Config) (*amqp.Connection, error) {
	config.Dial = func(network, address string) (net.Conn, error) {
		conn, err := c.Dial(t.Context(), network, address)
		if err != nil {
			return nil, err
		}
		return conn, conn.SetDeadline(time.Now().Add(20 * time.Second))
	}
	conn, err := amqp.DialConfig(uri, config)
	if err == nil {
		t.Cleanup(func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) })
	}
	return conn, err
}
