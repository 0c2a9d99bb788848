package node

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"sync"

	"github.com/warren-mq/warren/broker/admin/httpapi"
	"github.com/warren-mq/warren/broker/peer"
)

// forwardRequest has the leader answer a request that came to a follower.
func (n *Node) forwardRequest(to route, w http.ResponseWriter, r *http.Request) {
	go func() {
		n.awaitLeaderChange(r.Context(), to.leader)
		to.remote.Abort()
	}()
	proxy := httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "leader" },
		Transport: &http.Transport{
			DialContext:        func(context.Context, string, string) (net.Conn, error) { return quickCloseConn{to.remote.Conn}, nil },
			DisableKeepAlives:  true,
			DisableCompression: true,
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			httpapi.Unavailable(w, errLeaderLost, httpapi.OutcomeIfLost(r))
		},
		ErrorLog: slog.NewLogLogger(n.logger.Handler(), slog.LevelDebug),
	}
	proxy.ServeHTTP(w, r)
}

// forwardedHandler serves the requests that followers forward.
func (n *Node) forwardedHandler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		client := connOf(r).(forwardedConn).client
		r.RemoteAddr = client.Addr
		if client.TLS {
			r.TLS = new(tls.ConnectionState)
		}
		if local, _ := n.localBroker(); local != nil {
			n.serveLocal(local, w, r)
			return
		}
		httpapi.Unavailable(w, errNoLeader, httpapi.Unchanged)
	})
}

// forwardedConn is a follower's connection, and the client that it stands for.
type forwardedConn struct {
	net.Conn
	client peer.Client
}

// connQueue is a listener for connections that were accepted elsewhere.
type connQueue struct {
	addr   net.Addr
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newConnQueue(addr net.Addr) *connQueue {
	return &connQueue{addr: addr, conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (h *connQueue) offer(conn net.Conn) {
	select {
	case h.conns <- conn:
	case <-h.closed:
		_ = conn.Close()
	}
}

func (h *connQueue) Accept() (net.Conn, error) {
	select {
	case conn := <-h.conns:
		return conn, nil
	case <-h.closed:
		return nil, net.ErrClosed
	}
}

func (h *connQueue) Close() error {
	h.once.Do(func() { close(h.closed) })
	return nil
}

func (h *connQueue) Addr() net.Addr { return h.addr }
