package target

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/warren-mq/warren/hack/bench/light"
	"github.com/warren-mq/warren/hack/toolbox"
	"github.com/warren-mq/warren/test/daemon"
)

// NATSServer is NATS with JetStream.
type NATSServer struct {
	// Synced has it sync before it confirms, as Warren does. By default it does not.
	Synced bool
}

// Name tells the two settings apart.
func (n NATSServer) Name() string {
	if n.Synced {
		return NATS
	}
	return NATSUnsynced
}

// Start starts it on an empty folder.
func (n NATSServer) Start(ctx context.Context, setup Setup) (*Broker, error) {
	program, err := toolbox.Find("nats-server")
	if err != nil {
		return nil, err
	}
	return startIn(ctx, func(broker *Broker, dir string) error {
		routes := make([]string, setup.nodes())
		for index := range routes {
			routes[index] = daemon.Loopback(daemon.FreePort())
		}
		for index := range routes {
			node, err := n.newNode(program, filepath.Join(dir, strconv.Itoa(index)), routes, index)
			if err != nil {
				return err
			}
			broker.Nodes = append(broker.Nodes, node)
		}
		return nil
	})
}

func (n NATSServer) newNode(program, dataDir string, routes []string, index int) (*Node, error) {
	address, monitor := daemon.Loopback(daemon.FreePort()), daemon.Loopback(daemon.FreePort())
	interval := "2m"
	if n.Synced {
		interval = "always"
	}
	config := fmt.Sprintf("server_name: node%d\nlisten: %q\nhttp: %q\njetstream {store_dir: %q, sync_interval: %q}\n",
		index, address, monitor, dataDir, interval)
	if len(routes) > 1 {
		config += fmt.Sprintf("cluster {name: bench, listen: %q, routes: [\"nats://%s\"]}\n", routes[index], strings.Join(routes, `", "nats://`))
	}
	node := &Node{
		Endpoint: light.Endpoint{URL: "nats://" + address}, DataDir: dataDir,
		Daemon: &daemon.Daemon{Args: []string{program, "--config", dataDir + ".conf"}, Log: dataDir + ".log"},
	}
	node.ready = func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, startTimeout)
		defer cancel()
		return node.Await(ctx, func() error { return Fetch(ctx, "http://"+monitor+"/healthz", io.Discard) })
	}
	return node, os.WriteFile(dataDir+".conf", []byte(config), 0o600)
}
