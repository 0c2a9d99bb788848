// Package rabbitmq starts a real RabbitMQ, with its default settings, for tests
// and benchmarks to compare Warren with. It listens on free loopback ports,
// keeps everything in one temporary folder, and has the login guest/guest.
package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/hack/toolbox"
	"github.com/warren-mq/warren/test/daemon"
)

// Plugin is a plugin that comes with RabbitMQ.
type Plugin string

// The plugins that tests need.
const (
	Management     Plugin = "rabbitmq_management"
	Prometheus     Plugin = "rabbitmq_prometheus"
	ConsistentHash Plugin = "rabbitmq_consistent_hash_exchange"
)

// Options says what to start. The zero value is one node with no plugins.
type Options struct {
	Nodes   int
	Plugins []Plugin
	// CertFile and KeyFile, if set, add a TLS listener.
	CertFile, KeyFile string
	// Config is appended to each node's rabbitmq.conf.
	Config string
	// Wrapper is a command to run each node under, such as taskset -c 0.
	Wrapper []string
}

// Cluster is one or more nodes. It embeds the first, so a lone one needs no index.
type Cluster struct {
	*Node
	Nodes []*Node

	dir string
	// epmd is run here because one that Erlang starts would stay for ever.
	epmd daemon.Daemon
}

// startTimeout allows for a slow, loaded machine. A quiet one needs about 4 s.
const startTimeout = 3 * time.Minute

// StartForTest is Start for a test, which also closes the cluster when it ends.
func StartForTest(t testing.TB, options Options) *Cluster {
	t.Helper()
	cluster, err := Start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := cluster.Close(); err != nil {
			t.Error(err)
		}
	})
	return cluster
}

// Start returns when every node has joined and serves clients. ctx bounds only the start.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	server, err := toolbox.Find("rabbitmq-server")
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "rabbitmq-")
	if err != nil {
		return nil, err
	}
	cluster := &Cluster{dir: dir}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := cluster.start(ctx, server, options); err != nil {
		return nil, errors.Join(err, cluster.Close())
	}
	return cluster, nil
}

func (c *Cluster) start(ctx context.Context, server string, options Options) error {
	epmdPort := daemon.FreePort()
	c.epmd = daemon.Daemon{
		Args: []string{filepath.Join(filepath.Dir(server), "epmd"), "-address", "127.0.0.1", "-port", strconv.Itoa(epmdPort)},
		Log:  filepath.Join(c.dir, "epmd.log"),
	}
	if err := c.epmd.Start(); err != nil {
		return err
	}
	if err := c.epmd.Await(ctx, func() error { return daemon.Listening(daemon.Loopback(epmdPort)) }); err != nil {
		return err
	}
	if err := writeCookie(c.dir); err != nil {
		return err
	}
	for index := range max(1, options.Nodes) {
		node, err := newNode(c.dir, index, server, epmdPort, options)
		if err != nil {
			return err
		}
		c.Nodes = append(c.Nodes, node)
		if err := node.Start(); err != nil {
			return err
		}
	}
	c.Node = c.Nodes[0]
	for _, node := range c.Nodes {
		if err := node.AwaitReady(ctx); err != nil {
			return err
		}
	}
	if len(c.Nodes) > 1 {
		return c.checkJoined()
	}
	return nil
}

// checkJoined is needed because a node that finds no peers starts alone.
func (c *Cluster) checkJoined() error {
	const probe = "cluster-probe"
	err := c.withChannel(func(ch *amqp.Channel) error {
		return ch.ExchangeDeclare(probe, "fanout", true, false, false, false, nil)
	})
	if err != nil {
		return err
	}
	for _, node := range c.Nodes[1:] {
		ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
		err := node.Await(ctx, func() error {
			return node.withChannel(func(ch *amqp.Channel) error {
				return ch.ExchangeDeclarePassive(probe, "fanout", true, false, false, false, nil)
			})
		})
		cancel()
		if err != nil {
			return fmt.Errorf("%s did not join the cluster: %w", node.Name, err)
		}
	}
	return c.withChannel(func(ch *amqp.Channel) error { return ch.ExchangeDelete(probe, false, false) })
}

// Close kills every process and removes every file.
func (c *Cluster) Close() error {
	for _, node := range c.Nodes {
		node.Kill()
	}
	c.epmd.Kill()
	return os.RemoveAll(c.dir)
}
