package rabbitmq

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/test/daemon"
)

// Node is one RabbitMQ process. Kill, Freeze, Thaw and PID come from its Daemon.
type Node struct {
	daemon.Daemon
	Name    string
	DataDir string
	// The addresses are host:port. All but AMQP are empty unless Options asked for them.
	AMQP, AMQPS, HTTP, Metrics string
}

// URL is where guest connects.
func (n *Node) URL() string { return "amqp://guest:guest@" + n.AMQP + "/" }

// Restart kills the node, if it runs, and starts it on the same data and ports.
func (n *Node) Restart(ctx context.Context) error {
	n.Kill()
	if err := n.Start(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return n.AwaitReady(ctx)
}

// AwaitReady waits until every listener is open and a client can log in.
func (n *Node) AwaitReady(ctx context.Context) error {
	return n.Await(ctx, func() error {
		for _, address := range []string{n.AMQPS, n.HTTP, n.Metrics} {
			if address == "" {
				continue
			}
			if err := daemon.Listening(address); err != nil {
				return err
			}
		}
		return n.withChannel(func(*amqp.Channel) error { return nil })
	})
}

func (n *Node) withChannel(use func(*amqp.Channel) error) error {
	conn, err := amqp.Dial(n.URL())
	if err != nil {
		return err
	}
	defer conn.Close()
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	return use(ch)
}

func nodeName(index int) string { return fmt.Sprintf("rabbit%d@localhost", index) }

// writeCookie gives the nodes their shared secret, before they race to make one.
func writeCookie(home string) error {
	return os.WriteFile(filepath.Join(home, ".erlang.cookie"), []byte(rand.Text()), 0o400)
}

func newNode(home string, index int, server string, epmdPort int, options Options) (*Node, error) {
	dir := filepath.Join(home, strconv.Itoa(index))
	addressIf := func(wanted bool) string {
		if !wanted {
			return ""
		}
		return daemon.Loopback(daemon.FreePort())
	}
	node := &Node{
		Name:    nodeName(index),
		DataDir: filepath.Join(dir, "data"),
		AMQP:    addressIf(true),
		AMQPS:   addressIf(options.CertFile != ""),
		HTTP:    addressIf(slices.Contains(options.Plugins, Management)),
		Metrics: addressIf(slices.Contains(options.Plugins, Prometheus)),
	}
	configFile, pluginsFile := filepath.Join(dir, "rabbitmq.conf"), filepath.Join(dir, "enabled_plugins")
	node.Daemon = daemon.Daemon{
		Args: append(slices.Clone(options.Wrapper), server),
		Log:  filepath.Join(dir, "output.log"),
		Env: []string{
			"HOME=" + home,
			"PATH=" + filepath.Dir(server) + string(os.PathListSeparator) + os.Getenv("PATH"),
			"ERL_EPMD_ADDRESS=127.0.0.1",
			"ERL_EPMD_PORT=" + strconv.Itoa(epmdPort),
			"ERL_CRASH_DUMP_SECONDS=0",
			"RABBITMQ_NODENAME=" + node.Name,
			"RABBITMQ_DIST_PORT=" + strconv.Itoa(daemon.FreePort()),
			"RABBITMQ_CONFIG_FILE=" + configFile,
			"RABBITMQ_ENABLED_PLUGINS_FILE=" + pluginsFile,
			"RABBITMQ_MNESIA_BASE=" + node.DataDir,
			"RABBITMQ_LOG_BASE=" + dir,
			"RABBITMQ_LOGS=-",
			// The start script then becomes the Erlang VM, so that the PID is the broker's.
			"RUNNING_UNDER_SYSTEMD=true",
		},
	}
	plugins := make([]string, len(options.Plugins))
	for i, plugin := range options.Plugins {
		plugins[i] = string(plugin)
	}
	return node, errors.Join(
		os.MkdirAll(node.DataDir, 0o700),
		os.WriteFile(configFile, []byte(node.config(options)), 0o600),
		os.WriteFile(pluginsFile, []byte("["+strings.Join(plugins, ",")+"].\n"), 0o600),
	)
}

// config says only where to listen and who the peers are.
func (n *Node) config(options Options) string {
	lines := []string{"listeners.tcp.default = " + n.AMQP, "distribution.listener.interface = 127.0.0.1"}
	if n.AMQPS != "" {
		lines = append(lines, "listeners.ssl.default = "+n.AMQPS,
			"ssl_options.certfile = "+options.CertFile, "ssl_options.keyfile = "+options.KeyFile)
	}
	for plugin, address := range map[string]string{"management": n.HTTP, "prometheus": n.Metrics} {
		if host, port, ok := strings.Cut(address, ":"); ok {
			lines = append(lines, plugin+".tcp.ip = "+host, plugin+".tcp.port = "+port)
		}
	}
	if options.Nodes > 1 {
		lines = append(lines, "cluster_formation.peer_discovery_backend = classic_config")
		for index := range options.Nodes {
			lines = append(lines, fmt.Sprintf("cluster_formation.classic_config.nodes.%d = %s", index, nodeName(index)))
		}
	}
	return strings.Join(append(lines, options.Config), "\n") + "\n"
}
