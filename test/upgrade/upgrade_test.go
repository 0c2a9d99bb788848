package upgrade

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/test/firstrelease"
	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/testbroker"
	"github.com/warren-mq/warren/test/testcluster"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func programs(t *testing.T) (first, this string) {
	return firstrelease.Program(t, "warren"), testbroker.Program(t)
}

// replace stops a member in good order, and starts another program on its folder.
func replace(t *testing.T, c *testcluster.Cluster, n *testcluster.Node, program string) {
	t.Helper()
	n.Terminate(t)
	n.Args[0] = program
	c.Revive()
	c.AwaitHealthy()
}

func setLevel(c *testcluster.Cluster, action control.LevelAction) error {
	_, err := testcluster.Call(c.Members, control.SetLevel, control.LevelChange{Action: action})
	return err
}

// awaitLevel waits until the leader reports that level, with a reason that has those words.
func awaitLevel(t *testing.T, c *testcluster.Cluster, level uint32, reason string) {
	t.Helper()
	poll.UntilOK(t, "the level is as expected", func() error {
		group := c.AwaitHealthy()
		if group.Level > level {
			t.Fatalf("the level has risen to %d", group.Level)
		}
		if group.Level != level || !strings.Contains(group.LevelReason, reason) {
			return fmt.Errorf("it is %d because %q", group.Level, group.LevelReason)
		}
		return nil
	})
}

// useNewFeature declares a queue with an argument that needs level 2.
func useNewFeature(t *testing.T, c *testcluster.Cluster) error {
	arguments := amqp.Table{"x-delayed-retry-type": "all", "x-delayed-retry-min": 1000, "x-delayed-retry-jitter": 10}
	_, err := testcluster.Connect(t, c.Members...).QueueDeclare("jittered", true, false, false, false, arguments)
	return err
}

// fingerprint maps each file under a folder to a digest of its bytes.
func fingerprint(t *testing.T, dir string) map[string][sha256.Size]byte {
	files := map[string][sha256.Size]byte{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		var data []byte
		if err == nil && !entry.IsDir() {
			data, err = os.ReadFile(path)
		}
		files[path] = sha256.Sum256(data)
		return err
	}))
	return files
}

// expectFolderRefused kills a node, and runs the first release on its folder.
func expectFolderRefused(t *testing.T, n *testcluster.Node) {
	t.Helper()
	first, this := programs(t)
	poll.Until(t, "the node's data is at level 2", func() bool { return n.AwaitDescription(t).Level == 2 })
	n.Kill()
	before := fingerprint(t, n.DataDir)
	n.Args[0] = first
	must(t, errors.Join(os.Remove(n.Log), n.Start()))
	poll.Until(t, "the first release has given up", func() bool { return !n.Running() })
	if !n.HasLogged("newer") {
		t.Errorf("the first release said:\n%s", n.Tail())
	}
	if !maps.Equal(before, fingerprint(t, n.DataDir)) {
		t.Error("the first release changed the folder")
	}
	n.Args[0] = this
}

func TestThreeNodesUpgradeUnderTrafficWithARollbackHalfWay(t *testing.T) {
	t.Parallel()
	first, this := programs(t)
	c := testcluster.Start(t, testcluster.Options{Size: 1, Spares: 2, Direct: true, Program: first})
	for _, n := range c.Nodes {
		n.Env = append(n.Env, "WARREN_FEATURE_LEVEL_DELAY=1ms") // Nothing but the rules keeps the level from rising.
	}
	fill(t, c, byFirst)
	c.Resize(c.Nodes...)
	a, b, last := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	w := testcluster.StartWorkload(c, testcluster.Load{Interval: 4 * time.Millisecond, Features: true})
	lead := func(n *testcluster.Node) {
		t.Helper()
		c.HandOverTo(n)
		c.AwaitHealthy()
		w.AwaitProgress()
		expectState(t, c, byFirst)
	}

	t.Log("one member is upgraded, and leads the others")
	replace(t, c, a, this)
	lead(a)
	awaitLevel(t, c, 1, "runs an older release")
	if err := setLevel(c, control.RaiseLevel); err == nil || !strings.Contains(err.Error(), "runs an older release") {
		t.Fatalf("raising the level gave %v", err)
	}

	t.Log("an old member gets a snapshot from a new one, and a new one from an old")
	last.Erase(t)
	c.Revive()
	c.AwaitHealthy()
	lead(last)
	b.Erase(t)
	b.Args[0] = this
	c.Revive()
	c.AwaitHealthy()
	lead(b)
	must(t, setLevel(c, control.HoldLevel))

	t.Log("both are rolled back")
	replace(t, c, a, first)
	replace(t, c, b, first)
	lead(b)

	t.Log("all are upgraded, and the hold has outlasted the first release's leadership")
	for _, n := range c.Nodes {
		replace(t, c, n, this)
		w.AwaitProgress()
	}
	awaitLevel(t, c, 1, "an administrator holds it")
	must(t, setLevel(c, control.ReleaseLevel))
	awaitLevel(t, c, 2, "")
	expectState(t, c, byFirst)
	lead(a)

	t.Log("the first release can neither open a member's folder nor join with an empty one")
	expectFolderRefused(t, b)
	c.Revive()
	c.AwaitHealthy()
	last.Erase(t)
	last.Args[0] = first
	must(t, last.Start())
	last.AwaitLog(t, "the group is at feature level 2")
	last.Kill()
	last.Args[0] = this
	c.Revive()
	c.AwaitHealthy()
	lead(last)
	w.Verify()
}

