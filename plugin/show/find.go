package show

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/warren-mq/warren/broker/control"
)

// Found writes the messages of a search, the dead letters among its matches, and how far it went.
func Found(out io.Writer, found control.Found) {
	for index, message := range found.Messages {
		writeMessage(out, fmt.Sprintf("#%d", index+1), message, "has waited "+age(message.Arrived))
	}
	if len(found.Deaths) > 0 {
		t := table{tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)}
		t.row("DEAD LETTERS", "REASON", "DIED IN")
		for _, deaths := range found.Deaths {
			t.row(deaths.Count, deaths.Reason, deaths.Queue)
		}
		t.row()
		t.Flush()
	}
	fmt.Fprintf(out, "Found %d among %s; none was consumed.\n", found.Matched, Count(found.Scanned, "ready message"))
	if found.Cursor != "" && found.Scanned < found.Ready {
		fmt.Fprintf(out, "The search stopped there, in a queue of %d. A higher --count goes on, and --count 0 counts all the matches.\n", found.Ready)
	}
	if delayed := found.Delayed - found.Waiting; found.Unacked+delayed > 0 {
		fmt.Fprintf(out, "Not searched: %d that consumers hold, and %d delayed.\n", found.Unacked, delayed)
	}
	if found.Waiting > 0 {
		fmt.Fprintf(out, "Not searched: %s that cannot leave. `peek --waiting` shows those.\n", Count(found.Waiting, "dead letter"))
	}
}

// Tapped writes a message that passed an exchange.
func Tapped(out io.Writer, m control.TappedMessage) {
	to := "no queue"
	if m.Routed > 0 {
		to = Text(strings.Join(m.Queues, ", "))
	}
	if more := m.Routed - len(m.Queues); more > 0 {
		to += fmt.Sprintf(" and %d more", more)
	}
	title := time.UnixMilli(m.Arrived).Format("15:04:05.000")
	writeMessage(out, title, m.Message, "from "+sender(m.Sender)+", to "+to)
}

func sender(s control.Sender) string {
	switch {
	case s.FromQueue != "":
		return "queue " + Text(s.FromQueue)
	case s.Connection != "":
		return Text(s.User + " at " + s.Connection)
	default:
		return cmp.Or(Text(s.User), "the broker")
	}
}

// Unroutable writes what an exchange could not route.
func Unroutable(out io.Writer, exchange string, missed control.Unroutables) {
	if len(missed.Recent) > 0 {
		t := table{tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)}
		t.row("LAST SEEN", "FROM", "KEY")
		for _, miss := range missed.Recent {
			t.row(age(miss.Time)+" ago", sender(miss.Sender), fmt.Sprintf("%q", miss.RoutingKey))
		}
		t.row()
		t.Flush()
	}
	fmt.Fprintf(out, "%s reached no queue from %s.\n", Count(missed.Count, "message"), Exchange(exchange))
	if len(missed.Recent) > 0 {
		fmt.Fprintln(out, "`kubectl warren route EXCHANGE KEY` says why a key matches no binding.")
	}
}

// age is the time since a moment in Unix milliseconds, or "-" for 0.
func age(since int64) string {
	if since == 0 {
		return "-"
	}
	return duration.HumanDuration(max(time.Since(time.UnixMilli(since)), 0))
}

// diagnoses says why queues are not draining. The sentences are long, so they stand outside the tables.
func diagnoses(out io.Writer, all control.Diagnoses) {
	if len(all.Queues) > 0 {
		fmt.Fprintln(out, "\nQUEUES THAT NEED A LOOK")
	}
	for _, q := range all.Queues {
		Diagnosis(out, q)
	}
	if all.Omitted > 0 {
		fmt.Fprintf(out, "… and %d more\n", all.Omitted)
	}
}

// Diagnosis writes the broker's judgement of a queue.
func Diagnosis(out io.Writer, q control.DiagnosedQueue) {
	fmt.Fprintf(out, "%s in %s: %s", Text(q.Name), Text(q.VHost), Text(strings.ReplaceAll(string(q.Diagnosis.State), "_", " ")))
	if q.OldestAt != 0 {
		fmt.Fprintf(out, "; its oldest ready message has waited %s", age(q.OldestAt))
	}
	fmt.Fprintf(out, "\n  %s\n", Text(q.Diagnosis.Summary))
	for _, c := range q.Diagnosis.Stuck {
		fmt.Fprintf(out, "  Consumer %q has held %s for %v", c.Tag, Count(c.Unacked, "message"), time.Duration(c.Seconds)*time.Second)
		if c.Connection != "" {
			fmt.Fprintf(out, ": user %s, connection %s", Text(c.User), Text(c.Connection))
		}
		if c.ConnectionName != "" {
			fmt.Fprintf(out, " (%s)", Text(c.ConnectionName))
		}
		fmt.Fprintln(out)
	}
}
