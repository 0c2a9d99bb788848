package node

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/replica"
	"github.com/warren-mq/warren/broker/store/disk"
	"github.com/warren-mq/warren/topology"
)

// maxQueueMetrics bounds the memory that a scrape takes.
const maxQueueMetrics = 10_000

// Config describes a node. Its fields are the flags of `warren serve`, and a
// listener whose address is empty is off.
type Config struct {
	DataDir string
	// Dir, if set, holds the log in place of DataDir.
	Dir disk.Dir
	// SegmentSize, if set, overrides the size of the log's files.
	SegmentSize int64
	// Leeway is added to the silence after which a peer is given up.
	Leeway time.Duration

	AMQPListen, AMQPSListen    string
	HTTPListen, HTTPSListen    string
	MetricsListen, PprofListen string

	// ProxyProtocolFrom are the networks whose connections to the AMQP and HTTP ports may begin with a PROXY header.
	ProxyProtocolFrom []net.IPNet

	// PrivateMetrics keeps the names of virtual hosts and queues off the metrics port, except for a monitoring login.
	PrivateMetrics bool

	TLSCertFile, TLSKeyFile, TLSClientCAFile string
	TLSRequireClientCert                     bool

	OperatorPasswordFile, DefaultUserDir string

	// SocketsHold, unless it is nil, is told how much of the memory limit the kernel takes for many clients' sockets.
	SocketsHold func(bytes int64)

	// Zero picks a default for each of these.
	MemoryLimit, DiskReserve int64
	MaxMessageSize           int
	QueueMetrics             int
	DefaultQueueType         topology.QueueType
	ConsumerTimeout          time.Duration

	ClusterListen, ClusterAdvertise string
	ClusterPeers                    []string
	ClusterSecretFile               string
	ClusterBootstrap                bool

	// MaxFeatureLevel holds the group at or below a level. Zero means the highest.
	MaxFeatureLevel journal.Level
	// FeatureLevelDelay is how long the group must be healthy before the level rises. Zero picks a default.
	FeatureLevelDelay time.Duration

	Version string
	Logger  *slog.Logger
}

func (c Config) validate() error {
	hasTLS := c.TLSCertFile != ""
	switch {
	case c.DataDir == "":
		return errors.New("--data-dir is required")
	case hasTLS != (c.TLSKeyFile != ""):
		return errors.New("--tls-cert-file and --tls-key-file go together")
	case !hasTLS && (c.AMQPSListen != "" || c.HTTPSListen != "" || c.TLSClientCAFile != ""):
		return errors.New("--amqps-listen, --https-listen and --tls-client-ca-file need --tls-cert-file and --tls-key-file")
	case c.TLSRequireClientCert && c.TLSClientCAFile == "":
		return errors.New("--tls-require-client-cert needs --tls-client-ca-file")
	case c.MemoryLimit > 0 && int64(c.MaxMessageSize) > c.MemoryLimit/2:
		return errors.New("--max-message-size may be at most half of the memory limit")
	case c.FeatureLevelDelay < 0 || c.Leeway < 0:
		return errors.New("--feature-level-delay and --cluster-leeway cannot be negative")
	case c.ConsumerTimeout != 0 && c.ConsumerTimeout < time.Millisecond:
		return errors.New("--consumer-timeout must be at least 1ms")
	case c.QueueMetrics < 0 || c.QueueMetrics > maxQueueMetrics:
		return fmt.Errorf("--queue-metrics must be from 1 to %d", maxQueueMetrics)
	case c.MaxFeatureLevel > journal.MaxLevel:
		return fmt.Errorf("--max-feature-level may be at most %d in this release", journal.MaxLevel)
	case c.ClusterListen != "" && c.ClusterSecretFile == "":
		return errors.New("--cluster-listen needs --cluster-secret-file")
	case c.ClusterListen == "" && (c.ClusterAdvertise != "" || len(c.ClusterPeers) > 0 || c.ClusterSecretFile != "" || c.ClusterBootstrap):
		return errors.New("the other --cluster flags need --cluster-listen")
	}
	if err := c.DefaultQueueType.Check(); err != nil {
		return fmt.Errorf("--default-queue-type: %w", err)
	}
	if err := errors.Join(
		checkReadable("--operator-password-file", c.OperatorPasswordFile, ""),
		checkReadable("--default-user-dir", c.DefaultUserDir, "username", "password"),
	); err != nil {
		return err
	}
	if len(c.ClusterPeers) > 0 {
		if err := replica.CheckRoster(c.ClusterPeers); err != nil {
			return fmt.Errorf("--cluster-peers: %w", err)
		}
	}
	return nil
}

// checkReadable tries the named files under a flag's path, if it is set.
func checkReadable(flag, path string, names ...string) error {
	if path == "" {
		return nil
	}
	for _, name := range names {
		if _, err := os.ReadFile(filepath.Join(path, name)); err != nil { //nolint:gosec // The path is a flag's.
			return fmt.Errorf("%s: %w", flag, err)
		}
	}
	return nil
}

// advertised is the address by which peers know a node that listens at bound.
func (c Config) advertised(bound net.Addr) (string, error) {
	if c.ClusterAdvertise != "" {
		if err := replica.CheckRoster([]string{c.ClusterAdvertise}); err != nil {
			return "", fmt.Errorf("--cluster-advertise: %w", err)
		}
		return c.ClusterAdvertise, nil
	}
	host, _, _ := net.SplitHostPort(c.ClusterListen)
	_, port, _ := net.SplitHostPort(bound.String())
	if host == "" || net.ParseIP(host).IsUnspecified() {
		return "", fmt.Errorf("--cluster-listen %s names no host, so --cluster-advertise must say where peers reach this node", c.ClusterListen)
	}
	return net.JoinHostPort(host, port), nil
}
