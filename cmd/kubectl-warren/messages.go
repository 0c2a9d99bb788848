package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/control/client"
	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/plugin/messages"
	"github.com/warren-mq/warren/plugin/remote"
	"github.com/warren-mq/warren/plugin/show"
)

func addHeaders(cmd *cobra.Command) *[]string {
	return cmd.Flags().StringArrayP("header", "H", nil, "a header, as NAME=TEXT or NAME:=JSON; may be repeated")
}

func publishCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{
		Use: "publish EXCHANGE KEY [BODY]", Short: "Publish a message, and wait until it is stored",
		Long: "Publish a message, and wait until it is stored. With no BODY it is read from standard input.",
		Example: `  kubectl warren publish orders order.created '{"id": 7}' --content-type application/json
  kubectl warren publish "" invoices < invoice.pdf    # straight to the queue invoices`,
		Args: cobra.RangeArgs(2, 3), ValidArgsFunction: completeFirst(t.exchanges),
	}
	format, headers, flags := addFormat(cmd, "text"), addHeaders(cmd), cmd.Flags()
	var properties control.Properties
	flags.StringVar(&properties.ContentType, "content-type", "", "the content type")
	flags.StringVar(&properties.MessageID, "message-id", "", "the message id")
	flags.StringVar(&properties.CorrelationID, "correlation-id", "", "the correlation id")
	flags.StringVar(&properties.ReplyTo, "reply-to", "", "the queue for replies")
	flags.StringVar(&properties.Expiration, "expiration", "", "the time to live, in `milliseconds`")
	flags.Uint8Var(&properties.Priority, "priority", 0, "the priority")
	transient := flags.Bool("transient", false, "do not mark the message persistent")
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		if properties.Headers, err = messages.Headers(*headers); err != nil {
			return err
		}
		if !*transient {
			properties.DeliveryMode = wire.Persistent
		}
		source := cmd.InOrStdin()
		if len(args) == 3 {
			source = strings.NewReader(args[2])
		} else if isTerminal(source) {
			fmt.Fprintln(cmd.ErrOrStderr(), "Type the body, and end it with Ctrl-D.")
		}
		body, err := messages.ReadBody(source)
		if err != nil {
			return err
		}
		return t.with(cmd, func(session *remote.Session) error {
			published, err := client.Do(cmd.Context(), session.Client, control.Publish, control.Publication{
				VHost: t.oneVHost(), Exchange: control.ExchangeName(args[0]), RoutingKey: args[1], Properties: properties, Body: body,
			})
			if err != nil {
				return err
			}
			return noIf(!published.Routed, format.print(cmd, published, func(out io.Writer) { show.Published(out, published) }))
		})
	}
	return cmd
}

func queueCommand(t *target, use, short string) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(1), ValidArgsFunction: completeFirst(t.queues)}
}

const placeHelp = "an offset, first, last, next, an age such as 2h, or an RFC 3339 time"

func peekCommand(t *target) *cobra.Command {
	cmd := queueCommand(t, "peek QUEUE", "Look at ready messages without consuming or reordering them")
	format := addFormat(cmd, "text")
	var request control.PeekRequest
	cmd.Flags().IntVar(&request.Count, "count", 10, "how many to show")
	cmd.Flags().BoolVar(&request.Waiting, "waiting", false, "show the dead letters that cannot leave the queue, and not its ready messages")
	cmd.Flags().StringVar((*string)(&request.From), "from", "", "the `place` to begin at in a stream: "+placeHelp)
	cmd.Flags().IntVar(&request.Offset, "offset", 0, "how many to skip")
	cmd.Flags().IntVar(&request.MaxBodyBytes, "max-bytes", 1024, "where to cut each body; 0, the default for JSON, is nowhere")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if format.chosen == "json" && !cmd.Flags().Changed("max-bytes") {
			request.MaxBodyBytes = 0
		}
		return t.with(cmd, func(session *remote.Session) error {
			request.VHost, request.Queue = t.oneVHost(), args[0]
			peeked, err := messages.Peek(cmd.Context(), session.Client, request)
			if err != nil {
				return err
			}
			return format.print(cmd, peeked, func(out io.Writer) { show.Messages(out, peeked, request) })
		})
	}
	return cmd
}

