package cluster

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/test/daemon"
	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/testbroker"
	"github.com/warren-mq/warren/test/testcluster"
)

func idOf(c *testcluster.Cluster, n *testcluster.Node) string {
	members := c.AwaitHealthy().Members
	return members[slices.IndexFunc(members, func(m control.Member) bool { return m.Address == n.Address })].ID
}

func TestALostDiskComesBackAsANewMember(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Size: 3, Direct: true})
	w := testcluster.StartWorkload(c, testcluster.Load{Interval: 4 * time.Millisecond})
	group := c.AwaitHealthy().ID
	victim := c.Nodes[0]
	victim.Args = append(victim.Args, "--cluster-bootstrap") // left on
	for name, lose := range map[string]func(){
		"erased": func() { victim.Erase(t) },
		"damaged": func() {
			victim.Kill()
			files, _ := filepath.Glob(filepath.Join(victim.DataDir, "checkpoint*"))
			must(t, os.WriteFile(files[0], bytes.Repeat([]byte("?"), 100), 0o600))
		},
	} {
		before := idOf(c, victim)
		lose()
		c.Revive()
		if idOf(c, victim) == before || c.AwaitHealthy().ID != group {
			t.Errorf("once %s, it came back as its old self or in a new group", name)
		}
	}
	c.HandOverTo(victim)
	w.Verify()
}

func TestAMessageThatIsDamagedOnTheLeaderComesFromAnotherMember(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Size: 3, Direct: true})
	sound := c.Leader()
	damaged, absent := testcluster.Except(c.Members, sound)[0], testcluster.Except(c.Members, sound)[1]
	id := idOf(c, damaged)
	absent.Kill() // so the other two both hold the message, and neither can be spared
	body := []byte("the body of an order")
	must(t, testcluster.Connect(t, sound).StoreOnly("orders", body))
	logs, _ := filepath.Glob(filepath.Join(damaged.DataDir, "*.log"))
	stored, err := os.ReadFile(logs[len(logs)-1])
	must(t, err)
	file, err := os.OpenFile(logs[len(logs)-1], os.O_WRONLY, 0)
	must(t, err)
	_, err = file.WriteAt([]byte("?"), int64(bytes.Index(stored, body)))
	must(t, errors.Join(err, file.Close()))

	// get gives up on a leader that cannot read the message, and leaves it in the queue.
	get := func() error {
		client, err := testcluster.Dial([]*testcluster.Node{sound})
		if err != nil {
			return err
		}
		defer client.Drop()
		defer time.AfterFunc(time.Second, client.Drop).Stop()
		if delivery, _, err := client.Get("orders", false); !bytes.Equal(delivery.Body, body) {
			return fmt.Errorf("got %q (%w)", delivery.Body, err)
		}
		return nil
	}
	poll.UntilOK(t, "the member has led, and counts the damage", func() error {
		if metrics, err := fetch("http://" + damaged.Metrics + "/metrics"); strings.Contains(metrics, "warren_store_damaged_segments 1") {
			return err
		}
		_, err := testcluster.Call([]*testcluster.Node{sound}, control.TransferLeadership, control.Transfer{To: damaged.Address})
		return errors.Join(errors.New("it does not"), err, get())
	})
	damaged.AwaitLog(t, logs[len(logs)-1]+" is damaged at offset")
	poll.UntilOK(t, "the message is served", get)
	c.Revive()
	poll.UntilOK(t, "the member is replaced", func() error {
		if idOf(c, damaged) == id {
			return errors.New("it has its old id")
		}
		return nil
	})
}

func TestAnErasedFounderWaitsForEveryPeer(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Size: 3, Direct: true})
	group := c.AwaitHealthy().ID
	founder, empty, holder := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	holder.Kill()
	empty.Erase(t)
	founder.Erase(t)
	must(t, os.Remove(founder.Log))
	founder.Args = append(founder.Args, "--cluster-bootstrap") // left on
	must(t, errors.Join(founder.Start(), empty.Start()))
	founder.AwaitLog(t, `"no answer from `+holder.Address+`"`) // so a majority has said that it is in no group
	must(t, holder.Start())
	founder.AwaitLog(t, "the group has no leader")
	if self := founder.AwaitDescription(t); self.Group != "" {
		t.Errorf("beside group %s, it says %+v", group, self)
	}
}

