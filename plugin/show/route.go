package show

import (
	"fmt"
	"io"
	"strings"

	"github.com/warren-mq/warren/broker/control"
)

// Route says which queues a message reaches, and then why, an exchange at a time.
func Route(out io.Writer, trace control.Trace) {
	if len(trace.Queues) == 0 {
		fmt.Fprintln(out, "The message reaches no queue.")
	} else {
		fmt.Fprintf(out, "The message reaches %s: %s\n", Count(len(trace.Queues), "queue"), Text(strings.Join(trace.Queues, ", ")))
	}
	if len(trace.Steps) == 0 {
		fmt.Fprintln(out, "The exchange has no bindings.")
	}
	for index, step := range trace.Steps {
		if index == 0 || step.Source != trace.Steps[index-1].Source {
			fmt.Fprintf(out, "\n%s\n", Exchange(step.Source))
		}
		mark, kind := "✗", "queue"
		if step.Matched {
			mark = "✓"
		}
		if step.ToExchange {
			kind = "exchange"
		}
		fmt.Fprintf(out, "  %s %s %s: %s\n", mark, kind, Text(step.Destination), Text(step.Reason))
	}
}
