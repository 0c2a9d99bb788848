package show

import (
	"fmt"
	"io"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/plugin/apply"
	"github.com/warren-mq/warren/plugin/manifest"
	"github.com/warren-mq/warren/plugin/remote"
)

// Problems writes a line for each, in the form that editors and CI systems link to its place.
func Problems(out io.Writer, problems []manifest.Problem) {
	for _, problem := range problems {
		fmt.Fprintf(out, "%s [%s]\n", Text(problem.Error()), problem.Rule)
	}
	if len(problems) == 0 {
		fmt.Fprintln(out, "No problems found.")
	} else {
		fmt.Fprintln(out, Count(len(problems), "problem"), "found.")
	}
}

// Applied writes a line for each resource.
func Applied(out io.Writer, outcomes []apply.Outcome) {
	for _, outcome := range outcomes {
		line := outcome.Resource + " applied"
		switch {
		case outcome.Problem != nil:
			line = outcome.Problem.Error()
		case outcome.Unknown:
			line = outcome.Resource + " may or may not have been applied"
		case outcome.NotTried:
			line = outcome.Resource + " was not tried"
		}
		if outcome.Password != "" {
			line += ", with the new password " + outcome.Password
		}
		if outcome.Note != "" {
			line += "; " + outcome.Note
		}
		fmt.Fprintln(out, Text(line))
	}
}

// Published says whether the message went anywhere.
func Published(out io.Writer, published control.Published) {
	if published.Routed {
		fmt.Fprintln(out, "Published.")
	} else {
		fmt.Fprintln(out, "The message reached no queue and was dropped. `kubectl warren route` says why.")
	}
}

// Console says where the console is and how to log in.
func Console(out io.Writer, console remote.Console) {
	fmt.Fprintln(out, "Console: ", console.URL)
	if console.Username != "" {
		fmt.Fprintln(out, "User:    ", Text(console.Username))
		fmt.Fprintln(out, "Password:", Text(console.Password+console.PasswordCommand))
	}
	fmt.Fprintln(out, "Ctrl-C closes it.")
}
