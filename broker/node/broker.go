package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/warren-mq/warren/broker/admin/calls"
	"github.com/warren-mq/warren/broker/admin/httpapi"
	"github.com/warren-mq/warren/broker/admin/manage"
	"github.com/warren-mq/warren/broker/amqp"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/replica"
	"github.com/warren-mq/warren/broker/session"
	"github.com/warren-mq/warren/internal/chans"
)

// localBroker is the broker of one leadership, with all that serves it.
type localBroker struct {
	manager *manage.Manager
	api     *httpapi.API
	// overdue ends shortly after the leadership does. HTTP connections that it still serves
	// by then are closed under it, since a broker that waits for a hung disk never would.
	overdue context.Context
}

// closeWhenOverdue watches a connection that the broker serves, until the result is called.
func (b *localBroker) closeWhenOverdue(conn net.Conn) (stop func() bool) {
	return context.AfterFunc(b.overdue, func() { _ = conn.Close() })
}

func overdueAfter(leadership *replica.Leadership) context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		<-leadership.Done()
		time.AfterFunc(lingerTimeout, cancel)
	}()
	return ctx
}

// preparedLifetime is how long a prepared topology is kept for a handover that does not come.
const preparedLifetime = 10 * time.Second

// runLeaderships opens a fresh broker for each leadership, until the replica closes.
func (n *Node) runLeaderships() {
	var prepared *core.Prepared
	var expired <-chan time.Time
	for {
		select {
		case preparation := <-n.replica.Preparations():
			prepared, expired = core.Prepare(n.brokerConfig(preparation.Log)), time.After(preparedLifetime)
			preparation.Done()
		case <-expired:
			prepared = nil
		case leadership, open := <-n.replica.Leaderships():
			if !open {
				return
			}
			config := n.brokerConfig(leadership)
			config.Prepared, prepared = prepared, nil
			n.lead(leadership, config)
		}
	}
}

func (n *Node) brokerConfig(log journal.Log) core.Config {
	c := n.config
	return core.Config{
		Log: log, Logger: n.logger, Node: n.name(), Grouped: n.keys != nil,
		MemoryLimit: c.MemoryLimit, MaxMessageSize: c.MaxMessageSize, DiskReserve: c.DiskReserve, DiskSpace: n.replica.DiskSpace,
		OperatorPasswordFile: c.OperatorPasswordFile, DefaultUserDir: c.DefaultUserDir,
		DefaultQueueType: c.DefaultQueueType, ConsumerTimeout: c.ConsumerTimeout,
	}
}

// lead sees one leadership through. If the broker cannot be opened, the node fails.
func (n *Node) lead(leadership *replica.Leadership, config core.Config) {
	defer leadership.Release()
	// Opening takes over the last leader's transient messages. So either a handover waits for it, or it does not begin.
	started := make(chan *core.Broker, 1)
	if n.ctx.Err() == nil && leadership.BeforeHandover(copyOnceStarted(started)) {
		err := n.runBroker(leadership, config, started)
		close(started)
		if err == nil || chans.Closed(leadership.Done()) {
			return
		}
		n.failure <- fmt.Errorf("opening the broker: %w", err)
		n.cancel()
		go n.replica.Leave()
	}
	<-leadership.Draining()
}

func copyOnceStarted(started <-chan *core.Broker) func(context.Context) {
	return func(ctx context.Context) {
		select {
		case broker, ok := <-started:
			if ok {
				broker.CopyAhead(ctx)
			}
		case <-ctx.Done():
		}
	}
}

// runBroker serves until the leadership drains, and then closes the broker.
func (n *Node) runBroker(leadership *replica.Leadership, config core.Config, started chan<- *core.Broker) error {
	c, began := n.config, time.Now()
	scratch, err := n.replica.OpenScratch(filepath.Join(c.DataDir, "scratch"))
	if err != nil {
		return err
	}
	config.Scratch = scratch
	broker, err := core.Open(config)
	if err != nil {
		return errors.Join(err, n.replica.CloseScratch())
	}
	view, _ := n.replica.View()
	r := &localBroker{manager: manage.New(broker, n.replica), overdue: overdueAfter(leadership)}
	controlCalls := calls.New(r.manager)
	host := session.NewHost(broker, session.HostConfig{Controller: controlCalls, Reachable: n.replica.Reachable, Leeway: c.Leeway})
	r.manager.Attach(amqp.NewDirectory(n.amqp, host))
	api := httpapi.Config{Logger: n.logger, Node: n.name(), Listeners: n.describeListeners(), Loopback: fromLoopback}
	if n.certs != nil {
		api.CertificateExpiry = n.certs.expiry
	}
	r.api = httpapi.New(r.manager, controlCalls, api)
	n.linkedHost.Store(host)
	defer n.linkedHost.Store(nil)
	n.setSessionHost(host)
	if host.Start(leadership.Done()) {
		n.setLocalBroker(r)
		started <- broker
		n.logger.Info("serving as the leader", "term", view.Term, "openedIn", time.Since(began).Round(time.Millisecond), "prepared", config.Prepared.Used())
	}

	<-leadership.Draining()
	reason := "the leader is handing over"
	if n.ctx.Err() != nil {
		reason = "shutdown"
	} else if chans.Closed(leadership.Done()) {
		reason = "this node no longer leads"
	}
	n.setLocalBroker(nil)
	n.setSessionHost(nil)
	// The sessions move on when the leadership ends, even if the broker waits for a disk that hangs.
	closeHost := sync.OnceFunc(func() { host.Close(reason) })
	go func() {
		<-leadership.Done()
		closeHost()
	}()
	host.Pause()
	host.Unsettled(broker.KeepDelivery)
	broker.Close()
	closeHost()
	host.AwaitLinks()
	leadership.Release()
	if err := n.replica.CloseScratch(); err != nil {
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

func (n *Node) clusterName() string {
	view, _ := n.replica.View()
	return "warren-" + view.Group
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
