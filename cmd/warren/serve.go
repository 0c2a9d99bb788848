package main

import (
	"fmt"
	"io"
	"log/slog"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/warren-mq/warren/broker/admin/metrics"
	"github.com/warren-mq/warren/broker/node"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/replica"
	"github.com/warren-mq/warren/internal/build"
	"github.com/warren-mq/warren/topology"
)

// heapShare is the part of the memory limit that Go may fill. The rest is for the program's code and the kernel's buffers.
const heapShare = 0.85

// programSize is the least that is left for those, however low the limit.
const programSize = 16 << 20

func newServeCommand() *cobra.Command {
	config := node.Config{Version: build.Version()}
	memory := size{least: 32 << 20, most: 1 << 50}
	reserve := size{least: 1, most: 1 << 50}
	message := size{least: 1, most: 512 << 20}
	var logFormat string
	var logLevel slog.Level
	command := &cobra.Command{
		Use:   "serve --data-dir DIR",
		Short: "Run a broker, alone or as one node of a cluster",
		Args:  noArguments,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if err := readEnvironment(command.Flags()); err != nil {
				return err
			}
			config.Logger, err = newLogger(command.ErrOrStderr(), logFormat, logLevel)
			if err != nil {
				return err
			}
			config.MemoryLimit, err = limitMemory(memory.bytes)
			if err != nil {
				return err
			}
			config.DiskReserve, config.MaxMessageSize = reserve.bytes, int(message.bytes)
			if config.TLSCertFile != "" && config.AMQPSListen == "" && config.HTTPSListen == "" {
				config.AMQPSListen, config.HTTPSListen = "127.0.0.1:5671", "127.0.0.1:15671"
			}
			if config.PprofListen != "" {
				runtime.SetMutexProfileFraction(10)
			}
			tuneScheduler()
			config.SocketsHold = yieldToSockets()
			n, err := node.Start(command.Context(), config)
			if err != nil {
				return err
			}
			return n.Run(command.Context())
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&config.DataDir, "data-dir", "", "`folder` for the log (required)")
	flags.StringVar(&config.AMQPListen, "amqp-listen", "127.0.0.1:5672", "`address` for AMQP; empty turns it off")
	flags.StringVar(&config.HTTPListen, "http-listen", "127.0.0.1:15672", "`address` for the HTTP API and console; empty turns it off")
	flags.StringVar(&config.MetricsListen, "metrics-listen", "", "`address` for metrics and health checks, with no login")
	flags.BoolVar(&config.PrivateMetrics, "private-metrics", false, "on the metrics port, name virtual hosts and queues only to a monitoring login")
	flags.StringVar(&config.AMQPSListen, "amqps-listen", "", "`address` for AMQP over TLS")
	flags.StringVar(&config.HTTPSListen, "https-listen", "", "`address` for the HTTP API and console over TLS")
	flags.StringVar(&config.TLSCertFile, "tls-cert-file", "", "PEM `file` with the certificate and its chain")
	flags.StringVar(&config.TLSKeyFile, "tls-key-file", "", "PEM `file` with the certificate's key")
	flags.StringVar(&config.TLSClientCAFile, "tls-client-ca-file", "", "PEM `file` with the authorities that sign AMQP clients' certificates")
	flags.BoolVar(&config.TLSRequireClientCert, "tls-require-client-cert", false, "refuse AMQPS clients that show no certificate")
	flags.IPNetSliceVar(&config.ProxyProtocolFrom, "proxy-protocol-from", nil, "`networks` of the load balancers that may send a PROXY header, such as 10.0.4.0/24, separated by commas")
	flags.StringVar(&config.OperatorPasswordFile, "operator-password-file", "", "`file` with the operator's password; turns guest off")
	flags.StringVar(&config.DefaultUserDir, "default-user-dir", "", "`folder` with the files username and password of an administrator")
	flags.Var(&memory, "memory-limit", "memory that the process may use (default: the cgroup's limit, or the machine's memory)")
	flags.Var(&reserve, "disk-reserve", "free space at which publishers are blocked (default: by the volume's size)")
	flags.Var(&message, "max-message-size", "largest message body (default 16MiB, or a sixteenth of the memory limit if that is less)")
	flags.StringVar((*string)(&config.DefaultQueueType), "default-queue-type", string(topology.Classic), "`type` of a queue that is declared with none: classic, quorum or stream")
	flags.DurationVar(&config.ConsumerTimeout, "consumer-timeout", queue.DefaultConsumerTimeout*time.Millisecond, "how long a delivery may stay unacknowledged, on queues that set no limit")
	flags.IntVar(&config.QueueMetrics, "queue-metrics", metrics.MaxQueues, "`number` of queues that have metrics of their own, the deepest first")
	flags.StringVar(&config.ClusterListen, "cluster-listen", "", "`address` for the other nodes")
	flags.StringVar(&config.ClusterAdvertise, "cluster-advertise", "", "`address` at which the other nodes reach this one (default: --cluster-listen)")
	flags.StringSliceVar(&config.ClusterPeers, "cluster-peers", nil, "`addresses` of the nodes, separated by commas")
	flags.StringVar(&config.ClusterSecretFile, "cluster-secret-file", "", "`file` with the secret that all nodes share")
	flags.BoolVar(&config.ClusterBootstrap, "cluster-bootstrap", false, "start a group of --cluster-peers once all of them answer that they are in none")
	flags.DurationVar(&config.Leeway, "cluster-leeway", 0, "time added to the silence after which a member or a disk is given up, for slow networks and machines")
	flags.Uint32Var((*uint32)(&config.MaxFeatureLevel), "max-feature-level", 0, "hold the feature `level` at or below this, so that an upgrade can be rolled back (default: the highest)")
	flags.DurationVar(&config.FeatureLevelDelay, "feature-level-delay", replica.DefaultLevelDelay, "how long an upgraded broker must be healthy before its feature level rises")
	flags.StringVar(&logFormat, "log-format", "text", "`format` of the log: text or json")
	flags.TextVar(&logLevel, "log-level", slog.LevelInfo, "least `level` to log: debug, info, warn or error")
	flags.StringVar(&config.PprofListen, "pprof-listen", "", "`address` for Go's profiler, with no login")
	return command
}

