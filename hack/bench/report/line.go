// Package report turns saved results into tables and a chart.
package report

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/warren-mq/warren/hack/bench/results"
	"github.com/warren-mq/warren/hack/bench/rows"
	"github.com/warren-mq/warren/hack/bench/target"
)

// line is a figure with what was measured of it.
type line struct {
	rows.Figure
	file *results.File
}

// median is a broker's reading, if it has one that can be trusted.
func (l line) median(broker string) (results.Reading, bool) {
	entry, _ := l.file.Find(l.Name, broker)
	if entry.Error != "" || len(entry.Readings) == 0 {
		return results.Reading{}, false
	}
	return entry.Median(), true
}

// ratio is how many times better Warren did than another broker.
func (l line) ratio(broker string) (float64, bool) {
	warren, _ := l.median(target.Warren)
	other, _ := l.median(broker)
	if warren.Value <= 0 || other.Value <= 0 || l.Unit == rows.Percent {
		return 0, false
	}
	if l.Unit.MoreIsBetter() {
		return warren.Value / other.Value, true
	}
	return other.Value / warren.Value, true
}

// goal states the goals, and marks those that were missed. The least gain over the first release goes without saying.
func (l line) goal() string {
	var goals []string
	add := func(goal string, missed bool) {
		if missed {
			goal += " **missed**"
		}
		goals = append(goals, goal)
	}
	warren, measured := l.median(target.Warren)
	if l.Limit > 0 && l.Unit.MoreIsBetter() {
		add("≥ "+number(l.Limit)+string(l.Unit), measured && warren.Value < l.Limit)
	} else if l.Limit > 0 {
		add("≤ "+number(l.Limit)+string(l.Unit), measured && warren.Value > l.Limit)
	}
	if ratio, compared := l.ratio(target.RabbitMQ); compared && l.Ratio > 0 {
		add(number(l.Ratio)+"×", ratio < l.Ratio)
	}
	least := cmp.Or(l.Gain, rows.LeastGain)
	if gain, compared := l.ratio(target.First); compared && (l.Gain > 0 || gain < least) {
		add(number(least)+"× first", gain < least)
	}
	return strings.Join(goals, "; ")
}

// Value is an entry's median and its spread: half of the range, as a share of the median.
func Value(entry results.Entry, unit rows.Unit) string {
	if entry.Error != "" {
		return "**failed**"
	}
	if len(entry.Readings) == 0 {
		return ""
	}
	median := entry.Median()
	text := number(median.Value) + string(unit)
	if low, high := entry.Range(); len(entry.Readings) > 1 && median.Value > 0 {
		text += fmt.Sprintf(" ±%.0f%%", 50*(high-low)/median.Value)
	}
	if median.Note != "" {
		text += " (" + median.Note + ")"
	}
	return text
}

// Summary is an entry on one line, for showing progress.
func Summary(entry results.Entry, unit rows.Unit) string {
	text := Value(entry, unit)
	if entry.Error != "" || len(entry.Readings) == 0 {
		return text
	}
	median := entry.Median()
	if median.CPU > 0 {
		text += fmt.Sprintf("  broker %s µs each, %s MiB", number(median.CPU), number(median.Memory))
	}
	if median.ClientCPU > 0 {
		text += fmt.Sprintf("  client %s µs each", number(median.ClientCPU))
	}
	return text
}

var english = message.NewPrinter(language.English)

// number rounds to three significant digits.
func number(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64)
	if math.Abs(rounded) >= 1000 {
		return english.Sprintf("%d", int64(rounded))
	}
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}
