package cluster

import (
	"bytes"
	"crypto/rand"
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
)

func (c *cluster) idOf(n *node) string {
	members := c.awaitHealthy().Members
	return members[slices.IndexFunc(members, func(m control.Member) bool { return m.Address == n.address })].ID
}

func TestALostDiskComesBackAsANewMember(t *testing.T) {
	t.Parallel()
	c := startCluster(t, options{size: 3, direct: true})
	w := startWorkload(c, 4*time.Millisecond, false)
	group := c.awaitHealthy().ID
	victim := c.nodes[0]
	victim.Args = append(victim.Args, "--cluster-bootstrap") // left on
	for name, lose := range map[string]func(){
		"erased": func() { victim.erase(t) },
		"damaged": func() {
			victim.Kill()
			files, _ := filepath.Glob(filepath.Join(victim.DataDir, "checkpoint*"))
			must(t, os.WriteFile(files[0], bytes.Repeat([]byte("?"), 100), 0o600))
		},
	} {
		before := c.idOf(victim)
		lose()
		c.revive()
		if c.idOf(victim) == before || c.awaitHealthy().ID != group {
			t.Errorf("once %s, it came back as its old self or in a new group", name)
		}
	}
	c.handOverTo(victim)
	w.verify(t)
}

func TestAMessageThatIsDamagedOnTheLeaderComesFromAnotherMember(t *testing.T) {
	t.Parallel()
	c := startCluster(t, options{size: 3, direct: true})
	sound := c.leader()
	damaged, absent := except(c.members, sound)[0], except(c.members, sound)[1]
	id := c.idOf(damaged)
	absent.Kill() // so the other two both hold the message, and neither can be spared
	var body []byte
	session(t, []*node{sound}, func(client *client) error {
		body = []byte("the body of order " + rand.Text()) // unlike that of an earlier session
		return client.storeOnly("orders", body)
	})
	c.handOverTo(sound) // a leader has the message in memory
	logs, _ := filepath.Glob(filepath.Join(damaged.DataDir, "*.log"))
	stored, err := os.ReadFile(logs[len(logs)-1])
	must(t, err)
	file, err := os.OpenFile(logs[len(logs)-1], os.O_WRONLY, 0)
	must(t, err)
	_, err = file.WriteAt([]byte("?"), int64(bytes.Index(stored, body)))
	must(t, errors.Join(err, file.Close()))

	// get gives up on a leader that cannot read the message, and leaves it in the queue.
	get := func() error {
		client, err := dial([]*node{sound})
		if err != nil {
			return err
		}
		defer client.drop()
		defer time.AfterFunc(time.Second, client.drop).Stop()
		if delivery, _, err := client.Get("orders", false); !bytes.Equal(delivery.Body, body) {
			return fmt.Errorf("got %q (%w)", delivery.Body, err)
		}
		return nil
	}
	poll.UntilOK(t, "the member has led, and counts the damage", func() error {
		if metrics, err := fetch("http://" + damaged.Metrics + "/metrics"); strings.Contains(metrics, "warren_store_damaged_segments 1") {
			return err
		}
		_, err := call([]*node{sound}, control.TransferLeadership, control.Transfer{To: damaged.address})
		return errors.Join(errors.New("it does not"), err, get())
	})
	damaged.awaitLog(t, logs[len(logs)-1]+" is damaged at offset")
	poll.UntilOK(t, "the message is served", get)
	c.revive()
	poll.UntilOK(t, "the member is replaced", func() error {
		if c.idOf(damaged) == id {
			return errors.New("it has its old id")
		}
		return nil
	})
}

func TestAnErasedFounderWaitsForEveryPeer(t *testing.T) {
	t.Parallel()
	c := startCluster(t, options{size: 3, direct: true})
	group := c.awaitHealthy().ID
	founder, empty, holder := c.nodes[0], c.nodes[1], c.nodes[2]
	holder.Kill()
	empty.erase(t)
	founder.erase(t)
	must(t, os.Remove(founder.Log))
	founder.Args = append(founder.Args, "--cluster-bootstrap") // left on
	must(t, errors.Join(founder.Start(), empty.Start()))
	founder.awaitLog(t, `"no answer from `+holder.address+`"`) // so a majority has said that it is in no group
	must(t, holder.Start())
	founder.awaitLog(t, "the group has no leader")
	if self := founder.awaitDescription(t); self.Group != "" {
		t.Errorf("beside group %s, it says %+v", group, self)
	}
}

