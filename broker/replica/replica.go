// Package replica runs the store as one member of a Raft group, and gives the
// broker a journal.Log whenever that member leads. A lone broker is a group of
// one, on the same path.
//
// Consensus, elections and changes of configuration are go.etcd.io/raft's. This
// package batches records into entries, carries messages between members, and
// steers the membership towards a roster of addresses.
package replica

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/peer"
	"github.com/warren-mq/warren/broker/store"
	"github.com/warren-mq/warren/broker/store/disk"
)

// ErrHasData refuses to start a group on a node that is in one.
var ErrHasData = errors.New("this node is already in a group")

// Config says where a replica keeps its data, and how it finds its group.
type Config struct {
	Dir    disk.Dir
	Store  store.Options
	Logger *slog.Logger

	// Keys is nil for a broker that can have no peers. The rest is then empty too.
	Keys *peer.Keyring
	// Address is where peers reach this node.
	Address string
	Peers   []string
	// Bootstrap starts a group, with Peers as its roster, once every one of them has said that it is in none.
	Bootstrap bool
	// Leeway is added to the silence after which a peer is given up.
	Leeway time.Duration

	// MaxLevel holds the group at or below a feature level. Zero means journal.MaxLevel.
	MaxLevel journal.Level
	// LevelDelay is how long the group must be healthy before the level rises. Zero means DefaultLevelDelay.
	LevelDelay time.Duration
}

func (c Config) maxLevel() journal.Level { return cmp.Or(c.MaxLevel, journal.MaxLevel) }

// Replica is one node's copy of the log.
type Replica struct {
	config       Config
	ctx          context.Context
	cancel       context.CancelFunc
	background   sync.WaitGroup
	leaderships  chan *Leadership
	preparations chan Preparation
	failed       chan error
	unusable     chan error
	restart      chan struct{}
	// abstaining runs while the node stays out of elections.
	abstaining stopwatch
	// peerLevel is the lowest feature level among the peers that last said that they are in no group.
	peerLevel   atomic.Uint32
	space       atomic.Pointer[disk.Space]
	liveBytes   atomic.Int64
	scratch     atomic.Pointer[store.Scratch] // the leadership's, while it has one
	scratchBusy stopwatch                     // times the opening and closing of the scratch files
	backups     atomic.Int32                  // how many are being sent

	// identityMu is held while the node takes on an identity. It guards store.
	identityMu sync.Mutex
	store      *store.Store
	member     atomic.Pointer[member] // nil until the node is in a group

	viewMu      sync.Mutex
	view        View
	viewChanged chan struct{}
}

// Open recovers the folder, and takes up its place in the group or begins to ask for one.
func Open(ctx context.Context, config Config) (*Replica, error) {
	config.Store.Logger = config.Logger
	config.LevelDelay = cmp.Or(config.LevelDelay, DefaultLevelDelay)
	r := &Replica{
		config: config, leaderships: make(chan *Leadership, 1), preparations: make(chan Preparation),
		failed: make(chan error, 1), unusable: make(chan error, 1), restart: make(chan struct{}, 1), viewChanged: make(chan struct{}),
	}
	r.space.Store(new(disk.Space))
	r.peerLevel.Store(uint32(journal.MaxLevel))
	r.ctx, r.cancel = context.WithCancel(context.Background())
	defer context.AfterFunc(ctx, r.cancel)()
	if err := r.start(); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	r.background.Go(r.runRestarts)
	if config.Keys != nil {
		r.background.Go(r.runJoiner)
	}
	return r, nil
}

func (r *Replica) start() error {
	err := r.openStore()
	switch {
	case errors.Is(err, store.ErrDamaged) && r.config.Keys != nil:
		return r.replaceSelf(err)
	case err != nil:
		return err
	case r.store.Salvaged():
		return r.startGroup(nil)
	case r.store.Identity().Group != "":
		return r.resume()
	case r.config.Keys == nil:
		return r.startGroup(nil)
	}
	return nil
}

func (r *Replica) openStore() error {
	s, err := store.Open(r.config.Dir, r.config.Store)
	if err != nil {
		return err
	}
	r.store = s
	r.background.Go(func() {
		select {
		case <-s.Failed():
			r.fail(s.Err())
		case <-s.Closing():
		case <-r.ctx.Done():
		}
	})
	return nil
}