func TestAnErasedMemberCannotMakeAMajority(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Size: 3, Direct: true})
	holder := c.Leader()
	erased, behind := testcluster.Except(c.Members, holder)[0], testcluster.Except(c.Members, holder)[1]
	behind.Kill()
	testcluster.Session(t, []*testcluster.Node{holder}, func(client *testcluster.Client) error { return client.StoreOnly("orders", nil) })
	holder.Kill()
	erased.Erase(t)
	must(t, errors.Join(os.Remove(erased.Log), behind.Start(), erased.Start()))
	erased.AwaitLog(t, "the group has no leader")
	if _, err := testcluster.Dial([]*testcluster.Node{behind}); err == nil {
		t.Fatal("a leader was elected that lacks a confirmed message")
	}
	c.Revive()
	c.AwaitHealthy()
	testcluster.AwaitMessage(t, c.Members, "orders")
}

func TestRecoveryFromOneSurvivingVolume(t *testing.T) {
	for _, state := range []string{"stopped", "running"} {
		t.Run(state, func(t *testing.T) {
			t.Parallel()
			c := testcluster.Start(t, testcluster.Options{Size: 3, Direct: true, Leeway: testcluster.ShortLeeway})
			w := testcluster.StartWorkload(c, testcluster.Load{Interval: 4 * time.Millisecond})
			survivor := c.Leader()
			lost := testcluster.Except(c.Members, survivor)
			lost[0].Kill()
			w.AwaitProgress() // whichever of the two leads, the survivor now holds all that is confirmed
			lost[1].Kill()
			if state == "stopped" {
				survivor.Kill()
			}
			if output, err := exec.Command(survivor.Args[0], "recover", "--data-dir", survivor.DataDir, "--others-are-lost").CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, output)
			}
			c.Members = []*testcluster.Node{survivor}
			c.Revive()
			c.AwaitHealthy()
			roster, _ := json.Marshal(control.Roster{Addresses: testcluster.Addresses(c.Nodes)})
			survivor.Request(t, "POST", "/api/calls/group.roster", string(roster))

			must(t, lost[0].Start())
			lost[0].AwaitLog(t, "the caller's data is from group")
			c.AwaitHealthy()

			for _, n := range lost {
				n.Erase(t)
			}
			c.Members = c.Nodes
			w.Verify()
		})
	}
}

func TestStrangersAreRefused(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Size: 1, Spares: 2, Direct: true})
	uninvited, foreign := c.Nodes[1], c.Nodes[2]
	otherSecret := filepath.Join(t.TempDir(), "secret")
	must(t, os.WriteFile(otherSecret, []byte("another "+testcluster.Secret), 0o600))
	foreign.Args = append(foreign.Args, "--cluster-secret-file", otherSecret, "--cluster-advertise", foreign.Address)
	c.SetRoster(c.Nodes[0], foreign)
	must(t, errors.Join(uninvited.Start(), foreign.Start()))
	uninvited.AwaitLog(t, "is not on the roster")
	foreign.AwaitLog(t, "another cluster secret")
	c.AwaitHealthy()
}

func TestBootstrapNeedsAGrantAndHappensOnce(t *testing.T) {
	t.Parallel()
	c := testcluster.New(t, testcluster.Options{Size: 1, Direct: true})
	c.Revive()
	n := c.Nodes[0]
	n.AwaitLog(t, "no peer is in a group")
	self := n.AwaitDescription(t)
	if self.Group != "" || n.CheckReady() == nil {
		t.Fatalf("an empty node says %+v", self)
	}
	grant := control.BootstrapGrant([]byte(testcluster.Secret), self.Nonce)
	for _, step := range []struct {
		grant  string
		status int
	}{
		{control.BootstrapGrant([]byte(testcluster.Secret), "an earlier process"), http.StatusForbidden},
		{grant, http.StatusNoContent},
		{grant, http.StatusConflict},
	} {
		response, err := http.Post("http://"+n.Metrics+control.BootstrapPath, "text/plain", strings.NewReader(step.grant))
		must(t, err)
		must(t, response.Body.Close())
		if response.StatusCode != step.status {
			t.Fatalf("got %s, want %d", response.Status, step.status)
		}
	}
	c.AwaitHealthy()
}

