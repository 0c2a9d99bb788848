// Package target starts the brokers that are measured, and reads what they use.
package target

import (
	"context"
	"crypto/tls"
	"errors"
	"os"
	"slices"

	"github.com/warren-mq/warren/hack/bench/light"
	"github.com/warren-mq/warren/test/daemon"
)

// The names under which results are kept.
const (
	Warren = "warren"
	// First is Warren's first release.
	First    = "first"
	RabbitMQ = "rabbitmq"
	// NATS syncs before it confirms, and NATSUnsynced has its default settings.
	NATS         = "nats"
	NATSUnsynced = "nats-unsynced"
	// Machine is the name for figures that need no broker.
	Machine = "machine"
)

// Setup is how a row needs its broker started. The zero value is one node with default settings.
type Setup struct {
	ThreeNodes bool
	TLS        bool
	OneCore    bool
	Metrics    bool
	// SlowSync makes each sync take 2 ms longer, as on a cloud volume.
	SlowSync bool
	// FarApart puts a round trip of 1 ms between members, as between zones.
	FarApart bool
	// InPod applies the operator's default memory limit, which counts the page cache.
	InPod bool
}

func (s Setup) nodes() int {
	if s.ThreeNodes {
		return 3
	}
	return 1
}

func (s Setup) wrapper() []string {
	switch {
	case s.OneCore:
		return []string{"taskset", "--cpu-list", "0"}
	case s.SlowSync:
		return []string{
			"strace", "--daemonize", "--follow-forks", "--seccomp-bpf", "--output=/dev/null", "--signal=none",
			"--trace=fdatasync,fsync", "--inject=fdatasync,fsync:delay_exit=2000",
		}
	}
	return nil
}

// Kind is a broker that can be started.
type Kind interface {
	Name() string
	Start(context.Context, Setup) (*Broker, error)
}

// Broker is a running broker.
type Broker struct {
	Nodes []*Node
	// leader returns the node that leads the group, or that will lead the queues declared on it.
	leader func(context.Context) (*Node, error)
	// cleanups undo what starting it did, last first.
	cleanups []func() error
}

// Node is one process of a Broker.
type Node struct {
	light.Endpoint
	// Daemon is nil for a broker that was not started here.
	*daemon.Daemon
	DataDir string
	// HTTP, Metrics and Profiler are Warren's addresses.
	HTTP, Metrics, Profiler string

	ready func(context.Context) error
}

// Restart kills the node, if it runs, and returns when it serves clients again.
func (n *Node) Restart(ctx context.Context) error {
	n.Kill()
	if err := n.Start(); err != nil {
		return err
	}
	return n.ready(ctx)
}

// Leader is the node where a client is closest to its queues.
func (b *Broker) Leader(ctx context.Context) (*Node, error) {
	if b.leader == nil {
		return b.Nodes[0], nil
	}
	return b.leader(ctx)
}

// Other is a node other than the given one.
func (b *Broker) Other(than *Node) *Node {
	if b.Nodes[0] == than {
		return b.Nodes[1]
	}
	return b.Nodes[0]
}

// Close stops the broker and removes its data.
func (b *Broker) Close() error {
	var err error
	for _, cleanup := range slices.Backward(b.cleanups) {
		err = errors.Join(err, cleanup())
	}
	return err
}

// startIn starts the nodes that describe adds to a broker, with their files in a new folder.
func startIn(ctx context.Context, describe func(broker *Broker, dir string) error) (*Broker, error) {
	dir, err := os.MkdirTemp("", "bench-")
	if err != nil {
		return nil, err
	}
	broker := &Broker{cleanups: []func() error{func() error { return os.RemoveAll(dir) }}}
	if err := describe(broker, dir); err != nil {
		return nil, errors.Join(err, broker.Close())
	}
	if err := broker.start(ctx); err != nil {
		return nil, errors.Join(err, broker.Close())
	}
	return broker, nil
}

func (b *Broker) start(ctx context.Context) error {
	for _, node := range b.Nodes {
		if err := node.Start(); err != nil {
			return err
		}
		b.cleanups = append(b.cleanups, func() error { node.Kill(); return nil })
	}
	for _, node := range b.Nodes {
		if err := node.ready(ctx); err != nil {
			return err
		}
	}
	return nil
}

func guest(address string, config *tls.Config) light.Endpoint {
	if config != nil {
		return light.Endpoint{URL: "amqps://guest:guest@" + address + "/", TLS: config}
	}
	return light.Endpoint{URL: "amqp://guest:guest@" + address + "/"}
}

// Address is a broker that is already running somewhere.
type Address struct{ Label, URL string }

// Name is its label.
func (a Address) Name() string { return a.Label }

// Start only checks that it can be logged in to.
func (a Address) Start(ctx context.Context, setup Setup) (*Broker, error) {
	if setup != (Setup{}) {
		return nil, errors.New("a broker given by its address cannot be set up")
	}
	node := &Node{Endpoint: light.Endpoint{URL: a.URL}}
	return &Broker{Nodes: []*Node{node}}, logIn(ctx, node.Endpoint)
}

func logIn(ctx context.Context, endpoint light.Endpoint) error {
	conn, err := light.Dial(ctx, endpoint)
	if err != nil {
		return err
	}
	return conn.Close()
}