func TestAnErasedMemberCannotMakeAMajority(t *testing.T) {
	t.Parallel()
	c := startCluster(t, options{size: 3, direct: true})
	holder := c.leader()
	erased, behind := except(c.members, holder)[0], except(c.members, holder)[1]
	behind.Kill()
	session(t, []*node{holder}, func(client *client) error { return client.storeOnly("orders", nil) })
	holder.Kill()
	erased.erase(t)
	must(t, errors.Join(os.Remove(erased.Log), behind.Start(), erased.Start()))
	erased.awaitLog(t, "the group has no leader")
	if _, err := dial([]*node{behind}); err == nil {
		t.Fatal("a leader was elected that lacks a confirmed message")
	}
	c.revive()
	c.awaitHealthy()
	awaitMessage(t, c.members, "orders")
}

func TestRecoveryFromOneSurvivingVolume(t *testing.T) {
	for _, state := range []string{"stopped", "running"} {
		t.Run(state, func(t *testing.T) {
			t.Parallel()
			c := startCluster(t, options{size: 3, direct: true})
			w := startWorkload(c, 4*time.Millisecond, false)
			survivor := c.leader()
			lost := except(c.members, survivor)
			lost[0].Kill()
			w.awaitProgress() // whichever of the two leads, the survivor now holds all that is confirmed
			lost[1].Kill()
			if state == "stopped" {
				survivor.Kill()
			}
			if output, err := exec.Command(survivor.Args[0], "recover", "--data-dir", survivor.DataDir, "--others-are-lost").CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, output)
			}
			c.members = []*node{survivor}
			c.revive()
			c.awaitHealthy()
			roster, _ := json.Marshal(control.Roster{Addresses: addresses(c.nodes)})
			survivor.request(t, "POST", "/api/calls/group.roster", string(roster))

			must(t, lost[0].Start())
			lost[0].awaitLog(t, "the caller's data is from group")
			c.awaitHealthy()

			for _, n := range lost {
				n.erase(t)
			}
			c.members = c.nodes
			w.verify(t)
		})
	}
}

func TestStrangersAreRefused(t *testing.T) {
	t.Parallel()
	c := startCluster(t, options{size: 1, spares: 2, direct: true})
	uninvited, foreign := c.nodes[1], c.nodes[2]
	otherSecret := filepath.Join(t.TempDir(), "secret")
	must(t, os.WriteFile(otherSecret, []byte("another "+secret), 0o600))
	foreign.Args = append(foreign.Args, "--cluster-secret-file", otherSecret, "--cluster-advertise", foreign.address)
	c.setRoster(c.nodes[0], foreign)
	must(t, errors.Join(uninvited.Start(), foreign.Start()))
	uninvited.awaitLog(t, "is not on the roster")
	foreign.awaitLog(t, "another cluster secret")
	c.awaitHealthy()
}

func TestBootstrapNeedsAGrantAndHappensOnce(t *testing.T) {
	t.Parallel()
	c := newCluster(t, options{size: 1, direct: true})
	c.revive()
	n := c.nodes[0]
	n.awaitLog(t, "no peer is in a group")
	self := n.awaitDescription(t)
	if self.Group != "" || n.CheckReady() == nil {
		t.Fatalf("an empty node says %+v", self)
	}
	grant := control.BootstrapGrant([]byte(secret), self.Nonce)
	for _, step := range []struct {
		grant  string
		status int
	}{
		{control.BootstrapGrant([]byte(secret), "an earlier process"), http.StatusForbidden},
		{grant, http.StatusNoContent},
		{grant, http.StatusConflict},
	} {
		response, err := http.Post("http://"+n.Metrics+control.BootstrapPath, "text/plain", strings.NewReader(step.grant))
		must(t, err)
		if must(t, response.Body.Close()); response.StatusCode != step.status {
			t.Fatalf("got %s, want %d", response.Status, step.status)
		}
	}
	c.awaitHealthy()
}

