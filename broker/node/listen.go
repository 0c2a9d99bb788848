package node

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"golang.org/x/net/netutil"

	"github.com/warren-mq/warren/broker/admin/metrics"
	"github.com/warren-mq/warren/broker/peer"
)

// Protocol names a listener.
type Protocol string

// The listeners that a node can have.
const (
	AMQP    Protocol = "amqp"
	AMQPS   Protocol = "amqps"
	HTTP    Protocol = "http"
	HTTPS   Protocol = "https"
	Metrics Protocol = "metrics"
	Pprof   Protocol = "pprof"
	Cluster Protocol = "cluster"
)

var (
	protocols       = []Protocol{AMQP, AMQPS, HTTP, HTTPS, Metrics, Pprof, Cluster}
	clientProtocols = []Protocol{AMQP, AMQPS, HTTP, HTTPS}
)

const (
	handshakeTimeout = 10 * time.Second
	// acceptPause lets a shortage of file descriptors pass.
	acceptPause = 100 * time.Millisecond
	// maxPending bounds a listener's connections that are in a handshake or
	// wait for a leader. Further ones wait in the kernel's backlog.
	maxPending = 1024
	// maxWebConnections does the same for all the connections of an HTTP listener.
	maxWebConnections = 1024
)

// webConnectionLimit keeps one HTTP listener from taking the open files that AMQP clients need.
func webConnectionLimit() int { return int(min(maxWebConnections, max(fileLimit()/16, 1))) }

func (n *Node) listen() error {
	c := n.config
	addresses := map[Protocol]string{
		AMQP: c.AMQPListen, AMQPS: c.AMQPSListen, HTTP: c.HTTPListen, HTTPS: c.HTTPSListen,
		Metrics: c.MetricsListen, Pprof: c.PprofListen, Cluster: c.ClusterListen,
	}
	for _, protocol := range protocols {
		if addresses[protocol] == "" {
			continue
		}
		listener, err := net.Listen("tcp", addresses[protocol])
		if err != nil {
			return fmt.Errorf("--%s-listen: %w", protocol, err)
		}
		share := clientShare
		if protocol == Metrics || protocol == Cluster {
			share = systemShare
		}
		listener = reservingListener{listener, share, n.logger}
		if len(c.ProxyProtocolFrom) > 0 && slices.Contains(clientProtocols, protocol) {
			listener = proxyListener{listener, n}
		}
		if protocol == HTTP || protocol == HTTPS || protocol == Metrics {
			listener = netutil.LimitListener(listener, webConnectionLimit())
		}
		n.listeners[protocol] = listener
	}
	return nil
}

// closeListeners closes the named listeners, or all if none is named.
func (n *Node) closeListeners(only ...Protocol) {
	for protocol, listener := range n.listeners {
		if len(only) == 0 || slices.Contains(only, protocol) {
			_ = listener.Close() // It may be closed already.
		}
	}
}

func (n *Node) serve() {
	n.metrics = metrics.Handler(n.observe)
	if n.keys != nil {
		n.forwardedHTTP = newConnQueue(n.listeners[Cluster].Addr())
		n.serveWeb(n.forwardedHTTP, n.forwardedHandler())
	}
	for _, protocol := range protocols {
		listener := n.listeners[protocol]
		if listener == nil {
			continue
		}
		switch protocol {
		case AMQP:
			n.accept(listener, n.serveAMQP, n.workers.Go)
		case AMQPS:
			clientAuth := tls.VerifyClientCertIfGiven
			if n.config.TLSRequireClientCert {
				clientAuth = tls.RequireAndVerifyClientCert
			}
			n.accept(tls.NewListener(listener, n.certs.config(clientAuth)), n.serveAMQP, n.workers.Go)
		case HTTP:
			n.serveWeb(listener, n.publicHandler())
		case HTTPS:
			n.serveWeb(tls.NewListener(listener, n.certs.config(tls.NoClientCert)), n.publicHandler())
		case Metrics:
			n.serveWeb(listener, n.metricsHandler())
		case Pprof:
			n.serveWeb(listener, pprofHandler())
		case Cluster:
			n.accept(listener, n.servePeer, func(serve func()) { go serve() }) // A stop waits for no peer.
		}
		n.logger.Info("listening", "protocol", string(protocol), "address", listener.Addr().String())
	}
}

// accept spawns a goroutine for each connection, which runs admit and then what admit returns, if anything.
func (n *Node) accept(listener net.Listener, admit func(net.Conn) (serve func()), spawn func(func())) {
	pending := make(chan struct{}, maxPending)
	n.workers.Go(func() {
		for {
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				n.logger.Error("accepting a connection failed", "error", err)
				time.Sleep(acceptPause)
				continue
			}
			pending <- struct{}{}
			spawn(func() {
				serve := admit(conn)
				<-pending
				if serve != nil {
					serve()
				}
			})
		}
	})
}

func (n *Node) servePeer(socket net.Conn) (serve func()) {
	conn, hello, err := n.keys.Receive(socket)
	if err != nil {
		n.logger.Debug("refused a peer", "from", socket.RemoteAddr().String(), "error", err)
		return nil
	}
	if err := checkFilesLeft(socket, amqpShare); err != nil && hello.Purpose == peer.AMQP {
		_ = conn.Accept() // The reason is for the client, and a failure shows in the next step.
		reject(quickCloseConn{conn.Conn}, err)
		return nil
	}
	if err := checkFilesLeft(socket, clientShare); err != nil && hello.Purpose == peer.HTTP {
		conn.Refuse(err)
		return nil
	}
	if hello.Purpose == peer.Sessions {
		return func() { n.serveSessions(conn, hello) }
	}
	if hello.Purpose == peer.AMQP || hello.Purpose == peer.HTTP {
		return func() { n.serveForwarded(conn, hello) }
	}
	return func() { n.replica.Serve(conn, hello) }
}
