package node

import (
	"context"
	"encoding/json"
	"log"
	"net"
	"net/http"
	"net/http/pprof"
	"slices"
	"strings"
	"time"

	"github.com/warren-mq/warren/broker/admin/console"
	"github.com/warren-mq/warren/broker/admin/httpapi"
	"github.com/warren-mq/warren/broker/admin/metrics"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/peer"
)

// connKey holds a request's connection in its context.
type connKey struct{}

func connOf(r *http.Request) net.Conn {
	conn, _ := r.Context().Value(connKey{}).(net.Conn)
	return conn
}

func (n *Node) serveWeb(listener net.Listener, handler http.Handler) {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: handshakeTimeout,
		ReadTimeout:       2 * time.Minute,
		WriteTimeout:      5 * time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          log.New(webLog{n.logger}, "", 0),
		ConnState:         (&idleConnections{limit: webConnectionLimit()}).track,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		},
	}
	n.webServers = append(n.webServers, server)
	n.workers.Go(func() { _ = server.Serve(listener) }) // It retries until the listener is closed.
}

// fromLoopback never holds for a request that came through another node, or a proxy that says so.
func fromLoopback(r *http.Request) bool {
	proxied := slices.ContainsFunc([]string{"Forwarded", "X-Forwarded-For", "X-Real-IP"}, func(name string) bool { return r.Header.Get(name) != "" })
	_, forwarded := connOf(r).(forwardedConn)
	return !proxied && !forwarded && isLoopback(r.RemoteAddr)
}

// publicHandler serves the HTTP and HTTPS ports. It matches paths itself, as a
// ServeMux would redirect those in which a name looks like a relative path.
func (n *Node) publicHandler() http.Handler {
	own := n.ownEndpoints()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Path; {
		case own[path] != nil:
			own[path](w, r)
		case path == control.BackupPath:
			n.serveBackup(w, r)
		case path == metrics.Path || path == "/api" || strings.HasPrefix(path, "/api/"):
			n.serveAPI(w, r)
		default:
			console.Serve(w, r)
		}
	})
}

func pprofHandler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return mux
}

func (n *Node) serveAPI(w http.ResponseWriter, r *http.Request) {
	local := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	client := peer.Client{Addr: r.RemoteAddr, LocalAddr: local.String(), TLS: r.TLS != nil}
	switch route, err := n.findBroker(r.Context(), peer.HTTP, client); {
	case err != nil:
		httpapi.Unavailable(w, err, httpapi.Unchanged)
	case route.local != nil:
		n.serveLocal(route.local, w, r)
	default:
		n.forwardRequest(route, w, r)
	}
}

func (n *Node) serveLocal(local *localBroker, w http.ResponseWriter, r *http.Request) {
	if conn := connOf(r); conn != nil {
		defer local.closeWhenOverdue(conn)()
	}
	if r.URL.Path == metrics.Path {
		local.api.ForMonitors(n.metrics).ServeHTTP(w, r)
		return
	}
	local.api.ServeHTTP(w, r)
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // A client that has gone needs no answer.
}