func TestALoneBrokerGoesUpAndBackAndUp(t *testing.T) {
	t.Parallel()
	first, this := programs(t)
	login := t.TempDir()
	must(t, os.WriteFile(filepath.Join(login, "username"), []byte(testcluster.Username), 0o600))
	must(t, os.WriteFile(filepath.Join(login, "password"), []byte(testcluster.Password), 0o600))
	n := &testcluster.Node{Process: testbroker.NewProcess(t, "--default-user-dir", login)}
	c := &testcluster.Cluster{TB: t, Nodes: []*testcluster.Node{n}, Members: []*testcluster.Node{n}}
	run := func(program string, environment ...string) {
		n.Args[0], n.Env = program, environment
		n.Restart(t)
	}

	run(first)
	fill(t, c, byFirst)
	run(this)
	awaitLevel(t, c, 1, "healthy for 10m")
	if err := useNewFeature(t, c); err == nil || !strings.Contains(err.Error(), "needs feature level 2, and the broker is at level 1 because it rises only") {
		t.Errorf("a feature of level 2 gave %v", err)
	}
	fill(t, c, byThis)
	expectState(t, c, byFirst, byThis)
	run(first) // After a kill, it replays what this release logged.
	expectState(t, c, byFirst, byThis)

	run(this, "WARREN_FEATURE_LEVEL_DELAY=1ms", "WARREN_MAX_FEATURE_LEVEL=1")
	awaitLevel(t, c, 1, "--max-feature-level 1")
	n.Terminate(t)
	run(first)
	expectState(t, c, byFirst, byThis)

	run(this, "WARREN_FEATURE_LEVEL_DELAY=200ms")
	awaitLevel(t, c, 2, "")
	must(t, useNewFeature(t, c))
	expectState(t, c, byFirst, byThis)
	expectFolderRefused(t, n)
	run(this)
	expectState(t, c, byFirst, byThis)
}

func TestANewGroupStartsAtTheLevelThatItsPeersSupport(t *testing.T) {
	t.Parallel()
	first, this := programs(t)
	c := testcluster.New(t, testcluster.Options{Size: 3, Direct: true})
	founder, older := c.Nodes[0], c.Nodes[2]
	founder.Args = append(founder.Args, "--cluster-bootstrap")
	older.Args[0] = first
	c.Revive()
	c.AwaitHealthy()
	awaitLevel(t, c, 1, older.Address+" runs an older release")

	replace(t, c, older, this)
	must(t, setLevel(c, control.RaiseLevel))
	if group := c.AwaitHealthy(); group.Level != 2 || group.LevelReason != "" {
		t.Errorf("once raised, the group is %+v", group)
	}
}

func TestAFollowerThatStopsCountsNoFailedDeliveryBesideTheOtherRelease(t *testing.T) {
	first, this := programs(t)
	for name, run := range map[string]struct{ leader, follower string }{"an old follower": {this, first}, "an old leader": {first, this}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := testcluster.New(t, testcluster.Options{Size: 3, Direct: true})
			leader, follower := c.Nodes[0], c.Nodes[1]
			leader.Args[0], follower.Args[0] = run.leader, run.follower
			leader.Args = append(leader.Args, "--cluster-bootstrap")
			c.Revive()
			c.AwaitHealthy()
			c.HandOverTo(leader)
			holder := testcluster.Connect(t, follower)
			holder.Declare(t, "orders", amqp.Table{"x-delivery-limit": 0})
			must(t, holder.Confirmed("orders", amqp.Publishing{}))
			_, err := holder.TakeMessage(t, "orders")
			must(t, err)

			follower.Terminate(t)
			var counts control.Counts
			poll.Until(t, "the message is released", func() bool {
				counts, err = testcluster.Counts(testcluster.Except(c.Members, follower), "orders")
				return err == nil && counts.Unacked == 0
			})
			if counts.Ready != 1 {
				t.Errorf("the queue has %+v", counts)
			}
		})
	}
}
