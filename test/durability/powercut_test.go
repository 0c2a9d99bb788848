package durability

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/warren-mq/warren/broker/node"
	"github.com/warren-mq/warren/broker/store/crashfs"
	"github.com/warren-mq/warren/test/poll"
)

var seeds = flag.Uint64("seeds", 25, "how many brokers to cut the power to, four times each")

// A server is a whole broker in this process.
type server struct {
	*node.Node
	url   string
	ended chan error
	stop  context.CancelFunc
}

func serve(config node.Config) (*server, error) {
	config.AMQPListen = "127.0.0.1:0"
	n, err := node.Start(context.Background(), config)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &server{Node: n, url: "amqp://" + n.Addr(node.AMQP), ended: make(chan error, 1), stop: stop}
	go func() { s.ended <- errors.Join(n.Run(ctx), n.Stop()) }()
	return s, nil
}

func mustServe(t *testing.T, config node.Config) *server {
	t.Helper()
	s, err := serve(config)
	check(t, err)
	t.Cleanup(func() { _ = s.Stop(); s.stop() })
	return s
}

// A trap is what befalls a folder at one of its operations.
type trap struct {
	countdown atomic.Int64
	only      string // if set, count only operations on files whose names have this
	fault     error  // nil is a power cut
	skipSync  bool

	once sync.Once
	left *crashfs.FS
}

func (tr *trap) set(fs *crashfs.FS, random *rand.Rand, within int64) {
	tr.countdown.Store(1 + random.Int64N(within))
	fs.SetHook(func(op crashfs.Op, name string) error {
		if strings.Contains(name, tr.only) && tr.countdown.Add(-1) == 0 {
			if tr.fault != nil {
				return tr.fault
			}
			tr.cut(fs, random)
		}
		if tr.skipSync && op == crashfs.Sync && strings.HasSuffix(name, ".log") {
			return crashfs.Skip
		}
		return nil
	})
}

// cut cuts the power, unless it has been, and returns what is left.
func (tr *trap) cut(fs *crashfs.FS, random *rand.Rand) *crashfs.FS {
	tr.once.Do(func() { tr.left = fs.Unplug(random) })
	return tr.left
}

// outages puts a broker under load through four outages, and audits it after each.
func outages(t *testing.T, seed uint64, skipSync bool) (confirms int, err error) {
	random, fs, l := rand.New(rand.NewPCG(seed, 1)), crashfs.New(), newLedger()
	config := node.Config{DataDir: t.TempDir(), Dir: fs, SegmentSize: 32 << 10, DiskReserve: 1}
	s := mustServe(t, config)
	declareTopology(t, s.url)
	for round := range 4 {
		tr := &trap{only: []string{"", "", "checkpoint", ".data"}[round], skipSync: skipSync}
		if random.IntN(4) == 0 {
			tr.fault = syscall.EIO
		}
		tr.set(fs, random, []int64{400, 400, 20, 8}[round])
		wait := l.drive(s.url)
		poll.Until(t, "the broker ends", func() bool { return len(s.ended) > 0 })
		if err := wait(); err != nil {
			return 0, err
		}
		if err := <-s.ended; err == nil || !strings.Contains(err.Error(), syscall.EIO.Error()) {
			return 0, fmt.Errorf("the broker ended with %w, not the disk's error", err)
		}
		fs = tr.cut(fs, random)

		// The power goes again during recovery, or failing that just after it.
		again := new(trap)
		again.set(fs, random, 10)
		config.Dir = fs
		s, err = serve(config)
		if err == nil {
			again.cut(fs, random)
			s.stop()
			<-s.ended
		}
		fs = again.cut(fs, random)

		config.Dir = fs
		s, err = serve(config)
		if err != nil {
			return 0, err
		}
		defer s.stop()
		if err := l.audit(s.url); err != nil {
			return 0, fmt.Errorf("after outage %d: %w", round+1, err)
		}
	}
	return l.confirms(), s.Stop()
}

func TestPowerCutsAndDiskErrorsLoseNothing(t *testing.T) {
	t.Parallel()
	var total int
	for seed := range *seeds {
		confirms, err := outages(t, seed, false)
		total += confirms
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
	t.Logf("%d seeds, %d confirms", *seeds, total)
}

func TestPowerCutsAreNoticedWithoutTheSync(t *testing.T) {
	t.Parallel()
	for seed := range uint64(50) {
		if _, err := outages(t, seed, true); err != nil {
			t.Logf("seed %d: %.200v", seed, err)
			return
		}
	}
	t.Fatal("nothing went wrong")
}

func TestAuditNoticesALoss(t *testing.T) {
	t.Parallel()
	fs, l := crashfs.New(), newLedger()
	s := mustServe(t, node.Config{DataDir: t.TempDir(), Dir: fs})
	declareTopology(t, s.url)
	early, wait := fs.Copy(), l.drive(s.url)
	poll.Until(t, "enough is confirmed", func() bool { return l.confirms() > 200 })
	check(t, errors.Join(s.Stop(), wait()))
	if err := l.audit(mustServe(t, node.Config{DataDir: t.TempDir(), Dir: early}).url); err == nil || !strings.Contains(err.Error(), "is missing") {
		t.Fatalf("the audit of an old copy gave %v", err)
	}
}
