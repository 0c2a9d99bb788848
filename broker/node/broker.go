package node

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"github.com/warren-mq/warren/broker/admin/calls"
	"github.com/warren-mq/warren/broker/admin/httpapi"
	"github.com/warren-mq/warren/broker/admin/manage"
	"github.com/warren-mq/warren/broker/admin/metrics"
	"github.com/warren-mq/warren/broker/amqp"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/replica"
	"github.com/warren-mq/warren/broker/store"
	"github.com/warren-mq/warren/internal/chans"
)

// localBroker is the broker of one leadership, with all that serves it.
type localBroker struct {
	manager *manage.Manager
	amqp    *amqp.Server
	api     *httpapi.API
}

// runLeaderships opens a fresh broker for each leadership.
func (n *Node) runLeaderships() {
	for leadership := range n.replica.Leaderships() {
		if n.ctx.Err() != nil {
			<-leadership.Draining()
		} else if err := n.runBroker(leadership); err != nil && !chans.Closed(leadership.Done()) {
			n.failure <- fmt.Errorf("opening the broker: %w", err)
			n.cancel()
			go n.replica.Leave()
			<-leadership.Draining()
		}
		leadership.Release()
	}
}

func (n *Node) runBroker(leadership *replica.Leadership) error {
	c := n.config
	scratch, err := store.OpenScratch(filepath.Join(c.DataDir, "scratch"), n.logger)
	if err != nil {
		return err
	}
	n.replica.WatchScratch(scratch)
	defer n.replica.WatchScratch(nil)
	broker, err := core.Open(core.Config{
		Log: leadership, Scratch: scratch, Logger: n.logger,
		MemoryLimit: c.MemoryLimit, MaxMessageSize: c.MaxMessageSize, DiskReserve: c.DiskReserve, DiskSpace: n.replica.DiskSpace,
		OperatorPasswordFile: c.OperatorPasswordFile, DefaultUserDir: c.DefaultUserDir,
	})
	if err != nil {
		return errors.Join(err, scratch.Close())
	}
	view, _ := n.replica.View()
	r := &localBroker{manager: manage.New(broker, n.replica)}
	controlCalls := calls.New(r.manager)
	r.amqp = amqp.NewServer(broker, controlCalls, amqp.Config{Logger: n.logger, Version: c.Version, ClusterName: "warren-" + view.Group})
	r.manager.Attach(r.amqp)
	r.api = httpapi.New(r.manager, controlCalls, httpapi.Config{Logger: n.logger, Node: n.name(), Listeners: n.describeListeners(), Loopback: fromLoopback})
	n.setLocalBroker(r)
	n.logger.Info("serving as the leader", "term", view.Term)

	<-leadership.Draining()
	reason := "the leader is handing over"
	if n.ctx.Err() != nil {
		reason = "shutdown"
	} else if chans.Closed(leadership.Done()) {
		reason = "this node no longer leads"
	}
	n.setLocalBroker(nil)
	r.amqp.Shutdown(reason)
	broker.Close()
	leadership.Release()
	if err := scratch.Close(); err != nil {
		n.logger.Warn("removing scratch files failed", "error", err)
	}
	return nil
}

func (n *Node) setLocalBroker(r *localBroker) {
	n.mu.Lock()
	defer n.mu.Unlock()
	close(n.localChanged)
	n.local, n.localChanged = r, make(chan struct{})
}

// localBroker returns the open broker or nil, and a channel that is closed when that changes.
func (n *Node) localBroker() (*localBroker, <-chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.local, n.localChanged
}

func (n *Node) name() string {
	host, _ := os.Hostname()
	return cmp.Or(n.address, "warren@"+host)
}

func (n *Node) describeListeners() (listeners []httpapi.Listener) {
	names := map[Protocol]string{AMQP: "amqp", AMQPS: "amqp/ssl", HTTP: "http", HTTPS: "https"}
	for _, protocol := range protocols {
		if listener := n.listeners[protocol]; listener != nil && names[protocol] != "" {
			address := listener.Addr().(*net.TCPAddr)
			listeners = append(listeners, httpapi.Listener{Protocol: names[protocol], Address: address.IP.String(), Port: address.Port})
		}
	}
	return listeners
}

func (n *Node) newMetrics() http.Handler {
	return metrics.Handler(func() metrics.Node {
		view, _ := n.replica.View()
		figures := n.replica.Figures()
		node := metrics.Node{
			Version: n.config.Version, Term: view.Term, Commit: figures.Commit, HasLeader: view.Leading || view.Leader != "",
			DiskFree: figures.Space.Free, DiskSize: figures.Space.Total, StoreBytes: figures.Usage.DiskBytes, LiveBytes: figures.Usage.LiveBytes,
			DamagedSegments: figures.Usage.Damaged,
		}
		if r, _ := n.localBroker(); r != nil {
			node.Manager = r.manager
		}
		return node
	})
}
