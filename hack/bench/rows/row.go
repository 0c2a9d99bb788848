// Package rows defines what the benchmark measures, and the goal for each figure.
package rows

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/warren-mq/warren/hack/bench/results"
	"github.com/warren-mq/warren/hack/bench/target"
)

// Group is rows that are reported in one table.
type Group struct {
	Name, Title string
	Rows        []Row
}

// Row is one experiment. Neighbours with the same Setup share a broker.
type Row struct {
	Name    string
	Setup   target.Setup
	Figures []Figure
	Run     func(context.Context, *Trial) error

	// RunOnNATS is nil for most rows, which need AMQP.
	RunOnNATS func(context.Context, *Trial) error

	// Only is target.Warren for a row that no other product can run, or target.Machine.
	Only string
	// New rows need a feature that the first release lacks.
	New bool
	// Local rows restart or inspect the broker, so it cannot be one given by its address.
	Local bool
	// Fresh rows need a broker that has done nothing yet.
	Fresh bool
	// Spoils says that the row leaves too much behind for the next to use its broker.
	Spoils bool
	// Long rows are repeated by Options.LongRepeats, from the start of the broker.
	Long bool
	// Optional rows run only when they are named.
	Optional bool
}

// Figure is one line of a table.
type Figure struct {
	Name, Title string
	Unit        Unit
	// Ratio is the goal: so many times better than RabbitMQ.
	Ratio float64
	// Gain is the goal as a multiple of the first release. Zero stands for LeastGain.
	Gain float64
	// Limit is a goal of its own: no worse than this, in Unit.
	Limit float64
	// of takes the figure from each reading of the row's first one. It is nil for a figure with readings of its own.
	of func(results.Reading) float64
}

// LeastGain is what every figure must keep of the first release's.
const LeastGain = 0.95

// Unit is what a figure is measured in.
type Unit string

// The units.
const (
	PerSecond    Unit = "/s"
	MBPerSecond  Unit = " MB/s"
	Microseconds Unit = " µs"
	Milliseconds Unit = " ms"
	Seconds      Unit = " s"
	Bytes        Unit = " B"
	KiB          Unit = " KiB"
	MiB          Unit = " MiB"
	// Percent compares a rate with another of the same broker.
	Percent Unit = "%"
)

// MoreIsBetter tells rates from costs.
func (u Unit) MoreIsBetter() bool { return u == PerSecond || u == MBPerSecond || u == Percent }

// Groups is everything, in the order in which it runs.
func Groups() []Group {
	return []Group{machine(), realConditions(), rates(), latency(), tenants(), wide(), cores(), watched(), start(), backlog(), streams(), messageGroups(), scale(), cluster()}
}

// Select returns the rows whose name or group matches one of the patterns, in which * is a
// wildcard. No patterns mean every row.
func Select(patterns, except []string) ([]Row, error) {
	matched := map[string]bool{}
	matches := func(patterns []string, names ...string) (found bool) {
		for _, pattern := range patterns {
			for _, name := range names {
				if ok, _ := path.Match(pattern, name); ok {
					matched[pattern], found = true, true
				}
			}
		}
		return found
	}
	var selected []Row
	for _, group := range Groups() {
		for _, row := range group.Rows {
			wanted := matches(patterns, group.Name, row.Name) || len(patterns) == 0
			if !matches(except, group.Name, row.Name) && wanted && (!row.Optional || slices.Contains(patterns, row.Name)) {
				selected = append(selected, row)
			}
		}
	}
	for _, pattern := range slices.Concat(patterns, except) {
		if !matched[pattern] {
			return nil, fmt.Errorf("no row or group is called %q: `list` names them", pattern)
		}
	}
	return selected, nil
}

// single makes a row with one figure, of the same name.
func single(figure Figure, run func(context.Context, *Trial) error) Row {
	return Row{Name: figure.Name, Figures: []Figure{figure}, Run: run}
}

func (r Row) on(setup target.Setup) Row {
	r.Setup = setup
	return r
}

func (r Row) onlyWarren() Row {
	r.Only, r.RunOnNATS = target.Warren, nil
	return r
}

func (r Row) gaining(gain float64) Row {
	r.Figures[0].Gain = gain
	return r
}

// also adds a figure that is taken from the same readings.
func (r Row) also(figure Figure, of func(results.Reading) float64) Row {
	figure.of = of
	r.Figures = append(r.Figures, figure)
	return r
}

func cpuOf(r results.Reading) float64 { return r.CPU }

func memoryOf(r results.Reading) float64 { return r.Memory }
