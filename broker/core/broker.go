// Package core is the broker as its leader runs it: virtual hosts, exchanges,
// queues and users in memory, with every lasting decision appended to the log.
//
// Locks are taken in this order: Broker.mu (all changes of topology), VHost.mu
// (one virtual host's), queues by rising id, then the log's batch or a consumer's Sink.
// Publishers share only their VHost.mu, for one read's worth of messages;
// settlements and deliveries take neither.
package core

import (
	"crypto/rand"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren-mq/warren/broker/auth"
	"github.com/warren-mq/warren/broker/budget"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/internal/workers"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/transient"
	"github.com/warren-mq/warren/internal/chans"
	"github.com/warren-mq/warren/topology"
)

// The defaults of Config.
const (
	DefaultMaxMessageSize = 16 << 20
	DefaultMemoryLimit    = 4 << 30
)

// DefaultVHost always exists.
const DefaultVHost = "/"

// Config is what a Broker is made from.
type Config struct {
	Log     journal.Log
	Scratch journal.Scratch
	Logger  *slog.Logger
	// Node names this member in traces.
	Node string
	// Prepared, if set, was made with the same settings and saves Open some work.
	Prepared *Prepared
	// Grouped says that another member may lead next. The broker then opens paused, until Start.
	Grouped bool

	// MemoryLimit is what the whole process may use, in bytes.
	MemoryLimit    int64
	MaxMessageSize int
	// DiskReserve is the free space at which publishers are blocked. Zero picks one by the volume's size.
	DiskReserve int64
	DiskSpace   func() (free, total int64)

	// OperatorPasswordFile enables the operator's login, and disables guest.
	OperatorPasswordFile string
	// DefaultUserDir holds the files "username" and "password" of an administrator.
	DefaultUserDir string

	// DefaultQueueType is for the virtual hosts that have none of their own. Empty is classic.
	DefaultQueueType topology.QueueType
	// ConsumerTimeout is for the queues that set none. Zero is queue.DefaultConsumerTimeout.
	ConsumerTimeout time.Duration
}

// Broker lasts for one leadership.
type Broker struct {
	config        Config
	log           journal.Log
	transient     *transient.Store
	sources       queue.Sources
	logger        *slog.Logger
	budget        *budget.Budget
	meter         meter
	workers       *workers.Pool[*VHost]
	censuses      censuses
	pacing        pacing
	totals        totals
	authenticator *auth.Authenticator
	// account pays for what belongs to no virtual host.
	account *budget.Account
	changes changeLog
	// inherited is empty after Start.
	inherited inheritance
	lineage   uint64
	// wideSlots holds a token for each wide batch under way.
	wideSlots chan struct{}

	mu      sync.RWMutex
	vhosts  map[string]*VHost
	users   map[string]*user
	lastID  uint64
	objects int
	tenants map[string]*tenant
	// policies is by virtual host, with "" for those that cover all.
	policies   map[string]map[control.ObjectID]*policy
	governed   map[control.ObjectID]control.Governed
	parameters map[string]Parameter
	// unmigrated says that some policies are stored only as the first release did it.
	unmigrated bool
	// topologyTicket covers every change made under mu.
	topologyTicket atomic.Uint64

	sessionsMu sync.Mutex
	sessions   map[*Session]struct{}
	// These count connections and channels by user, and connections by subscribing tenant.
	userUsage             map[string]topology.Usage
	subscriberConnections map[string]int64

	tokens tokens
	// figures is what the last leader saved, and saveFigures has this one's saved.
	figures     []byte
	saveFigures atomic.Pointer[func()]

	// handingOver is set by CopyAhead, and listedUncopied once it has marked the queues that it must copy.
	handingOver, listedUncopied atomic.Bool

	stopping atomic.Bool
	// open is held for reading by background work, which Close waits for.
	open   sync.RWMutex
	closed chan struct{}
}

// Open builds the broker from the log's state. It reads no message.
func Open(config Config) (*Broker, error) {
	b, stored := config.Prepared.take(config)
	if b == nil {
		b, stored = newBroker(config), readStored(config.Log, nil)
		if err := b.restoreTopology(stored); err != nil {
			return nil, err
		}
	}
	if err := b.restoreContents(stored); err != nil {
		return nil, err
	}
	go b.runBudget()
	<-b.budget.Review()
	if !config.Grouped {
		b.Start(false)
	}
	return b, nil
}

