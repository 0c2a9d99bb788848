// Package report turns saved results into tables and a chart.
package report

import (
	"fmt"
	"math"
	"strconv"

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

// ratio is how many times better Warren did than RabbitMQ.
func (l line) ratio() (float64, bool) {
	warren, _ := l.median(target.Warren)
	rabbit, _ := l.median(target.RabbitMQ)
	if warren.Value <= 0 || rabbit.Value <= 0 || l.Unit == rows.Percent {
		return 0, false
	}
	if l.Unit.MoreIsBetter() {
		return warren.Value / rabbit.Value, true
	}
	return rabbit.Value / warren.Value, true
}

// goal states the goal, and says so if it was missed.
func (l line) goal() string {
	warren, measured := l.median(target.Warren)
	ratio, compared := l.ratio()
	var goal string
	var missed bool
	switch {
	case l.Limit > 0 && l.Unit.MoreIsBetter():
		goal, missed = "≥ "+number(l.Limit)+string(l.Unit), measured && warren.Value < l.Limit
	case l.Limit > 0:
		goal, missed = "≤ "+number(l.Limit)+string(l.Unit), measured && warren.Value > l.Limit
	case compared && l.Ratio > 0:
		goal, missed = number(l.Ratio)+"×", ratio < l.Ratio
	}
	if missed {
		return goal + " **missed**"
	}
	return goal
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
