package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/control/client"
	"github.com/warren-mq/warren/plugin/messages"
	"github.com/warren-mq/warren/plugin/remote"
	"github.com/warren-mq/warren/plugin/show"
)

// finder is the command find, with its flags.
type finder struct {
	cmd     *cobra.Command
	format  *format
	request control.FindRequest
	headers []string
	// These say what to do with the messages that are found.
	moveTo             string
	back, delete, sure bool
}

func findCommand(t *target) *cobra.Command {
	cmd := queueCommand(t, "find QUEUE [TEXT]", "Search a queue's ready messages, and move or delete only those found")
	cmd.Args = cobra.RangeArgs(1, 2)
	cmd.Long = cmd.Short + `.

A message must meet all that is given. The search consumes nothing, and holds up no client.
The exit status is 1 if nothing is found.`
	cmd.Example = `  kubectl warren find orders --id 4711
  kubectl warren find orders "Ada Lovelace" -H tenant=acme --move-to parked
  kubectl warren find failed --count 0    # count its dead letters by origin and reason
  kubectl warren find failed --died-in orders --reason expired --count 500 --move-back`
	f, flags := &finder{cmd: cmd, format: addFormat(cmd, "text")}, cmd.Flags()
	flags.StringVar(&f.request.ID, "id", "", "a message id or a correlation id")
	flags.StringArrayVarP(&f.headers, "header", "H", nil, "a header, as NAME=TEXT; may be repeated")
	flags.StringVar(&f.request.Text, "text", "", "text in the body, which can be given as TEXT too")
	flags.StringVar(&f.request.RoutingKey, "key", "", "the routing key")
	flags.StringVar(&f.request.DiedIn, "died-in", "", "the `queue` that a dead letter last died in")
	flags.StringVar(&f.request.Reason, "reason", "", "why it last died: rejected, expired, maxlen or delivery_limit")
	flags.IntVar(&f.request.Count, "count", 10, "stop after finding so many; 0 searches the whole queue, and only counts")
	flags.IntVar(&f.request.MaxBodyBytes, "max-bytes", 1024, "where to cut each body; 0, the default for JSON, is nowhere")
	flags.StringVar(&f.moveTo, "move-to", "", "move what is found to this `queue`")
	flags.BoolVar(&f.back, "move-back", false, "move what is found back to the queue that each last died in")
	flags.BoolVar(&f.delete, "delete", false, "delete what is found")
	flags.BoolVarP(&f.sure, "yes", "y", false, "move or delete without asking first")
	cmd.MarkFlagsMutuallyExclusive("move-to", "move-back", "delete")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("move-to", complete(t.queues)))
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if err := f.prepare(args); err != nil {
			return err
		}
		return t.with(cmd, func(session *remote.Session) error {
			f.request.VHost = t.oneVHost()
			return f.run(session)
		})
	}
	return cmd
}

func (f *finder) acts() bool { return f.moveTo != "" || f.back || f.delete }

func (f *finder) prepare(args []string) error {
	f.request.Queue = args[0]
	switch {
	case f.request.Count < 0 || f.request.Count == 0 && f.acts():
		return errors.New("--count must be at least 1, or 0 to only count")
	case len(args) == 1:
	case args[1] == "" || f.request.Text != "":
		return errors.New("give the text once, and not empty")
	default:
		f.request.Text = args[1]
	}
	if f.format.chosen == "json" && !f.cmd.Flags().Changed("max-bytes") {
		f.request.MaxBodyBytes = 0
	}
	f.request.Headers = map[string]string{}
	for _, header := range f.headers {
		name, text, ok := strings.Cut(header, "=")
		if !ok || name == "" {
			return fmt.Errorf("header %q: write NAME=TEXT", header)
		}
		f.request.Headers[strings.TrimSuffix(name, ":")] = text // NAME:=7 is how publish takes a number.
	}
	return nil
}

func (f *finder) run(session *remote.Session) error {
	progress := show.Progress{Out: f.cmd.ErrOrStderr(), Terminal: isTerminal(f.cmd.ErrOrStderr())}
	search, err := messages.Find(f.cmd.Context(), session.Client, f.request, progress.Update)
	progress.End()
	if err != nil {
		return fmt.Errorf("after searching %s: %w", show.Count(search.Scanned, "message"), err)
	}
	err = f.format.print(f.cmd, search, func(out io.Writer) { show.Found(out, search.Found) })
	if err != nil || search.Matched == 0 || !f.acts() {
		return noIf(search.Matched == 0, err)
	}
	return f.act(session, search.Messages)
}

// act moves or deletes the messages that were shown, and no others.
func (f *finder) act(session *remote.Session, chosen []control.Message) error {
	ctx, vhost, queue := f.cmd.Context(), f.request.VHost, f.request.Queue
	verb, past, where := "Move", "moved", " back to where they died"
	step := func(refs []string) error {
		_, err := client.Do(ctx, session.Client, control.Move, control.MoveRequest{VHost: vhost, Queue: queue, To: f.moveTo, Refs: refs})
		return err
	}
	if f.moveTo != "" {
		where = fmt.Sprintf(" to queue %q", f.moveTo)
	}
	if f.delete {
		verb, past, where = "Delete", "deleted", ""
		step = func(refs []string) error {
			_, err := client.Do(ctx, session.Client, control.Remove, control.RemoveRequest{VHost: vhost, Queue: queue, Refs: refs})
			return err
		}
	}
	if !f.sure {
		if err := confirm(f.cmd, fmt.Sprintf("%s %s of queue %q on %s%s?", verb, show.Count(len(chosen), "message"), queue, session.Name, where), past); err != nil {
			return err
		}
	}
	done, err := messages.InSteps(chosen, step)
	if err != nil {
		return fmt.Errorf("after %d of %s had been %s: %w", done, show.Count(len(chosen), "message"), past, err)
	}
	out := f.cmd.OutOrStdout()
	if f.format.chosen == "json" {
		out = f.cmd.ErrOrStderr()
	}
	_, err = fmt.Fprintf(out, "%sd %s%s.\n", verb, show.Count(done, "message"), where)
	return err
}
