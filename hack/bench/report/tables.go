package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warren-mq/warren/hack/bench/results"
	"github.com/warren-mq/warren/hack/bench/rows"
	"github.com/warren-mq/warren/hack/bench/target"
)

var titles = map[string]string{
	target.Warren: "Warren", target.First: "first release", target.RabbitMQ: "RabbitMQ",
	target.NATS: "NATS", target.NATSUnsynced: "NATS, with no sync", target.Machine: "measured",
}

// Tables is a Markdown table for each group that has results, and the runs that they came from.
func Tables(file *results.File) string {
	var out strings.Builder
	for _, group := range rows.Groups() {
		if lines := linesOf(group, file); len(lines) > 0 {
			fmt.Fprintf(&out, "### %s\n\n%s\n", group.Title, table(lines, brokersOf(file)))
		}
	}
	out.WriteString("### Runs\n\n")
	for _, run := range file.Runs {
		fmt.Fprintf(&out, "- %s UTC, commit %s, on %s: `%s`\n", run.Started.UTC().Format(time.DateTime), run.Commit, run.Machine, run.Command)
	}
	return out.String()
}

func linesOf(group rows.Group, file *results.File) []line {
	var lines []line
	for _, row := range group.Rows {
		for _, figure := range row.Figures {
			if slices.ContainsFunc(file.Entries, func(e results.Entry) bool { return e.Figure == figure.Name }) {
				lines = append(lines, line{figure, file})
			}
		}
	}
	return lines
}

func brokersOf(file *results.File) []string {
	brokers := []string{target.Warren, target.First, target.RabbitMQ}
	for _, entry := range file.Entries {
		if !slices.Contains(brokers, entry.Broker) {
			brokers = append(brokers, entry.Broker)
		}
	}
	return brokers
}

type column struct {
	title string
	cell  func(line) string
}

// table leaves out the columns that would be empty.
func table(lines []line, brokers []string) string {
	columns := []column{{"", func(l line) string { return l.Title }}}
	for _, broker := range brokers {
		columns = append(columns, column{cmp.Or(titles[broker], broker), func(l line) string {
			entry, _ := l.file.Find(l.Name, broker)
			return Value(entry, l.Unit)
		}})
	}
	columns = append(columns,
		column{"× first", ratioCell(target.First)},
		column{"× RabbitMQ", ratioCell(target.RabbitMQ)},
		column{"goal", line.goal},
		column{"CPU µs each", sideBySide(func(r results.Reading) float64 { return r.CPU })},
		column{"client's µs", sideBySide(func(r results.Reading) float64 { return r.ClientCPU })},
		column{"MiB", sideBySide(func(r results.Reading) float64 { return r.Memory })},
	)
	text := make([]string, 2+len(lines))
	for index, column := range columns {
		if !slices.ContainsFunc(lines, func(l line) bool { return column.cell(l) != "" }) {
			continue
		}
		cells := []string{column.title, "--:"}
		if index == 0 {
			cells[1] = "---"
		}
		for _, line := range lines {
			cells = append(cells, column.cell(line))
		}
		for i, cell := range cells {
			text[i] += "| " + cell + " "
		}
	}
	return strings.Join(text, "|\n") + "|\n"
}

// ratioCell marks a ratio whose two sides were measured in different runs.
func ratioCell(broker string) func(line) string {
	return func(l line) string {
		ratio, ok := l.ratio(broker)
		if !ok {
			return ""
		}
		warren, _ := l.file.Find(l.Name, target.Warren)
		if other, _ := l.file.Find(l.Name, broker); !other.Run.Equal(warren.Run) {
			return number(ratio) + " †"
		}
		return number(ratio)
	}
}

func sideBySide(field func(results.Reading) float64) func(line) string {
	return func(l line) string {
		var values []string
		for _, broker := range []string{target.Warren, target.First, target.RabbitMQ} {
			if reading, _ := l.median(broker); field(reading) > 0 {
				values = append(values, number(field(reading)))
			}
		}
		return strings.Join(values, " / ")
	}
}

// The tables go between these lines of a page.
const (
	beginMarker = "<!-- results: written by `make bench-report` -->\n"
	endMarker   = "<!-- end of results -->\n"
)

// Splice replaces what stands between a page's markers.
func Splice(page, content string) (string, error) {
	before, rest, _ := strings.Cut(page, beginMarker)
	_, after, ok := strings.Cut(rest, endMarker)
	if !ok {
		return "", fmt.Errorf("the page needs the lines %q and %q", beginMarker, endMarker)
	}
	return before + beginMarker + "\n" + content + "\n" + endMarker + after, nil
}