func purgeCommand(t *target) *cobra.Command {
	cmd := queueCommand(t, "purge QUEUE", "Delete a queue's ready and delayed messages")
	format := addFormat(cmd, "text")
	sure := cmd.Flags().BoolP("yes", "y", false, "do not ask first")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return t.with(cmd, func(session *remote.Session) error {
			if !*sure {
				depth, err := messages.Depth(cmd.Context(), session.Client, t.oneVHost(), args[0])
				if err != nil {
					return err
				}
				if err := confirm(cmd, fmt.Sprintf("Delete %s from queue %q on %s?", show.Count(depth.Ready+depth.Delayed, "message"), args[0], session.Name), "deleted"); err != nil {
					return err
				}
			}
			purged, err := client.Do(cmd.Context(), session.Client, control.Purge, control.PurgeRequest{VHost: t.oneVHost(), Queue: args[0]})
			if err != nil {
				return err
			}
			return format.print(cmd, purged, func(out io.Writer) { fmt.Fprintf(out, "Deleted %s.\n", show.Count(purged.Purged, "message")) })
		})
	}
	return cmd
}

func confirm(cmd *cobra.Command, question, undone string) error {
	fmt.Fprint(cmd.ErrOrStderr(), question, " [y/N] ")
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // The end of input is a no.
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-cmd.Context().Done():
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Nothing was %s. --yes skips the question.\n", undone)
	return errNo
}

func moveCommand(t *target) *cobra.Command {
	cmd := queueCommand(t, "move QUEUE", "Move dead letters back to where they died, or any messages to another queue")
	cmd.Long = cmd.Short + ".\n\nEach message moves atomically, so an interruption loses and repeats none. It stops when the other queue is full."
	format := addFormat(cmd, "text")
	var request control.MoveRequest
	cmd.Flags().StringVar(&request.To, "to", "", "the `queue` to move them to (default: the one that each last died in)")
	cmd.Flags().Int64Var(&request.Count, "count", 0, "the most to move (default: all that are ready now)")
	cmd.Flags().BoolVar(&request.Waiting, "waiting", false, "move the dead letters that cannot leave the queue, and not its ready messages; needs --to")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("to", complete(t.queues)))
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if cmd.Flags().Changed("count") && request.Count < 1 {
			return errors.New("--count must be at least 1")
		}
		if request.Waiting && request.To == "" {
			return errors.New("--waiting needs --to, since these dead letters have not left the queue that they died in")
		}
		return t.with(cmd, func(session *remote.Session) error {
			request.VHost, request.Queue = t.oneVHost(), args[0]
			progress := show.Progress{Out: cmd.ErrOrStderr(), Terminal: isTerminal(cmd.ErrOrStderr())}
			moved, err := messages.Move(cmd.Context(), session.Client, request, progress.Update)
			progress.End()
			if errors.Is(err, control.ErrOutcomeUnknown) {
				return fmt.Errorf("after moving at least %s, each of which is in one queue or the other: %w", show.Count(moved.Moved, "message"), err)
			}
			if refusal, refused := errors.AsType[*control.Error](err); refused && refusal.Code == int(wire.NotFound) && request.To == "" && moved.Remaining > 0 {
				err = fmt.Errorf("%w; if the next message died there, declare that queue again, or take its dead letters out with `find --died-in`", err)
			}
			if err != nil {
				return fmt.Errorf("after moving %s: %w", show.Count(moved.Moved, "message"), err)
			}
			return format.print(cmd, moved, func(out io.Writer) {
				fmt.Fprintf(out, "Moved %s; %d left.\n", show.Count(moved.Moved, "message"), moved.Remaining)
			})
		})
	}
	return cmd
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