func TestALoneBrokerGrowsIntoACluster(t *testing.T) {
	t.Parallel()
	c := newCluster(t, options{size: 3, direct: true})
	first := c.nodes[0]
	lone := testbroker.StartProcess(t, "--data-dir", first.DataDir, "--default-user-dir", filepath.Dir(c.secretFile))
	must(t, connect(t, &node{Process: lone}).storeOnly("orders", nil))
	lone.Terminate(t)

	c.members = c.nodes[:1]
	c.revive()
	c.resize(c.nodes...)
	first.Kill()
	awaitMessage(t, c.nodes[1:], "orders")

	must(t, lone.Start())
	(&node{Process: lone}).awaitLog(t, "belongs to a cluster")
}

func TestAMemberMayMoveToAnotherAddress(t *testing.T) {
	t.Parallel()
	c := startCluster(t, options{size: 3, direct: true})
	moved := c.follower()
	id := c.idOf(moved)
	moved.Kill()
	moved.address = daemon.Loopback(daemon.FreePort())
	moved.Args = append(moved.Args, "--cluster-listen", moved.address, "--cluster-advertise", moved.address)
	c.revive()
	poll.UntilOK(t, "the roster has the new address", func() error {
		if roster := c.awaitHealthy().Roster; !slices.Contains(roster, moved.address) {
			return fmt.Errorf("it is %q", roster)
		}
		return nil
	})
	if c.idOf(moved) != id {
		t.Error("it was replaced")
	}
}

func TestAMemberMayTakeTheAddressOfALostOne(t *testing.T) {
	t.Parallel()
	c := startCluster(t, options{size: 3, direct: true})
	followers := except(c.members, c.leader())
	from, to := followers[0], followers[1]
	id := c.idOf(from)
	from.Kill()
	to.erase(t)
	must(t, errors.Join(os.Rename(from.DataDir, to.DataDir), os.Remove(from.Log), from.Start()))
	from.awaitLog(t, "waiting for a place") // the empty node must not oust the member that had its address
	c.revive()
	if c.idOf(to) != id {
		t.Error("it was replaced")
	}
}

func TestNoGroupIsStartedOnPeersThatGoByOtherNames(t *testing.T) {
	t.Parallel()
	c := newCluster(t, options{size: 1, direct: true})
	n := c.nodes[0]
	n.Args = append(n.Args, "--cluster-bootstrap", "--cluster-advertise", strings.Replace(n.address, "127.0.0.1", "localhost", 1))
	c.revive()
	n.awaitLog(t, "--cluster-peers must list each node as its --cluster-advertise has it")
}

func TestDamagedScratchFilesAreReportedUntilTheyAreGone(t *testing.T) {
	t.Parallel()
	c := startCluster(t, options{size: 1, direct: true})
	n := c.nodes[0]
	client := connect(t, n)
	must(t, client.declareEmpty("orders", nil))
	for range 64 { // far more than a queue with no consumer keeps in memory
		must(t, client.Publish("", "orders", false, false, amqp.Publishing{Body: make([]byte, 64<<10)}))
	}
	client.declare(t, "orders", nil)
	files, _ := filepath.Glob(filepath.Join(n.DataDir, "scratch", "*"))
	must(t, os.Truncate(files[0], 1<<20))
	_, err := client.Consume("orders", "", true, false, false, false, nil)
	must(t, err)
	awaitDamaged := func(count int) {
		poll.Until(t, fmt.Sprint(count, " files are damaged"), func() bool {
			metrics, _ := fetch("http://" + n.Metrics + "/metrics")
			return strings.Contains(metrics, fmt.Sprint("warren_store_damaged_segments ", count)) && c.awaitHealthy().Members[0].Damaged == (count > 0)
		})
	}
	awaitDamaged(1)
	n.awaitLog(t, files[0]+" is damaged at offset")
	_, err = client.QueuePurge("orders", false)
	must(t, err)
	awaitDamaged(0)
}