func TestALoneBrokerGrowsIntoACluster(t *testing.T) {
	t.Parallel()
	c := testcluster.New(t, testcluster.Options{Size: 3, Direct: true})
	first := c.Nodes[0]
	lone := testbroker.StartProcess(t, "--data-dir", first.DataDir, "--default-user-dir", filepath.Dir(c.SecretFile))
	must(t, testcluster.Connect(t, &testcluster.Node{Process: lone}).StoreOnly("orders", nil))
	lone.Terminate(t)

	c.Members = c.Nodes[:1]
	c.Revive()
	c.Resize(c.Nodes...)
	first.Kill()
	testcluster.AwaitMessage(t, c.Nodes[1:], "orders")

	must(t, lone.Start())
	(&testcluster.Node{Process: lone}).AwaitLog(t, "belongs to a cluster")
}

func TestAMemberMayMoveToAnotherAddress(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Size: 3, Direct: true})
	moved := c.Follower()
	id := idOf(c, moved)
	moved.Kill()
	moved.Address = daemon.Loopback(daemon.FreePort())
	moved.Args = append(moved.Args, "--cluster-listen", moved.Address, "--cluster-advertise", moved.Address)
	c.Revive()
	poll.UntilOK(t, "the roster has the new address", func() error {
		if roster := c.AwaitHealthy().Roster; !slices.Contains(roster, moved.Address) {
			return fmt.Errorf("it is %q", roster)
		}
		return nil
	})
	if idOf(c, moved) != id {
		t.Error("it was replaced")
	}
}

func TestAMemberMayTakeTheAddressOfALostOne(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Size: 3, Direct: true})
	followers := testcluster.Except(c.Members, c.Leader())
	from, to := followers[0], followers[1]
	id := idOf(c, from)
	from.Kill()
	to.Erase(t)
	must(t, errors.Join(os.Rename(from.DataDir, to.DataDir), os.Remove(from.Log), from.Start()))
	from.AwaitLog(t, "waiting for a place") // the empty node must not oust the member that had its address
	c.Revive()
	if idOf(c, to) != id {
		t.Error("it was replaced")
	}
}

func TestNoGroupIsStartedOnPeersThatGoByOtherNames(t *testing.T) {
	t.Parallel()
	c := testcluster.New(t, testcluster.Options{Size: 1, Direct: true})
	n := c.Nodes[0]
	n.Args = append(n.Args, "--cluster-bootstrap", "--cluster-advertise", strings.Replace(n.Address, "127.0.0.1", "localhost", 1))
	c.Revive()
	n.AwaitLog(t, "--cluster-peers must list each node as its --cluster-advertise has it")
}

func TestDamagedScratchFilesAreReportedUntilTheyAreGone(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Size: 1, Direct: true})
	n := c.Nodes[0]
	client := testcluster.Connect(t, n)
	must(t, client.DeclareEmpty("orders", nil))
	for range 64 { // far more than a queue with no consumer keeps in memory
		must(t, client.Publish("", "orders", false, false, amqp.Publishing{Body: make([]byte, 64<<10)}))
	}
	client.Declare(t, "orders", nil)
	files, _ := filepath.Glob(filepath.Join(n.DataDir, "scratch", "*"))
	must(t, os.Truncate(files[0], 1<<20))
	_, err := client.Consume("orders", "", true, false, false, false, nil)
	must(t, err)
	awaitDamaged := func(count int) {
		poll.Until(t, fmt.Sprint(count, " files are damaged"), func() bool {
			metrics, _ := fetch("http://" + n.Metrics + "/metrics")
			return strings.Contains(metrics, fmt.Sprint("warren_store_damaged_segments ", count)) && c.AwaitHealthy().Members[0].Damaged == (count > 0)
		})
	}
	awaitDamaged(1)
	n.AwaitLog(t, files[0]+" is damaged at offset")
	_, err = client.QueuePurge("orders", false)
	must(t, err)
	awaitDamaged(0)
}
