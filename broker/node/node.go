// Package node is the process around the broker. It listens, runs a broker for
// as long as its replica leads, and links its own clients' sessions to whichever member does.
package node

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren-mq/warren/broker/amqp"
	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/peer"
	"github.com/warren-mq/warren/broker/replica"
	"github.com/warren-mq/warren/broker/session"
	"github.com/warren-mq/warren/broker/store"
	"github.com/warren-mq/warren/broker/store/disk"
)

// locationsFile is in the data folder. See peer.Locations.
const locationsFile = "peers.json"

// Node is a running server.
type Node struct {
	config  Config
	logger  *slog.Logger
	began   time.Time
	nonce   string
	address string // empty without a cluster listener
	keys    *peer.Keyring
	certs   *certificates
	replica *replica.Replica
	metrics http.Handler
	member  *session.Member
	amqp    *amqp.Server

	listeners     map[Protocol]net.Listener
	webServers    []*http.Server
	forwardedHTTP *connQueue
	relays        atomic.Int64 // the AMQP clients that are being relayed

	// draining is set when Stop begins, and failed when Run has met a failure.
	draining, failed atomic.Bool
	// ctx ends when the node takes no more clients.
	ctx    context.Context
	cancel context.CancelFunc
	// unlink ends the search for leaders, once the clients have gone.
	unlink  context.CancelFunc
	workers sync.WaitGroup
	failure chan error
	stop    func() error
	// linkedHost is host, but stays until the other members have taken its last frames.
	linkedHost atomic.Pointer[session.Host]

	mu           sync.Mutex
	host         *session.Host // nil unless a broker is open
	local        *localBroker  // nil until its sessions have come back, too
	localChanged chan struct{}
}

// Start listens, recovers the data folder and begins to serve. The context bounds only the start.
func Start(ctx context.Context, config Config) (*Node, error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	n := &Node{
		config: config, logger: config.Logger, nonce: rand.Text(),
		listeners: map[Protocol]net.Listener{}, failure: make(chan error, 1), localChanged: make(chan struct{}),
	}
	if err := n.open(ctx); err != nil {
		n.closeListeners()
		return nil, err
	}
	n.began = time.Now()
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.stop = sync.OnceValue(n.shutDown)
	n.member = session.NewMember(cmp.Or(config.MemoryLimit, core.DefaultMemoryLimit))
	n.member.Leeway = config.Leeway
	n.amqp = amqp.NewServer(n.member, amqp.Config{
		Logger: n.logger, Version: config.Version, ClusterName: n.clusterName, MaxMessageSize: config.MaxMessageSize, Node: n.name(),
		Spool: amqp.SpoolConfig{Dir: filepath.Join(config.DataDir, "spool"), Room: n.spareDisk, CheckFile: spoolShare.check}, SocketsHold: config.SocketsHold,
	})
	linked, unlink := context.WithCancel(context.Background())
	n.unlink = unlink
	n.workers.Go(func() { n.runSessions(linked) })
	n.workers.Go(n.runLeaderships)
	if n.keys != nil {
		n.workers.Go(func() { n.keys.Locations.Save(n.ctx, n.logger) })
	}
	n.serve()
	return n, nil
}

func (n *Node) open(ctx context.Context) (err error) {
	c := n.config
	if c.TLSCertFile != "" {
		n.certs, err = loadCertificates(c)
		if err != nil {
			return err
		}
	}
	if err := n.listen(); err != nil {
		return err
	}
	if c.ClusterListen != "" {
		n.address, err = c.advertised(n.listeners[Cluster].Addr())
		if err != nil {
			return err
		}
		n.keys, err = peer.OpenKeyring(c.ClusterSecretFile)
		if err != nil {
			return err
		}
		n.keys.Locations = peer.OpenLocations(filepath.Join(c.DataDir, locationsFile), n.address, n.listeners[Cluster].Addr())
	}
	if c.Dir == nil {
		c.Dir, err = disk.Make(c.DataDir)
		if err != nil {
			return fmt.Errorf("--data-dir: %w", err)
		}
	}
	reserve := func(volume int64) int64 { return budget.Reserve(c.DiskReserve, volume) }
	n.replica, err = replica.Open(ctx, replica.Config{
		Dir: c.Dir, Store: store.Options{DiskReserve: reserve, SegmentSize: c.SegmentSize, CacheSize: store.CacheSizeFor(c.MemoryLimit)}, Logger: n.logger,
		Keys: n.keys, Address: n.address, Peers: c.ClusterPeers, Bootstrap: c.ClusterBootstrap, Leeway: c.Leeway,
		MaxLevel: c.MaxFeatureLevel, LevelDelay: c.FeatureLevelDelay,
	})
	return err
}

// spareDisk is the room that can be used without coming near any publisher's being blocked.
func (n *Node) spareDisk() int64 {
	free, total := n.replica.DiskSpace()
	return free - 2*budget.Reserve(n.config.DiskReserve, total)
}

// Addr is the address that a listener is bound to, or empty if it is off.
func (n *Node) Addr(protocol Protocol) string {
	if listener := n.listeners[protocol]; listener != nil {
		return listener.Addr().String()
	}
	return ""
}

// Run waits until the context ends and then stops the node. If the node fails
// first, it returns at once, and the process should end.
func (n *Node) Run(ctx context.Context) error {
	select {
	case err := <-n.failure:
		n.failed.Store(true)
		return err
	case err := <-n.replica.Failed():
		n.failed.Store(true)
		return err
	case <-ctx.Done():
		return n.Stop()
	}
}

// Stop tells its clients why they must go, hands over if the node leads, and releases the data folder.
func (n *Node) Stop() error { return n.stop() }

func (n *Node) shutDown() error {
	n.logger.Info("stopping")
	if n.relays.Load() > 0 {
		n.replica.DeposeOldLeader()
	}
	// Until its clients have gone, the node must still be able to lead.
	n.draining.Store(true)
	n.closeListeners(AMQP, AMQPS)
	if n.failed.Load() {
		// No request will be answered, so the sessions end with the replica.
		defer n.amqp.Shutdown("shutdown")
	} else {
		n.amqp.Drain("shutdown", n.keys != nil)
	}
	n.cancel()
	n.unlink()
	n.replica.Leave()
	for _, server := range n.webServers {
		_ = server.Close() // Its only error is that of closing a listener twice.
	}
	n.closeListeners()
	err := n.replica.Close()
	n.workers.Wait()
	select {
	case failure := <-n.failure:
		return errors.Join(failure, err)
	default:
		return err
	}
}
