package show

import (
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/warren-mq/warren/broker/control"
)

// Groups writes a summary of a queue's message groups, then the deepest and the stuck ones.
func Groups(out io.Writer, groups control.Groups) {
	if groups.GroupBy == "" {
		fmt.Fprintln(out, "The queue has no groups. Set groupBy on its Queue or on a Policy.")
		return
	}
	t := table{tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)}
	t.row("Grouped by:", groups.GroupBy)
	t.row("Groups:", fmt.Sprintf("%d, of which %d held and %d stuck", groups.Groups, groups.Held, groups.StuckGroups))
	if groups.Ungrouped > 0 {
		t.row("With no key:", Count(groups.Ungrouped, "message"))
	}
	if groups.Unsorted > 0 {
		t.row("Not sorted yet:", Count(groups.Unsorted, "message"))
	}
	if groups.Paused {
		t.row("Paused:", "until the keys of earlier deliveries and retries are known")
	}
	t.groups("DEEPEST", groups.Deepest)
	t.groups("STUCK", groups.Stuck)
	t.Flush()
}

func (t table) groups(which string, groups []control.MessageGroup) {
	if len(groups) > 0 {
		t.heading("MESSAGES", "FIRST IS", "ATTEMPTS", "HELD FOR", which)
	}
	for _, g := range groups {
		heldFor := "-"
		if g.State != "ready" || g.HeldMilliseconds > 0 {
			heldFor = (time.Duration(g.HeldMilliseconds) * time.Millisecond).Round(time.Second).String()
		}
		t.row(g.Messages, g.State, g.Attempts, heldFor, g.Key)
	}
}
