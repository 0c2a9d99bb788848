package replica

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/peer"
	"github.com/warren-mq/warren/broker/store"
	"github.com/warren-mq/warren/broker/store/crashfs"
	"github.com/warren-mq/warren/internal/chans"
	"github.com/warren-mq/warren/test/poll"
)

const lane = journal.LaneID(1)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// testNode is a replica on a disk in memory, with a stand-in for the broker.
type testNode struct {
	config     Config
	fs         *crashfs.FS
	replica    atomic.Pointer[Replica]
	leadership atomic.Pointer[Leadership]
	stop       func()
}

func (n *testNode) start(tb testing.TB) {
	n.config.Dir = n.fs
	r, err := Open(tb.Context(), n.config)
	must(tb, err)
	n.replica.Store(r)
	go func() {
		for leadership := range r.Leaderships() {
			n.leadership.Store(leadership)
			<-leadership.Draining()
			n.leadership.CompareAndSwap(leadership, nil)
			leadership.Release()
		}
	}()
	go func() {
		for {
			select {
			case preparation := <-r.Preparations():
				preparation.Done()
			case <-r.ctx.Done():
				return
			}
		}
	}()
	n.stop = sync.OnceFunc(func() { _ = r.Close() }) // its disk may have been unplugged
	tb.Cleanup(n.stop)
}

func (n *testNode) view() View {
	view, _ := n.replica.Load().View()
	return view
}

func (n *testNode) serve(listener net.Listener) {
	for {
		socket, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			conn, hello, err := n.config.Keys.Receive(socket)
			if r := n.replica.Load(); err == nil && r != nil {
				r.Serve(conn, hello)
			}
			_ = socket.Close()
		}()
	}
}

type testGroup []*testNode

// startGroup gives its members so much leeway that a busy machine causes no election, unless an option takes it away.
func startGroup(tb testing.TB, size int, options ...func(*Config)) (g testGroup) {
	secret := filepath.Join(tb.TempDir(), "secret")
	must(tb, os.WriteFile(secret, []byte("the secret of a test group"), 0o600))
	keys, err := peer.OpenKeyring(secret)
	must(tb, err)
	var peers []string
	for i := range size {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(tb, err)
		tb.Cleanup(func() { _ = listener.Close() })
		peers = append(peers, listener.Addr().String())
		g = append(g, &testNode{fs: crashfs.New(), config: Config{
			Store: store.Options{SegmentSize: 1 << 20}, Logger: slog.New(slog.NewTextHandler(tb.Output(), nil)).With("node", i),
			Keys: keys, Address: peers[i], Bootstrap: true, Leeway: 20 * time.Second,
		}})
		for _, option := range options {
			option(&g[i].config)
		}
		go g[i].serve(listener)
	}
	for _, n := range g {
		n.config.Peers = peers
		n.start(tb)
	}
	g.awaitHealthy(tb)
	return g
}

func (g testGroup) leader(tb testing.TB) (leader *testNode, log *Leadership) {
	tb.Helper()
	poll.Within(tb, poll.Patience, func() error {
		for _, leader = range g {
			log = leader.leadership.Load()
			if log != nil && !chans.Closed(log.Draining()) {
				return nil
			}
		}
		return errors.New("nobody leads")
	})
	return leader, log
}

func (g testGroup) except(excluded *testNode) testGroup {
	return slices.DeleteFunc(slices.Clone(g), func(n *testNode) bool { return n == excluded })
}

// handOver returns the log of a member, once it leads.
func (g testGroup) handOver(tb testing.TB, to *testNode) (log *Leadership) {
	tb.Helper()
	poll.Within(tb, poll.Patience, func() error {
		var leader *testNode
		leader, log = g.leader(tb)
		if leader == to {
			return nil
		}
		return errors.Join(errors.New("another member leads"), leader.replica.Load().TransferLeadership(to.config.Address))
	})
	return log
}

func lastStored(log *Leadership) (seq uint64) {
	for _, info := range log.Lanes() {
		seq = info.Last
	}
	return seq
}

// commit extends the lane to that length, under as many leaders as it takes.
func (g testGroup) commit(tb testing.TB, length uint64) (log *Leadership) {
	tb.Helper()
	poll.Within(tb, poll.Patience, func() error {
		_, log = g.leader(tb)
		seq := lastStored(log)
		var ticket journal.Ticket
		for seq++; seq <= length && !chans.Closed(log.Done()); seq++ {
			ticket = put(log, seq)
		}
		if seq <= length {
			return journal.ErrClosed
		}
		return log.Wait(ticket)
	})
	return log
}

func (g testGroup) awaitHealthy(tb testing.TB) {
	tb.Helper()
	poll.Within(tb, poll.Patience, func() error {
		leader, _ := g.leader(tb)
		group, err := leader.replica.Load().Group()
		if len(group.Members) != len(g) || slices.ContainsFunc(group.Members, func(m control.Member) bool { return !m.Voter || !m.CaughtUp }) {
			return fmt.Errorf("the group is %+v (%w)", group, err)
		}
		return nil
	})
}

// payload has a size that varies widely, so that batches use buffers of every class.
func payload(seq uint64) []byte {
	return bytes.Repeat(binary.BigEndian.AppendUint64(nil, seq), 1<<(seq*7%11))
}

func put(log *Leadership, seq uint64) journal.Ticket {
	log.Throttle()
	log.Begin().Put(payload(seq), 1, journal.Placement{Lane: lane, Seq: seq})
	return log.End()
}

// expectLane checks that the lane runs unbroken from 1 to at least that number, and returns its last.
func expectLane(tb testing.TB, state journal.Reader, atLeast uint64) (last uint64) {
	tb.Helper()
	must(tb, state.Read(lane, 1, 1<<62, func(seq uint64, stored []byte) bool {
		last++
		if seq != last || !bytes.Equal(stored, payload(seq)) {
			tb.Errorf("message %d is missing or changed", last)
		}
		return !tb.Failed()
	}))
	if last < atLeast {
		tb.Fatalf("the lane ends at %d, but %d was committed", last, atLeast)
	}
	return last
}
