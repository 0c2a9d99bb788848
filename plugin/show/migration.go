package show

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/plugin/migrate"
)

// MigrationPlan writes what a migration will do, and what it cannot.
func MigrationPlan(out io.Writer, p *migrate.Plan) {
	c := p.Definitions.Counts
	fmt.Fprintf(out, "From %s to %s:\n", Text(p.From), Text(p.To))
	fmt.Fprintf(out, "  virtual hosts %d, users %d, permissions %d, policies %d, exchanges %d, queues %d, bindings %d\n",
		c.VHosts, c.Users, c.Permissions+c.TopicPermissions, c.Policies, c.Exchanges, c.Queues, c.Bindings)
	fmt.Fprintf(out, "  %s, which will leave the source\n", Count(p.Messages(), "message"))
	notes(out, "Replaced in Warren:", p.Definitions.Replaced)
	notes(out, "Not carried over:", p.Definitions.Omitted)
}

func notes(out io.Writer, title string, notes []definitions.Omission) {
	if len(notes) > 0 {
		fmt.Fprintln(out, title)
	}
	for _, note := range notes {
		fmt.Fprintln(out, " ", Text(note.String()))
	}
}

// MigrationProgress writes a line that is redrawn on a terminal, and each trouble as it appears.
type MigrationProgress struct {
	Out      io.Writer
	Terminal bool

	last  migrate.Progress
	began bool
}

// Update writes what has changed.
func (m *MigrationProgress) Update(p migrate.Progress) {
	const most = 10
	start, end := "", "\n"
	if m.Terminal {
		start, end = "\r\x1b[K", ""
	}
	for _, trouble := range p.Troubles[:min(len(p.Troubles), most)] {
		if !slices.Contains(m.last.Troubles, trouble) {
			fmt.Fprintf(m.Out, "%sWaiting: %s\n", start, Text(trouble))
		}
	}
	if m.Terminal || !m.began || p.Moved != m.last.Moved || p.Left != m.last.Left {
		fmt.Fprintf(m.Out, "%sMoved %d, %d left, %.0f a second", start, p.Moved, p.Left, p.Rate)
		if len(p.Troubles) > 0 {
			fmt.Fprintf(m.Out, "; %s waiting", Count(len(p.Troubles), "queue"))
		}
		fmt.Fprint(m.Out, end)
	}
	m.last, m.began = p, true
}

// End finishes the line.
func (m *MigrationProgress) End() {
	if m.Terminal && m.began {
		fmt.Fprintln(m.Out)
	}
}

// MigrationResult writes the counts of the queues that had or have messages, and the verdict.
func MigrationResult(out io.Writer, r *migrate.Result) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "VHOST\tQUEUE\tAT START\tMOVED\tLEFT\tIN WARREN\tNOTE")
	var moved, left int64
	for _, q := range r.Queues {
		moved, left = moved+q.Moved, left+q.AtSource()
		if q.AtStart+q.Moved+q.AtSource()+q.After > 0 || q.New {
			fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%d\t%d\t%s\n", Text(q.VHost), Text(q.Name), q.AtStart, q.Moved, q.AtSource(), q.After, migrationNote(q))
		}
	}
	_ = table.Flush() // The caller's writer remembers a failure.
	if r.Complete {
		fmt.Fprintf(out, "Moved %s, and none is left.\n", Count(moved, "message"))
	} else {
		fmt.Fprintf(out, "Moved %s, and the source still has %d. Run this again, or with --follow.\n", Count(moved, "message"), left)
	}
}

func migrationNote(q *migrate.Queue) string {
	switch missing := q.Before + q.Moved - q.After; {
	case q.New:
		return "declared since the migration began"
	case q.Unacknowledged > 0:
		return fmt.Sprintf("%d with consumers of the source", q.Unacknowledged)
	case q.HeldBack > 0:
		return fmt.Sprintf("%d wait at the source for a retry or a dead-letter target", q.HeldBack)
	case missing > 0:
		return fmt.Sprintf("%d consumed or expired in Warren, or recognised as repeats", missing)
	case missing < 0:
		return fmt.Sprintf("%d published in Warren", -missing)
	case q.Before > 0:
		return fmt.Sprintf("%d were there before", q.Before)
	default:
		return ""
	}
}
