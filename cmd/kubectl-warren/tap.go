package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/control/client"
	"github.com/warren-mq/warren/plugin/messages"
	"github.com/warren-mq/warren/plugin/remote"
	"github.com/warren-mq/warren/plugin/show"
)

func tapCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{
		Use: "tap EXCHANGE [KEY]", Short: "Watch messages pass an exchange, and take none",
		Long: `Watch messages pass an exchange, and take none. KEY is a pattern with * and #, on any type of exchange.

The tap changes no route. When it cannot keep up it drops its own copies, and says how many.
With -o json it writes one message on each line.`,
		Example: `  kubectl warren tap orders 'order.*.failed'
  kubectl warren tap "" invoices --count 1    # what is sent straight to the queue invoices`,
		Args: cobra.RangeArgs(1, 2), ValidArgsFunction: completeFirst(t.exchanges),
	}
	printer := &tapPrinter{cmd: cmd, format: addFormat(cmd, "text")}
	var request control.TapRequest
	cmd.Flags().Int64Var(&printer.limit, "count", 0, "stop after so many messages (default: at Ctrl-C)")
	lasts := cmd.Flags().Duration("for", 0, "stop after this `time`")
	cmd.Flags().IntVar(&request.MaxBodyBytes, "max-bytes", 1024, "where to cut each body; 0, the default for JSON, is at 64 KiB")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if printer.limit < 0 || *lasts < 0 || request.MaxBodyBytes < 0 {
			return errors.New("--count, --for and --max-bytes cannot be negative")
		}
		if printer.format.chosen == "json" && !cmd.Flags().Changed("max-bytes") {
			request.MaxBodyBytes = 0
		}
		request.Exchange, printer.exchange = args[0], control.ExchangeName(args[0])
		if len(args) == 2 {
			request.RoutingKey = args[1]
		}
		return t.with(cmd, func(session *remote.Session) error {
			ctx := cmd.Context()
			if *lasts > 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, *lasts)
				defer cancel()
			}
			request.VHost = t.oneVHost()
			err := session.Keep(ctx, reportLoss(cmd), func(session *remote.Session) error {
				return messages.Tap(ctx, session.Client, request, messages.Watcher{Opened: printer.opened, Seen: printer.seen})
			})
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "Showed %s, and dropped the copies of %d.\n", show.Count(printer.shown, "message"), printer.dropped)
			return nil
		})
	}
	return cmd
}

// tapPrinter writes messages to standard output, and all else to standard error.
type tapPrinter struct {
	cmd                   *cobra.Command
	format                *format
	exchange              string
	limit, shown, dropped int64
	started               bool
}

func (p *tapPrinter) opened() {
	if p.started {
		fmt.Fprintln(p.cmd.ErrOrStderr(), "The tap was interrupted, and is open again. Messages may have passed unseen.")
	} else {
		fmt.Fprintf(p.cmd.ErrOrStderr(), "Watching %s. Ctrl-C ends it.\n", show.Exchange(p.exchange))
	}
	p.started = true
}

func (p *tapPrinter) seen(tapped control.Tapped) (more bool, err error) {
	out := bufio.NewWriter(p.cmd.OutOrStdout())
	for _, m := range tapped.Messages {
		if p.format.chosen == "json" {
			err = errors.Join(err, show.JSONLine(out, m))
		} else {
			show.Tapped(out, m)
		}
		p.shown++
		if p.shown == p.limit {
			return false, errors.Join(err, out.Flush())
		}
	}
	err = errors.Join(err, out.Flush())
	if tapped.Dropped > 0 {
		p.dropped += tapped.Dropped
		fmt.Fprintf(p.cmd.ErrOrStderr(), "… %s passed too fast to be shown.\n", show.Count(tapped.Dropped, "message"))
	}
	return true, err
}

func unroutableCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{
		Use: "unroutable EXCHANGE", Short: "List the last messages that reached no queue from an exchange",
		Args: cobra.ExactArgs(1), ValidArgsFunction: completeFirst(t.exchanges),
	}
	format := addFormat(cmd, "text")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return t.with(cmd, func(session *remote.Session) error {
			missed, err := client.Do(cmd.Context(), session.Client, control.GetUnroutable, control.ExchangeRequest{VHost: t.oneVHost(), Exchange: args[0]})
			if err != nil {
				return err
			}
			return format.print(cmd, missed, func(out io.Writer) { show.Unroutable(out, control.ExchangeName(args[0]), missed) })
		})
	}
	return cmd
}
