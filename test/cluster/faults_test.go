package cluster

import (
	"cmp"
	"encoding/json"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warren-mq/warren/hack/toolbox"
	"github.com/warren-mq/warren/test/poll"
	"github.com/warren-mq/warren/test/testcluster"
)

var (
	faultCount = flag.Int("faults", len(faults), "number of faults that TestFaults injects")
	faultSeed  = flag.Uint64("seed", 0, "seed for the order, victims and lengths of the faults (default: a new one)")
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func newRandom(tb testing.TB) *rand.Rand {
	seed := cmp.Or(*faultSeed, rand.Uint64())
	tb.Logf("repeat with -seed %d", seed)
	return rand.New(rand.NewPCG(seed, 0))
}

// fault strikes a victim. It lasts until the cluster is revived.
type fault struct {
	name   string
	strike func(c *testcluster.Cluster, victim *testcluster.Node, random *rand.Rand)
}

var faults = []fault{
	{"kill", func(_ *testcluster.Cluster, victim *testcluster.Node, _ *rand.Rand) { victim.Kill() }},
	{"stop", func(c *testcluster.Cluster, victim *testcluster.Node, _ *rand.Rand) { victim.Terminate(c.TB) }},
	{"freeze", func(_ *testcluster.Cluster, victim *testcluster.Node, _ *rand.Rand) { victim.Freeze() }},
	{"isolate", func(c *testcluster.Cluster, victim *testcluster.Node, _ *rand.Rand) { c.Isolate(victim) }},
	{"cut one link", func(c *testcluster.Cluster, victim *testcluster.Node, random *rand.Rand) {
		other := pick(testcluster.Except(c.Members, victim), random)
		c.Network.Cut(victim, other)
		c.Network.Cut(other, victim)
	}},
	{"cut what it sends", func(c *testcluster.Cluster, victim *testcluster.Node, _ *rand.Rand) {
		for _, other := range c.Members {
			c.Network.Cut(victim, other)
		}
	}},
	{"cut what it receives", func(c *testcluster.Cluster, victim *testcluster.Node, _ *rand.Rand) {
		for _, other := range c.Members {
			c.Network.Cut(other, victim)
		}
	}},
	{"isolate it, kill another", func(c *testcluster.Cluster, victim *testcluster.Node, random *rand.Rand) {
		c.Isolate(victim)
		pick(testcluster.Except(c.Members, victim), random).Kill()
	}},
	{"kill all", func(c *testcluster.Cluster, _ *testcluster.Node, _ *rand.Rand) {
		for _, n := range c.Members {
			n.Freeze() // so that none outlives another
		}
		for _, n := range c.Members {
			n.Kill()
		}
	}},
	{"erase its disk", func(c *testcluster.Cluster, victim *testcluster.Node, _ *rand.Rand) {
		c.AwaitHealthy() // a group survives the loss of one disk at a time
		victim.Erase(c.TB)
	}},
	{"hand over", func(c *testcluster.Cluster, _ *testcluster.Node, _ *rand.Rand) { c.HandOver() }},
	{"resize", func(c *testcluster.Cluster, _ *testcluster.Node, random *rand.Rand) {
		c.AwaitHealthy()
		if len(c.Members) == 3 {
			c.Resize(c.Nodes...)
		} else {
			c.Resize(shuffled(c.Members, random)[:3]...)
		}
	}},
	{"shrink to one and grow back", func(c *testcluster.Cluster, victim *testcluster.Node, random *rand.Rand) {
		c.AwaitHealthy()
		c.Resize(victim)
		c.Resize(append(shuffled(testcluster.Except(c.Nodes, victim), random)[:2], victim)...)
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
	random := newRandom(t)
	c := testcluster.Start(t, testcluster.Options{Size: 3, Spares: 2, Leeway: testcluster.NoLeeway})
	w := testcluster.StartWorkload(c, testcluster.Load{Interval: 4 * time.Millisecond, Features: true, Groups: true, Stream: true})
	var round []fault
	for i := range *faultCount {
		if len(round) == 0 {
			round = shuffled(faults, random)
		}
		victim, role := pick(c.Members, random), "any member"
		if random.IntN(3) > 0 {
			victim, role = c.Leader(), "the leader"
		}
		length := time.Duration(random.Int64N(int64(2 * time.Second)))
		t.Logf("%s %d: %s, %s (%s), for %s", time.Now().Format("15:04:05.000"), i+1, round[0].name, role, victim.Address, length.Round(time.Millisecond))
		victim.AwaitDescription(t)
		round[0].strike(c, victim, random)
		time.Sleep(length)
		c.Revive()
		w.AwaitProgress()
		for _, n := range c.Members {
			if !n.Running() {
				t.Fatalf("%s has ended by itself", n.Address)
			}
		}
		round = round[1:]
	}
	w.Verify()
	t.Logf("%d messages were confirmed", w.Confirms())
}

func TestCheckerCatchesABrokerThatConfirmsBeforeReplicating(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Size: 3, Leeway: testcluster.ShortLeeway, Program: buildHastyBroker(t)})
	w := testcluster.StartWorkload(c, testcluster.Load{Interval: 4 * time.Millisecond, Pinned: true})
	former := c.Leader()
	c.Isolate(former) // Its own publisher goes on having messages confirmed, until it notices.
	poll.UntilOK(t, "the others elect a leader", func() error {
		return testcluster.ExpectLeaderOtherThan(testcluster.Except(c.Members, former)[0], former)
	})
	violations := w.Finish()
	if !slices.ContainsFunc(violations, func(v string) bool { return strings.HasPrefix(v, "lost") }) {
		t.Errorf("no loss was found: %q", violations)
	}
}

// buildHastyBroker builds a broker that takes a batch for committed as soon as it is proposed.
func buildHastyBroker(t *testing.T) string {
	return buildChangedBroker(t, change{"broker/replica/writer.go", "m.proposed = append(m.proposed, entry.GetIndex())", "m.leadership.Load().commit(len(entry.Data))"})
}

// change replaces some text in one of the broker's files.
type change struct{ file, sound, broken string }

func buildChangedBroker(t *testing.T, c change) string {
	original := toolbox.Root(c.file)
	source, err := os.ReadFile(original)
	must(t, err)
	if !strings.Contains(string(source), c.sound) {
		t.Fatalf("%s no longer has the line to replace", original)
	}
	dir := t.TempDir()
	changed, overlayFile, program := filepath.Join(dir, "changed.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "warren")
	overlay, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{original: changed}})
	must(t, err)
	must(t, os.WriteFile(overlayFile, overlay, 0o600))
	must(t, os.WriteFile(changed, []byte(strings.Replace(string(source), c.sound, c.broken, 1)), 0o600))
	must(t, toolbox.Compile(toolbox.Root(), "warren", program, "-overlay", overlayFile))
	return program
}