// startGroup makes this node the first member of a new group. One that starts
// empty gets the highest feature level that its peers are known to support.
func (r *Replica) startGroup(roster []string) error {
	if !r.store.Salvaged() {
		r.store.RaiseLevel(min(r.config.maxLevel(), journal.Level(r.peerLevel.Load())))
	}
	if err := initGroup(r.store, r.config.Address, roster); err != nil {
		return err
	}
	r.config.Logger.Info("started a new group", "group", r.store.Identity().Group)
	return r.resume()
}

// resume runs the member that the store says this node is.
func (r *Replica) resume() error {
	r.measureSpace(r.store)
	r.liveBytes.Store(r.store.Usage().LiveBytes)
	m, err := startMember(r, r.store)
	r.member.Store(m)
	return err
}

// Bootstrap starts a group of this node alone.
func (r *Replica) Bootstrap() error { return r.bootstrap(nil) }

func (r *Replica) bootstrap(roster []string) error {
	r.identityMu.Lock()
	defer r.identityMu.Unlock()
	if view, _ := r.View(); view.Group != "" {
		return ErrHasData
	} else if r.ctx.Err() != nil {
		return errStopping
	}
	return r.startGroup(roster)
}

// Leaderships delivers each leadership, once the last has been released. Close closes it.
func (r *Replica) Leaderships() <-chan *Leadership { return r.leaderships }

// Failed delivers an error after which the process must end.
func (r *Replica) Failed() <-chan error { return r.failed }

// fail ignores nil.
func (r *Replica) fail(err error) {
	if err != nil && r.ctx.Err() == nil {
		select {
		case r.failed <- err:
		default:
		}
	}
}

// Leave hands over if this node leads, and makes sure that it does not lead again.
func (r *Replica) Leave() {
	if m := r.member.Load(); m != nil && m.store.Err() == nil { // A failed store can commit no last records.
		m.leave()
	}
}

// Close stops at once. It waits for a leadership that was delivered to be released.
func (r *Replica) Close() error {
	r.cancel()
	r.background.Wait()
	r.identityMu.Lock()
	defer r.identityMu.Unlock()
	defer close(r.leaderships)
	return r.closeStore()
}

func (r *Replica) closeStore() error {
	if m := r.member.Load(); m != nil {
		m.stop()
	}
	if r.store == nil {
		return nil
	}
	return r.store.Close()
}

// Serve answers a peer that has come for Raft, a snapshot or a place in the group.
func (r *Replica) Serve(conn *peer.Conn, hello peer.Hello) {
	switch m := r.member.Load(); {
	case hello.Purpose == peer.Join:
		r.answerJoin(conn, hello)
	case hello.Purpose != peer.Raft && hello.Purpose != peer.Snapshot:
		conn.Refuse(fmt.Errorf("unknown purpose %q", hello.Purpose))
	case m == nil:
		conn.Refuse(errNoGroup)
	default:
		m.serve(conn, hello)
	}
}

// Authorize checks that a caller is a member. The context ends when that member falls silent or is removed.
func (r *Replica) Authorize(hello peer.Hello) (alive context.Context, err error) {
	err = r.asLeader(func(m *member) error {
		if err := m.check(hello); err != nil {
			return err
		}
		caller := m.remotes[hello.From]
		if caller == nil {
			return fmt.Errorf("there is no member %d", hello.From)
		}
		alive = caller.alive
		return nil
	})
	return alive, err
}

// Reachable says that this node and a member have heard from each other lately.
func (r *Replica) Reachable(id uint64) bool {
	m := r.member.Load()
	m.mu.Lock()
	defer m.mu.Unlock()
	remote := m.remotes[id]
	return m.reachable(id) && (remote == nil || remote.status.Unheard == 0)
}

// Dial connects to another node, with this one's address in the hello.
func (r *Replica) Dial(ctx context.Context, address string, hello peer.Hello) (*peer.Conn, error) {
	if r.config.Keys == nil {
		return nil, errors.New("this broker has no cluster secret")
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	hello.Address, hello.HeldAt = r.config.Address, r.config.MaxLevel
	return r.config.Keys.Dial(ctx, address, hello)
}

func newGroupID() string { return strings.ToLower(rand.Text()[:16]) }
