// Package testcluster runs groups of real `warren serve` processes for tests, with a network
// between them that can be cut, a workload, and a checker of what the workload's clients saw.
package testcluster

import (
	"cmp"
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

// The cluster secret, and the login of every cluster's administrator.
const (
	Secret             = "the secret of a test cluster"
	Username, Password = "admin", "a password"
)

// The values of Options.Leeway.
const (
	// NoLeeway gives up on a silent member as soon as production does, so a busy machine may cause an election.
	NoLeeway = time.Nanosecond
	// ShortLeeway is for tests that wait for a member to be given up.
	ShortLeeway = 2 * time.Second
	// longLeeway outlasts any stall of a busy machine, so that only the test changes the leader.
	longLeeway = 20 * time.Second
)

// Node is one process, and the address by which the others know it.
type Node struct {
	*testbroker.Process
	Address string
}

// Cluster lasts as long as its test.
type Cluster struct {
	TB         testing.TB
	Network    *Network
	SecretFile string
	// Nodes holds every node that the test may use, and Members those on the roster.
	Nodes, Members []*Node
}

// Options describe a Cluster.
type Options struct {
	Size, Spares int
	// Direct leaves out the proxies, which cost CPU and let the network be cut.
	Direct bool
	// Leeway is the nodes' --cluster-leeway. Zero picks a long one.
	Leeway time.Duration
	// Program, if set, is run in place of this checkout's broker.
	Program string
	Flags   []string
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// New prepares the nodes and starts none.
func New(tb testing.TB, o Options) *Cluster {
	dir := tb.TempDir()
	for name, content := range map[string]string{"secret": Secret + "\n", "username": Username, "password": Password} {
		must(tb, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	c := &Cluster{TB: tb, SecretFile: filepath.Join(dir, "secret")}
	c.Network = newNetwork(tb, c.SecretFile)
	for range o.Size + o.Spares {
		listen := daemon.Loopback(daemon.FreePort())
		n := &Node{Address: listen}
		if !o.Direct {
			n.Address = c.Network.front(tb, listen)
		}
		n.Process = testbroker.NewProcess(tb, append([]string{
			"--cluster-listen", listen, "--cluster-advertise", n.Address, "--cluster-secret-file", c.SecretFile, "--default-user-dir", dir,
		}, o.Flags...)...)
		n.Env = []string{fmt.Sprint("WARREN_CLUSTER_LEEWAY=", cmp.Or(o.Leeway, longLeeway))}
		if o.Program != "" {
			n.Args[0] = o.Program
		}
		c.Nodes = append(c.Nodes, n)
	}
	c.Members = slices.Clone(c.Nodes[:o.Size])
	for i, n := range c.Nodes {
		peers := c.Nodes
		if i == 0 {
			peers = c.Members // they become the roster
		}
		n.Args = append(n.Args, "--cluster-peers", strings.Join(Addresses(peers), ","))
	}
	return c
}

// Start returns once the members are all voters.
func Start(tb testing.TB, o Options) *Cluster {
	c := New(tb, o)
	first := c.Nodes[0]
	first.Args = append(first.Args, "--cluster-bootstrap")
	c.Revive()
	first.Args = append(first.Args[:len(first.Args)-1], "--cluster-peers", strings.Join(Addresses(c.Nodes[o.Size:]), ","))
	c.AwaitHealthy()
	return c
}

// Addresses lists the nodes' addresses.
func Addresses(nodes []*Node) (list []string) {
	for _, n := range nodes {
		list = append(list, n.Address)
	}
	return list
}

// Except returns the other nodes.
func Except(nodes []*Node, excluded *Node) []*Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *Node) bool { return n == excluded })
}

// Revive ends every fault.
func (c *Cluster) Revive() {
	c.Network.Heal()
	for _, n := range c.Members {
		n.Thaw()
		if !n.Running() {
			must(c.TB, n.Start())
		}
	}
}

// Isolate cuts a node off in both directions.
func (c *Cluster) Isolate(n *Node) {
	for _, other := range Except(c.Nodes, n) {
		c.Network.Cut(n, other)
		c.Network.Cut(other, n)
	}
}

// AwaitHealthy waits until the group is its roster, all voters that have caught up.
func (c *Cluster) AwaitHealthy() (group control.Group) {
	c.TB.Helper()
	poll.UntilOK(c.TB, "the group is healthy", func() (err error) {
		for _, n := range c.Members {
			if !n.Running() {
				c.TB.Fatalf("%s has ended by itself", n.Address)
			}
			if err := n.CheckReady(); err != nil {
				return fmt.Errorf("%s: %w", n.Address, err)
			}
		}
		group, err = Call(c.Members, control.GetGroup, control.None{})
		if err != nil {
			return err
		}
		if len(group.Members) != len(c.Members) || slices.ContainsFunc(group.Members, func(m control.Member) bool {
			return !m.Voter || !m.CaughtUp || !slices.Contains(Addresses(c.Members), m.Address)
		}) {
			return fmt.Errorf("it is %+v", group)
		}
		// A leader that has just been thawed does not know yet that it was deposed.
		leader := leaderIn(group)
		for _, n := range c.Members {
			if self, err := n.Describe(); self.Leader != leader {
				return errors.Join(fmt.Errorf("%s follows %q, not %s", n.Address, self.Leader, leader), err)
			}
		}
		return nil
	})
	return group
}

// Leader waits for a member that says it leads. It may be deposed at any time.
func (c *Cluster) Leader() (leader *Node) {
	c.TB.Helper()
	poll.UntilOK(c.TB, "there is a leader", func() error {
		for _, leader = range c.Members {
			if self, err := leader.Describe(); err == nil && self.Leader == leader.Address {
				return nil
			}
		}
		return errors.New("no member leads")
	})
	return leader
}

// Follower returns a member that does not lead.
func (c *Cluster) Follower() *Node { return Except(c.Members, c.Leader())[0] }

// SetRoster returns once the roster is stored.
func (c *Cluster) SetRoster(members ...*Node) {
	c.TB.Helper()
	AcrossLeaders(c.TB, c.Members, func(client *Client) error {
		_, err := Ask(client, control.SetRoster, control.Roster{Addresses: Addresses(members)})
		return err
	})
}

// Resize sets the roster, waits until the group has followed, and kills the nodes that left. Their data stays.
func (c *Cluster) Resize(members ...*Node) {
	c.TB.Helper()
	former := c.Members
	c.SetRoster(members...)
	c.Members = slices.Clone(members)
	c.Revive()
	c.AwaitHealthy()
	for _, n := range former {
		if !slices.Contains(members, n) {
			n.Kill()
		}
	}
}

// HandOver moves the leadership, and returns the new leader.
func (c *Cluster) HandOver() *Node {
	c.TB.Helper()
	return c.HandOverTo(c.Follower())
}

// HandOverTo names the successor, as a call that is repeated may reach the new leader, and must not move it again.
func (c *Cluster) HandOverTo(successor *Node) *Node {
	c.TB.Helper()
	poll.UntilOK(c.TB, "the leader has changed", func() error {
		if c.Leader() == successor {
			return nil
		}
		_, err := Call(c.Members, control.TransferLeadership, control.Transfer{To: successor.Address})
		return errors.Join(errors.New("another member leads"), err)
	})
	return successor
}

// Erase kills the node and removes its data.
func (n *Node) Erase(tb testing.TB) {
	n.Kill()
	must(tb, os.RemoveAll(n.DataDir))
}

// Describe asks the node about itself.
func (n *Node) Describe() (self control.Node, err error) {
	client := http.Client{Timeout: time.Second}
	response, err := client.Get("http://" + n.Metrics + control.NodePath)
	if err != nil {
		return self, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&self)
	return self, err
}

// AwaitDescription waits until the node answers.
func (n *Node) AwaitDescription(tb testing.TB) (self control.Node) {
	tb.Helper()
	poll.UntilOK(tb, "the node answers", func() (err error) {
		self, err = n.Describe()
		return err
	})
	return self
}

// HasLogged looks through the logs of all of the node's processes.
func (n *Node) HasLogged(text string) bool {
	log, _ := os.ReadFile(n.Log) // it is missing until the node starts
	return strings.Contains(string(log), text)
}

// AwaitLog waits until the node has logged a text.
func (n *Node) AwaitLog(tb testing.TB, text string) {
	tb.Helper()
	poll.Until(tb, fmt.Sprintf("%s has logged %q", n.Address, text), func() bool { return n.HasLogged(text) })
}

// ExpectLeaderOtherThan fails unless a node follows a new leader.
func ExpectLeaderOtherThan(asked, former *Node) error {
	self, err := asked.Describe()
	if err == nil && (self.Leader == "" || self.Leader == former.Address) {
		return fmt.Errorf("the leader is %q", self.Leader)
	}
	return err
}