func newLogger(out io.Writer, format string, level slog.Level) (*slog.Logger, error) {
	options := &slog.HandlerOptions{Level: level}
	switch format {
	case "text":
		return slog.New(slog.NewTextHandler(out, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(out, options)), nil
	}
	return nil, fmt.Errorf("--log-format is text or json, not %q", format)
}

// limitMemory tells Go's collector of the limit, which is the cgroup's or the machine's if it is zero.
func limitMemory(chosen int64) (int64, error) {
	limit := uint64(chosen)
	if limit == 0 {
		var err error
		limit, err = memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
		if err != nil {
			return 0, fmt.Errorf("finding the memory limit: %w; set --memory-limit", err)
		}
	}
	_, err := memlimit.Set(memlimit.WithProvider(memlimit.Limit(limit)), memlimit.WithRatio(min(heapShare, 1-programSize/float64(limit))))
	return int64(limit), err
}

// yieldToSockets returns a function that has Go's collector leave room for what sockets hold.
func yieldToSockets() func(bytes int64) {
	whole := debug.SetMemoryLimit(-1)
	current, step := whole, whole/32
	return func(bytes int64) {
		// Each change stops the world, so it goes in steps.
		if next := whole - min(bytes/step*step, whole/2); next != current {
			current = next
			debug.SetMemoryLimit(next)
		}
	}
}

// size is a flag such as 512MiB.
type size struct{ bytes, least, most int64 }

func (s *size) Type() string { return "size" }

func (s *size) String() string {
	if s.bytes == 0 {
		return ""
	}
	return humanize.IBytes(uint64(s.bytes))
}

func (s *size) Set(text string) error {
	bytes, err := humanize.ParseBytes(text)
	if err != nil || bytes < uint64(s.least) || bytes > uint64(s.most) {
		return fmt.Errorf("want a size from %s to %s", humanize.IBytes(uint64(s.least)), humanize.IBytes(uint64(s.most)))
	}
	s.bytes = int64(bytes)
	return nil
}
