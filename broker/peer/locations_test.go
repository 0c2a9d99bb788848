package peer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warren-mq/warren/test/poll"
)

// network stands for a cluster's, in which a node's IP changes and DNS does not follow. A packet to an IP that nobody has is dropped.
type network struct {
	t   *testing.T
	dir string

	mu        sync.Mutex
	dns       map[string]string       // the first IP of each name
	listeners map[string]net.Listener // by IP
	ips       map[string]string       // the present IP of each name
	starts    int64
}

func newNetwork(t *testing.T) *network {
	return &network{t: t, dir: t.TempDir(), dns: map[string]string{}, listeners: map[string]net.Listener{}, ips: map[string]string{}}
}

func (n *network) dial(ctx context.Context, _, address string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(address)
	n.mu.Lock()
	if ip, isName := n.dns[host]; isName {
		host = ip
	}
	listener := n.listeners[host]
	n.mu.Unlock()
	if listener == nil {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return new(net.Dialer).DialContext(ctx, "tcp", listener.Addr().String())
}

// start runs a node at an IP, in place of any earlier one of its name. It answers a hello with that name.
func (n *network) start(name, ip string) *Keyring {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		n.t.Fatal(err)
	}
	n.t.Cleanup(func() { _ = listener.Close() })
	keys := keyring(n.t, secret)
	keys.dial = n.dial
	keys.Locations = OpenLocations(filepath.Join(n.dir, name), name+":25672", &net.TCPAddr{IP: net.ParseIP(ip)})
	n.mu.Lock()
	defer n.mu.Unlock()
	n.starts++
	keys.Locations.own.Started = n.starts
	if n.dns[name] == "" {
		n.dns[name] = ip
	}
	delete(n.listeners, n.ips[name])
	n.ips[name], n.listeners[ip] = ip, listener
	go func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer socket.Close()
				if conn, _, err := keys.Receive(socket); err == nil && conn.Accept() == nil {
					_ = WriteJSON(conn, name)
				}
			}()
		}
	}()
	return keys
}

func (n *network) reach(from *Keyring, name string) error {
	ctx, cancel := context.WithTimeout(n.t.Context(), patience)
	defer cancel()
	conn, err := from.Dial(ctx, name+":25672", Hello{})
	if err != nil {
		return fmt.Errorf("dialling %s: %w", name, err)
	}
	defer conn.Abort()
	if answered, err := ReadJSON[string](conn); answered != name {
		return fmt.Errorf("dialling %s reached %q (%w)", name, answered, err)
	}
	return nil
}

func (n *network) mustReach(from *Keyring, name string) {
	n.t.Helper()
	if err := n.reach(from, name); err != nil {
		n.t.Fatal(err)
	}
}

const patience = time.Minute

func TestADialUnderWayFindsANodeThatHasMoved(t *testing.T) {
	n := newNetwork(t)
	a := n.start("a", "192.0.2.1")
	n.start("b", "192.0.2.2")
	b := n.start("b", "192.0.2.3")
	dialled := make(chan error)
	go func() { dialled <- n.reach(a, "b") }()
	n.mustReach(b, "a")
	if err := <-dialled; err != nil {
		t.Error(err)
	}
}

func TestNodesThatHaveBothMovedMeetThroughAThird(t *testing.T) {
	n := newNetwork(t)
	for i, name := range []string{"a", "b", "c"} {
		n.start(name, fmt.Sprint("192.0.2.", i+1))
	}
	a, b := n.start("a", "192.0.2.4"), n.start("b", "192.0.2.5")
	n.mustReach(a, "c")
	n.mustReach(b, "c")
	n.mustReach(b, "a")
	n.mustReach(a, "b")
}

func TestANodeRemembersTheOthersOverARestart(t *testing.T) {
	n := newNetwork(t)
	a := n.start("a", "192.0.2.1")
	ctx, stop := context.WithCancel(t.Context())
	var saving sync.WaitGroup
	saving.Go(func() { a.Locations.Save(ctx, slog.Default()) })
	n.start("b", "192.0.2.2")
	n.mustReach(n.start("b", "192.0.2.3"), "a")
	poll.Until(t, "the file is written", func() bool {
		text, _ := os.ReadFile(a.Locations.file)
		return len(text) > 0
	})
	stop()
	saving.Wait()
	n.mustReach(n.start("a", "192.0.2.4"), "b")
}

func TestALocationThatIsOutOfDateGivesWayToDNS(t *testing.T) {
	for _, taken := range []bool{false, true} {
		n := newNetwork(t)
		a := n.start("a", "192.0.2.1")
		n.start("b", "192.0.2.2")
		n.mustReach(a, "b")
		delete(n.dns, "b")
		n.start("b", "192.0.2.3")
		if taken {
			n.start("c", "192.0.2.2")
		}
		n.mustReach(a, "b")
	}
}

func TestOnlyTheLatestLocationsAreKept(t *testing.T) {
	var l Locations
	at := func(ip byte, started int) Location {
		return Location{netip.AddrFrom4([4]byte{192, 0, 2, ip}), int64(started)}
	}
	for i := range 2 * maxLocations {
		l.learn(map[string]Location{fmt.Sprint("n", i, ":1"): at(1, i+10)})
	}
	last := fmt.Sprint("n", 2*maxLocations-1, ":1")
	l.learn(map[string]Location{last: at(2, 1)})
	if found, _ := l.find(last); found != "192.0.2.1:1" || len(l.known) != maxLocations {
		t.Errorf("of %d locations, the last is %s", len(l.known), found)
	}
}

func TestANodeThatRefusesIsNotAskedAgainByItsName(t *testing.T) {
	keys := keyring(t, secret)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	address := strings.Replace(listener.Addr().String(), "127.0.0.1", "b", 1)
	keys.Locations.self = address
	var hellos atomic.Int32
	go func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			if conn, _, err := keys.Receive(socket); err == nil {
				hellos.Add(1)
				conn.Refuse(errors.New("no"))
			}
		}
	}()
	caller := keyring(t, secret)
	caller.Locations.learn(map[string]Location{address: {netip.MustParseAddr("127.0.0.1"), 1}})
	caller.dial = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, listener.Addr().String())
	}
	if _, err := caller.Dial(t.Context(), address, Hello{}); fmt.Sprint(err) != "no" || hellos.Load() != 1 {
		t.Errorf("after %d hellos: %v", hellos.Load(), err)
	}
}