func newBroker(config Config) *Broker {
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	if config.MemoryLimit == 0 {
		config.MemoryLimit = DefaultMemoryLimit
	}
	if config.MaxMessageSize == 0 {
		config.MaxMessageSize = MaxMessageSizeFor(config.MemoryLimit)
	}
	b := &Broker{
		config:     config,
		logger:     config.Logger,
		vhosts:     map[string]*VHost{},
		users:      map[string]*user{},
		tenants:    map[string]*tenant{},
		policies:   map[string]map[control.ObjectID]*policy{},
		parameters: map[string]Parameter{},
		governed:   map[control.ObjectID]control.Governed{},
		sessions:   map[*Session]struct{}{},
		closed:     make(chan struct{}),
		wideSlots:  make(chan struct{}, runtime.GOMAXPROCS(0)),
	}
	b.attach(config.Log, config.Scratch)
	b.userUsage, b.subscriberConnections = map[string]topology.Usage{}, map[string]int64{}
	b.authenticator = &auth.Authenticator{OperatorPasswordFile: config.OperatorPasswordFile, DefaultUserDir: config.DefaultUserDir, Stored: b.user, Logger: b.logger}
	b.changes.epoch = rand.Text()
	b.lineage = RandomID()
	b.inherited = inheritance{owners: map[uint64]*Session{}, records: map[string][]byte{}, claims: map[*Queue][]*queue.Claim{}}
	b.budget = b.newBudget()
	b.account = b.budget.Open("the broker's own objects")
	b.meter.queues = map[uint64]*Queue{}
	b.workers = workers.New[*VHost](workerCount(config))
	return b
}

// attach gives the broker its storage.
func (b *Broker) attach(log journal.Log, scratch journal.Scratch) {
	b.config.Log, b.config.Scratch = log, scratch
	b.log, b.transient = log, transient.New(scratch, log)
	b.sources = queue.Sources{Log: log, Scratch: b.transient}
}

// Log is the log that tickets refer to.
func (b *Broker) Log() journal.Log { return b.log }

// MaxMessageSize is the largest body that may be published.
func (b *Broker) MaxMessageSize() int { return b.config.MaxMessageSize }

// MemoryLimit is what the whole process may use.
func (b *Broker) MemoryLimit() int64 { return b.config.MemoryLimit }

// BeginStop says that clients are about to be cut off through no fault of their
// own, which must neither count as failed deliveries nor trigger auto-deletion.
func (b *Broker) BeginStop() { b.stopping.Store(true) }

func (b *Broker) isStopping() bool { return b.stopping.Load() || chans.Closed(b.log.Done()) }

// Close ends background work, and commits what remains if the log is still open.
func (b *Broker) Close() {
	b.BeginStop()
	b.budget.Freeze()
	close(b.closed)
	b.open.Lock()
	defer b.open.Unlock()
	op := b.newOperation()
	queues := b.allQueues()
	for _, q := range queues {
		q.stop(op)
	}
	b.handOver(op, queues)
	op.store()
	_ = b.awaitLog() // if the log has closed, the next leader carries on without these
}

// allQueues includes those that hold an exchange's delayed messages.
func (b *Broker) allQueues() []*Queue {
	b.mu.RLock()
	defer b.mu.RUnlock()
	var all []*Queue
	for _, v := range b.vhosts {
		all = v.appendQueues(all)
	}
	return all
}

// wakeQueues starts the clocks of the queues that were restored with messages, or that expire.
func (b *Broker) wakeQueues() {
	for _, q := range b.allQueues() {
		q.mu.Lock()
		idle := q.reported.Held() == 0 && q.chargedIDs == 0 && q.expiry() == queue.Unlimited
		q.mu.Unlock()
		if !idle {
			q.submit()
		}
	}
}

func now() int64 { return time.Now().UnixMilli() }

// Totals count what has happened to messages in this leadership.
type Totals struct {
	// Received counts each publish once; Published, once for each queue that took it.
	Received, Unroutable, Refused int64
	queue.Totals
	QueuesCreated, QueuesDeleted int64
	// Untraced counts the events that a firehose dropped.
	Untraced int64
}

type totals struct {
	received, unroutable, refused, untraced atomic.Int64
	// The rest is guarded by Broker.mu.
	ofDeleted        queue.Totals
	created, deleted int64
}

// Totals adds up every queue's totals. A queue that is deleted meanwhile keeps its own, and so is counted once.
func (b *Broker) Totals() Totals {
	b.mu.RLock()
	t := &b.totals
	sum := Totals{t.received.Load(), t.unroutable.Load(), t.refused.Load(), t.ofDeleted, t.created, t.deleted, t.untraced.Load()}
	var queues []*Queue
	for _, v := range b.vhosts {
		queues = slices.AppendSeq(slices.Grow(queues, len(v.queues)), maps.Values(v.queues))
	}
	b.mu.RUnlock()
	for _, q := range queues {
		q.mu.Lock()
		sum.Add(q.totals())
		q.mu.Unlock()
	}
	return sum
}

// totals are the queue's share of the broker's. It needs the queue's lock.
func (q *Queue) totals() queue.Totals {
	if q.counted != nil {
		return *q.counted
	}
	return q.heldTotals()
}

// stopCounting keeps answers to control calls, which are not traffic, out of the broker's totals.
func (q *Queue) stopCounting() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.counted == nil {
		q.counted = new(q.state.Totals())
	}
}
