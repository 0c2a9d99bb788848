package cluster

import (
	"encoding/json"
	"errors"
	"flag"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warren-mq/warren/hack/toolbox"
	"github.com/warren-mq/warren/test/poll"
)

var (
	faultCount = flag.Int("faults", len(faults), "number of faults that TestFaults injects")
	faultSeed  = flag.Uint64("seed", 1, "seed for the order, victims and lengths of the faults")
)

// fault strikes a victim. It lasts until the cluster is revived.
type fault struct {
	name   string
	strike func(c *cluster, victim *node, random *rand.Rand)
}

var faults = []fault{
	{"kill", func(_ *cluster, victim *node, _ *rand.Rand) { victim.Kill() }},
	{"stop", func(c *cluster, victim *node, _ *rand.Rand) { victim.Terminate(c.tb) }},
	{"freeze", func(_ *cluster, victim *node, _ *rand.Rand) { victim.Freeze() }},
	{"isolate", func(c *cluster, victim *node, _ *rand.Rand) { c.isolate(victim) }},
	{"cut one link", func(c *cluster, victim *node, random *rand.Rand) {
		other := pick(except(c.members, victim), random)
		c.network.cut(victim, other)
		c.network.cut(other, victim)
	}},
	{"cut what it sends", func(c *cluster, victim *node, _ *rand.Rand) {
		for _, other := range c.members {
			c.network.cut(victim, other)
		}
	}},
	{"cut what it receives", func(c *cluster, victim *node, _ *rand.Rand) {
		for _, other := range c.members {
			c.network.cut(other, victim)
		}
	}},
	{"isolate it, kill another", func(c *cluster, victim *node, random *rand.Rand) {
		c.isolate(victim)
		pick(except(c.members, victim), random).Kill()
	}},
	{"kill all", func(c *cluster, _ *node, _ *rand.Rand) {
		for _, n := range c.members {
			n.Freeze() // so that none outlives another
		}
		for _, n := range c.members {
			n.Kill()
		}
	}},
	{"erase its disk", func(c *cluster, victim *node, _ *rand.Rand) {
		c.awaitHealthy() // a group survives the loss of one disk at a time
		victim.erase(c.tb)
	}},
	{"hand over", func(c *cluster, _ *node, _ *rand.Rand) { c.handOver() }},
	{"resize", func(c *cluster, _ *node, random *rand.Rand) {
		c.awaitHealthy()
		if len(c.members) == 3 {
			c.resize(c.nodes...)
		} else {
			c.resize(shuffled(c.members, random)[:3]...)
		}
	}},
	{"shrink to one and grow back", func(c *cluster, victim *node, random *rand.Rand) {
		c.awaitHealthy()
		c.resize(victim)
		c.resize(append(shuffled(except(c.nodes, victim), random)[:2], victim)...)
	}},
}

func pick[T any](items []T, random *rand.Rand) T { return items[random.IntN(len(items))] }

func shuffled[T any](items []T, random *rand.Rand) []T {
	items = slices.Clone(items)
	random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}

// TestFaults goes through every kind of fault in rounds. The next often strikes
// while the last one's victim is still recovering.
func TestFaults(t *testing.T) {
	t.Parallel()
	t.Logf("repeat with -seed %d -faults %d", *faultSeed, *faultCount)
	random := rand.New(rand.NewPCG(*faultSeed, 0))
	c := startCluster(t, options{size: 3, spares: 2})
	w := startWorkload(c, 4*time.Millisecond, false)
	var round []fault
	for i := range *faultCount {
		if len(round) == 0 {
			round = shuffled(faults, random)
		}
		victim, role := pick(c.members, random), "any member"
		if random.IntN(3) > 0 {
			victim, role = c.leader(), "the leader"
		}
		length := time.Duration(random.Int64N(int64(2 * time.Second)))
		t.Logf("%s %d: %s, %s (%s), for %s", time.Now().Format("15:04:05.000"), i+1, round[0].name, role, victim.address, length.Round(time.Millisecond))
		victim.awaitDescription(t)
		round[0].strike(c, victim, random)
		time.Sleep(length)
		c.revive()
		w.awaitProgress()
		for _, n := range c.members {
			if !n.Running() {
				t.Fatalf("%s has ended by itself", n.address)
			}
		}
		round = round[1:]
	}
	w.verify(t)
	t.Logf("%d messages and %d changes of topology were confirmed", w.confirms, len(w.promised))
}

func TestCheckerCatchesABrokerThatConfirmsBeforeReplicating(t *testing.T) {
	t.Parallel()
	c := startCluster(t, options{size: 3, program: buildHastyBroker(t)})
	w := startWorkload(c, 4*time.Millisecond, true)
	c.undisturbed(func() (err error) {
		w.awaitProgress()
		former := c.leader()
		c.isolate(former)
		publisher, before := slices.Index(c.nodes, former), 0
		w.record(func() { before = len(w.sent[publisher]) })
		poll.UntilOK(t, "the others elect a leader", func() error { return expectLeaderOtherThan(except(c.members, former)[0], former) })
		w.record(func() {
			if !slices.ContainsFunc(w.sent[publisher][before:], func(s sent) bool { return s.confirmed }) {
				err = errors.New("the leader confirmed nothing while it was cut off")
			}
		})
		return err
	})
	violations := w.finish()
	if !slices.ContainsFunc(violations, func(v string) bool { return strings.HasPrefix(v, "lost") }) {
		t.Errorf("no loss was found: %q", violations)
	}
}

// buildHastyBroker builds a broker that takes a batch for committed as soon as it is proposed.
func buildHastyBroker(t *testing.T) string {
	const sound, hasty = "m.proposed = append(m.proposed, entry.GetIndex())", "m.leadership.Load().commit(len(entry.Data))"
	original := toolbox.Root("broker", "replica", "writer.go")
	source, err := os.ReadFile(original)
	must(t, err)
	if !strings.Contains(string(source), sound) {
		t.Fatalf("%s no longer has the line to replace", original)
	}
	dir := t.TempDir()
	changed, overlayFile, program := filepath.Join(dir, "writer.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "warren")
	overlay, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{original: changed}})
	must(t, err)
	must(t, os.WriteFile(overlayFile, overlay, 0o600))
	must(t, os.WriteFile(changed, []byte(strings.Replace(string(source), sound, hasty, 1)), 0o600))
	if output, err := exec.Command("go", "build", "-overlay", overlayFile, "-o", program, toolbox.Root("cmd", "warren")).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return program
}
