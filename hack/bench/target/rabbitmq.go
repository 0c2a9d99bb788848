package target

import (
	"cmp"
	"context"
	"os"

	"github.com/warren-mq/warren/test/rabbitmq"
)

// RabbitMQServer is RabbitMQ with its default settings and no plugins.
type RabbitMQServer struct{}

// Name is RabbitMQ.
func (RabbitMQServer) Name() string { return RabbitMQ }

// Start starts it on an empty folder. A queue is led by the node that it is declared on.
func (RabbitMQServer) Start(ctx context.Context, setup Setup) (*Broker, error) {
	dir, err := os.MkdirTemp("", "bench-tls-")
	if err != nil {
		return nil, err
	}
	remove := func() error { return os.RemoveAll(dir) }
	tls, err := newCertificate(dir, setup)
	if err != nil {
		return nil, cmp.Or(err, remove())
	}
	cluster, err := rabbitmq.Start(ctx, rabbitmq.Options{
		Nodes: setup.nodes(), Wrapper: setup.wrapper(), CertFile: tls.certFile, KeyFile: tls.keyFile,
	})
	if err != nil {
		return nil, cmp.Or(err, remove())
	}
	broker := &Broker{cleanups: []func() error{remove, cluster.Close}}
	for _, node := range cluster.Nodes {
		broker.Nodes = append(broker.Nodes, &Node{
			Endpoint: guest(cmp.Or(node.AMQPS, node.AMQP), tls.client),
			Daemon:   &node.Daemon, DataDir: node.DataDir, ready: node.AwaitReady,
		})
	}
	return broker, nil
}
