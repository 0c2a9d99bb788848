package cluster

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/warren-mq/warren/test/testcluster"
)

var soakLength = flag.Duration("soak", 30*time.Minute, "how long BenchmarkSoak runs")

// A gauge has levelled off if its median in the last quarter of the soak is
// within a tenth, and the slack, of its median in the second quarter.
var soakGauges = []struct {
	metric string
	slack  float64
}{
	{"process_resident_memory_bytes", 4 << 20},
	{"go_memstats_next_gc_bytes", 2 << 20}, // follows the live heap
	{"go_goroutines", 5},
	{"process_open_fds", 3},
	{"warren_store_bytes", 64 << 20}, // space returns two segments at a time
}

// BenchmarkSoak runs three nodes under modest, mixed traffic and a fault a
// minute. One is never restarted and mostly leads, so that its leaks add up.
func BenchmarkSoak(b *testing.B) {
	c := testcluster.Start(b, testcluster.Options{Size: 3, Leeway: testcluster.NoLeeway, Flags: []string{"--memory-limit", "128MiB"}})
	w := testcluster.StartWorkload(c, testcluster.Load{Interval: 100 * time.Millisecond})
	postponed := startPostponed(w)
	startChurn(w)
	survivor := c.Leader()
	samples := map[*testcluster.Node][]string{}
	w.Go(func() {
		for w.Pause(5 * time.Second) {
			for _, n := range c.Nodes {
				if scrape, err := fetch("http://" + n.Metrics + "/metrics"); err == nil {
					samples[n] = append(samples[n], scrape)
				}
			}
		}
	})
	random, struck := newRandom(b), 0
	for b.Loop() {
		end := time.After(*soakLength)
		for tick := time.Tick(time.Minute); end != nil; {
			select {
			case <-end:
				end = nil
			case <-tick:
				struck++
				strikeAround(w, survivor, struck%7 == 3, random)
			}
		}
	}
	postponed.verify(b)
	w.Verify()
	fmt.Printf("%d faults; %d messages and %d postponed ones confirmed\n", struck, w.Confirms(), postponed.confirms)
	for _, n := range c.Nodes {
		fmt.Printf("%s (never restarted: %t), medians by quarter:\n", n.Address, n == survivor)
		expectLevel(b, samples[n])
	}
}

// strikeAround injects a fault that spares the survivor, and then has it lead again.
func strikeAround(w *testcluster.Workload, survivor *testcluster.Node, victimLeads bool, random *rand.Rand) {
	c := w.Cluster
	victim := pick(testcluster.Except(c.Members, survivor), random)
	if victimLeads {
		c.HandOverTo(victim)
	}
	name := pick([]string{"kill", "stop", "freeze", "isolate", "cut what it sends", "erase its disk"}, random)
	fmt.Printf("%s %s: %s (leading: %t)\n", time.Now().Format(time.TimeOnly), name, victim.Address, victimLeads)
	faults[slices.IndexFunc(faults, func(f fault) bool { return f.name == name })].strike(c, victim, random)
	time.Sleep(3 * time.Second)
	c.Revive()
	c.AwaitHealthy()
	c.HandOverTo(survivor)
	w.AwaitProgress()
}

func expectLevel(tb testing.TB, scrapes []string) {
	for _, gauge := range soakGauges {
		line := regexp.MustCompile(`(?m)^` + gauge.metric + ` (\S+)$`)
		var medians [4]float64
		for quarter := range medians {
			var values []float64
			for _, scrape := range scrapes[quarter*len(scrapes)/4 : (quarter+1)*len(scrapes)/4] {
				value, err := strconv.ParseFloat(line.FindStringSubmatch(scrape)[1], 64)
				must(tb, err)
				values = append(values, value)
			}
			slices.Sort(values)
			medians[quarter] = values[len(values)/2]
		}
		fmt.Printf("  %-30s %10.0f\n", gauge.metric, medians)
		if medians[3] > 1.1*medians[1]+gauge.slack {
			tb.Errorf("%s keeps growing: %.0f", gauge.metric, medians)
		}
	}
}

func fetch(url string) (string, error) {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	request.SetBasicAuth(testcluster.Username, testcluster.Password)
	response, err := (&http.Client{Timeout: 5 * time.Second}).Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", errors.New(response.Status)
	}
	return string(body), err
}
