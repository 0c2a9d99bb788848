package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/test/daemon"
	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/testbroker"
)

const (
	secret             = "the secret of a test cluster"
	username, password = "admin", "a password"
	// patience bounds every wait for a condition.
	patience = time.Minute
)

type node struct {
	*testbroker.Process
	address string
}

type cluster struct {
	tb         testing.TB
	network    *network
	secretFile string
	// nodes holds every node that the test may use, and members those on the roster.
	nodes, members []*node
}

type options struct {
	size, spares int
	// direct leaves out the proxies, which cost CPU.
	direct  bool
	program string
	flags   []string
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// newCluster prepares the nodes and starts none.
func newCluster(tb testing.TB, o options) *cluster {
	dir := tb.TempDir()
	for name, content := range map[string]string{"secret": secret + "\n", "username": username, "password": password} {
		must(tb, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	c := &cluster{tb: tb, secretFile: filepath.Join(dir, "secret")}
	c.network = newNetwork(tb, c.secretFile)
	for range o.size + o.spares {
		listen := daemon.Loopback(daemon.FreePort())
		n := &node{address: listen}
		if !o.direct {
			n.address = c.network.front(tb, listen)
		}
		n.Process = testbroker.NewProcess(tb, append([]string{
			"--cluster-listen", listen, "--cluster-advertise", n.address, "--cluster-secret-file", c.secretFile, "--default-user-dir", dir,
		}, o.flags...)...)
		if o.program != "" {
			n.Args[0] = o.program
		}
		c.nodes = append(c.nodes, n)
	}
	c.members = slices.Clone(c.nodes[:o.size])
	for i, n := range c.nodes {
		peers := c.nodes
		if i == 0 {
			peers = c.members // they become the roster
		}
		n.Args = append(n.Args, "--cluster-peers", strings.Join(addresses(peers), ","))
	}
	return c
}

// startCluster returns once the members are all voters.
func startCluster(tb testing.TB, o options) *cluster {
	c := newCluster(tb, o)
	first := c.nodes[0]
	first.Args = append(first.Args, "--cluster-bootstrap")
	c.revive()
	first.Args = append(first.Args[:len(first.Args)-1], "--cluster-peers", strings.Join(addresses(c.nodes[o.size:]), ","))
	c.awaitHealthy()
	return c
}

func addresses(nodes []*node) (list []string) {
	for _, n := range nodes {
		list = append(list, n.address)
	}
	return list
}

func except(nodes []*node, excluded *node) []*node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return n == excluded })
}

// revive ends every fault.
func (c *cluster) revive() {
	c.network.heal()
	for _, n := range c.members {
		if n.Thaw(); !n.Running() {
			must(c.tb, n.Start())
		}
	}
}

func (c *cluster) isolate(n *node) {
	for _, other := range except(c.nodes, n) {
		c.network.cut(n, other)
		c.network.cut(other, n)
	}
}

// awaitHealthy waits until the group is its roster, all voters that have caught up.
func (c *cluster) awaitHealthy() (group control.Group) {
	c.tb.Helper()
	poll.UntilOK(c.tb, "the group is healthy", func() (err error) {
		for _, n := range c.members {
			if !n.Running() {
				c.tb.Fatalf("%s has ended by itself", n.address)
			}
			if err := n.CheckReady(); err != nil {
				return fmt.Errorf("%s: %w", n.address, err)
			}
		}
		if group, err = call(c.members, control.GetGroup, control.None{}); err != nil {
			return err
		}
		if len(group.Members) != len(c.members) || slices.ContainsFunc(group.Members, func(m control.Member) bool {
			return !m.Voter || !m.CaughtUp || !slices.Contains(addresses(c.members), m.Address)
		}) {
			return fmt.Errorf("it is %+v", group)
		}
		// A leader that has just been thawed does not know yet that it was deposed.
		leader := leaderIn(group)
		for _, n := range c.members {
			if self, err := n.describe(); self.Leader != leader {
				return errors.Join(fmt.Errorf("%s follows %q, not %s", n.address, self.Leader, leader), err)
			}
		}
		return nil
	})
	return group
}

// undisturbed gives a scenario a few tries, each on a healthy group. It is for what is promised only while no
// process stalls, which a busy machine cannot ensure. What must hold regardless should fail the test at once.
func (c *cluster) undisturbed(scenario func() error) {
	c.tb.Helper()
	const tries = 4
	for range tries {
		c.revive()
		c.awaitHealthy()
		err := scenario()
		if err == nil {
			return
		}
		c.tb.Logf("a try failed: %v", err)
	}
	c.tb.Fatalf("all %d tries failed", tries)
}

// leader waits for a member that says it leads. It may be deposed at any time.
func (c *cluster) leader() (leader *node) {
	c.tb.Helper()
	poll.UntilOK(c.tb, "there is a leader", func() error {
		for _, leader = range c.members {
			if self, err := leader.describe(); err == nil && self.Leader == leader.address {
				return nil
			}
		}
		return errors.New("no member leads")
	})
	return leader
}

func (c *cluster) follower() *node { return except(c.members, c.leader())[0] }

func (c *cluster) setRoster(members ...*node) {
	c.tb.Helper()
	poll.UntilOK(c.tb, "the roster is set", func() error {
		_, err := call(c.members, control.SetRoster, control.Roster{Addresses: addresses(members)})
		return err
	})
}

// resize sets the roster, waits until the group has followed, and kills the nodes that left. Their data stays.
func (c *cluster) resize(members ...*node) {
	c.tb.Helper()
	former := c.members
	c.setRoster(members...)
	c.members = slices.Clone(members)
	c.revive()
	c.awaitHealthy()
	for _, n := range former {
		if !slices.Contains(members, n) {
			n.Kill()
		}
	}
}

// handOver moves the leadership, and returns the new leader.
func (c *cluster) handOver() *node {
	c.tb.Helper()
	return c.handOverTo(c.follower())
}

// handOverTo names the successor, as a call that is repeated may reach the new leader, and must not move it again.
func (c *cluster) handOverTo(successor *node) *node {
	c.tb.Helper()
	poll.UntilOK(c.tb, "the leader has changed", func() error {
		if c.leader() == successor {
			return nil
		}
		_, err := call(c.members, control.TransferLeadership, control.Transfer{To: successor.address})
		return errors.Join(errors.New("another member leads"), err)
	})
	return successor
}

func (n *node) erase(tb testing.TB) {
	n.Kill()
	must(tb, os.RemoveAll(n.DataDir))
}

func (n *node) describe() (self control.Node, err error) {
	client := http.Client{Timeout: time.Second}
	response, err := client.Get("http://" + n.Metrics + control.NodePath)
	if err != nil {
		return self, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&self)
	return self, err
}

func (n *node) awaitDescription(tb testing.TB) (self control.Node) {
	tb.Helper()
	poll.UntilOK(tb, "the node answers", func() (err error) {
		self, err = n.describe()
		return err
	})
	return self
}

func (n *node) hasLogged(text string) bool {
	log, _ := os.ReadFile(n.Log) // it is missing until the node starts
	return strings.Contains(string(log), text)
}

func (n *node) awaitLog(tb testing.TB, text string) {
	tb.Helper()
	poll.Until(tb, fmt.Sprintf("%s has logged %q", n.address, text), func() bool { return n.hasLogged(text) })
}

func expectLeaderOtherThan(asked, former *node) error {
	self, err := asked.describe()
	if err == nil && (self.Leader == "" || self.Leader == former.address) {
		return fmt.Errorf("the leader is %q", self.Leader)
	}
	return err
}
