package node

import (
	"net/http"

	"github.com/warren-mq/warren/broker/admin/metrics"
)

func (n *Node) observe() metrics.Node {
	view, _ := n.replica.View()
	figures := n.replica.Figures()
	node := metrics.Node{
		Version: n.config.Version, Term: view.Term, Commit: figures.Commit, FeatureLevel: uint32(view.Level),
		HasLeader: view.Leading || view.Leader != "",
		DiskFree:  figures.Space.Free, DiskSize: figures.Space.Total, StoreBytes: figures.Usage.DiskBytes, LiveBytes: figures.Usage.LiveBytes,
		DamagedSegments: figures.Usage.Damaged, MaxQueues: n.config.QueueMetrics,
	}
	if local, _ := n.localBroker(); local != nil {
		node.Manager = local.manager
	}
	return node
}

// metricsHandler serves the metrics port.
func (n *Node) metricsHandler() http.Handler {
	mux := http.NewServeMux()
	if n.config.PrivateMetrics {
		mux.Handle(metrics.Path, n.privateMetrics())
	} else {
		mux.Handle(metrics.Path, n.metrics)
	}
	for path, handler := range n.ownEndpoints() {
		mux.Handle(path, handler)
	}
	return mux
}

// privateMetrics keeps the series that name a virtual host or queue for a monitoring login.
// Only a leader has such series, so a follower has no need to check the login.
func (n *Node) privateMetrics() http.HandlerFunc {
	public := metrics.PublicHandler(n.observe)
	return func(w http.ResponseWriter, r *http.Request) {
		local, _ := n.localBroker()
		if local == nil || r.Header.Get("Authorization") == "" {
			public.ServeHTTP(w, r)
			return
		}
		n.serveLocal(local, w, r)
	}
}
