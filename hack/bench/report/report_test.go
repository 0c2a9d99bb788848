package report

import (
	"encoding/xml"
	"strings"
	"testing"
	"time"

	"github.com/warren-mq/warren/hack/bench/results"
)

func run(second int64, entries ...results.Entry) *results.File {
	started := time.Unix(second, 0)
	for i := range entries {
		entries[i].Run = started
	}
	return &results.File{Runs: []results.Run{{Started: started}}, Entries: entries}
}

func entry(figure, broker string, values ...float64) results.Entry {
	e := results.Entry{Figure: figure, Broker: broker}
	for _, value := range values {
		e.Readings = append(e.Readings, results.Reading{Value: value})
	}
	return e
}

func TestTablesStateRatiosMissesAndFailures(t *testing.T) {
	failed := entry("safe", "warren", 9e9)
	failed.Error = "lost a message"
	file := run(2,
		entry("transient", "warren", 900_000, 1_100_000, 1_000_000), entry("transient", "rabbitmq", 100_000),
		entry("synced", "warren", 200_000),
		entry("latency", "warren", 20), entry("latency", "rabbitmq", 80),
		entry("stock", "warren", 90), entry("stock", "first", 100), entry("stock-cpu", "warren", 2), entry("stock-cpu", "first", 5),
		entry("idle-memory", "warren", 20.5), failed, entry("safe", "rabbitmq", 1))
	// An earlier run fills a gap, and its better figure replaces nothing.
	file.Merge(run(1, entry("synced", "rabbitmq", 40_000), entry("synced", "warren", 800_000)))

	tables := Tables(file)
	for _, want := range []string{
		"| transient, auto-ack | 1,000,000/s ±10% | 100,000/s | 10 | 8× |",
		"| synced | 200,000/s | 40,000/s | 5 † | 7× **missed** |",
		"| safe, classic queue | **failed** | 1/s |  |  |",
		"transient | 20 µs | 80 µs | 4 | 2× |",
		"varied keys | 90/s | 100/s | 0.9 | 0.95× first **missed** |",
		"for each | 2 µs | 5 µs | 2.5 | 2× first |",
		"| idle memory | 20.5 MiB | ≤ 20 MiB **missed** |",
	} {
		if !strings.Contains(tables, want) {
			t.Errorf("no %q in\n%s", want, tables)
		}
	}
	chart := Chart(file)
	if err := xml.Unmarshal([]byte(chart), new(struct{})); err != nil || !strings.Contains(chart, "10× · 1,000,000/s") || strings.Contains(chart, "classic") {
		t.Errorf("chart (%v):\n%s", err, chart)
	}
}

func TestSpliceKeepsTheRestOfThePage(t *testing.T) {
	page, err := Splice("above\n"+beginMarker+"old\n"+endMarker+"below\n", "new\n")
	if want := "above\n" + beginMarker + "\nnew\n\n" + endMarker + "below\n"; err != nil || page != want {
		t.Errorf("got %q, %v", page, err)
	}
	if _, err := Splice("above\n"+beginMarker, "new"); err == nil {
		t.Error("a page with no end marker was accepted")
	}
}
