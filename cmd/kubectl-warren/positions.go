package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/control/client"
	"github.com/warren-mq/warren/plugin/remote"
	"github.com/warren-mq/warren/plugin/show"
)

func positionCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{
		Use: "position STREAM [CONSUMER]", Short: "Show how far a stream's named consumers have read, or set where one goes on",
		Long: "Show how far a stream's named consumers have read, or set where one goes on.\n\nA position changes only while no consumer of that name is running.",
		Example: `  kubectl warren position events
  kubectl warren position events billing --to 2h    # read the last two hours again
  kubectl warren position events retired --forget`,
		Args: cobra.RangeArgs(1, 2), ValidArgsFunction: completeFirst(t.queues),
	}
	format := addFormat(cmd, "text")
	to := cmd.Flags().String("to", "", "the `place` to go on from: "+placeHelp)
	forget := cmd.Flags().Bool("forget", false, "remove the consumer's position")
	cmd.MarkFlagsMutuallyExclusive("to", "forget")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if changes := *to != "" || *forget; changes != (len(args) == 2) {
			return errors.New("name a consumer together with --to or --forget, or only the stream to see its positions")
		}
		return t.with(cmd, func(session *remote.Session) error {
			ctx, vhost := cmd.Context(), t.oneVHost()
			if len(args) == 1 {
				stream, err := client.Do(ctx, session.Client, control.GetStream, control.StreamRequest{VHost: vhost, Queue: args[0]})
				if err != nil {
					return err
				}
				return format.print(cmd, stream, func(out io.Writer) { show.Stream(out, stream) })
			}
			request := control.PositionRequest{VHost: vhost, Queue: args[0], Name: args[1], To: control.Start(*to)}
			if *forget {
				done, err := client.Do(ctx, session.Client, control.ForgetPosition, request)
				if err != nil {
					return err
				}
				return format.print(cmd, done, func(out io.Writer) { fmt.Fprintf(out, "Forgot the position of %q.\n", request.Name) })
			}
			position, err := client.Do(ctx, session.Client, control.SetPosition, request)
			if err != nil {
				return err
			}
			return format.print(cmd, position, func(out io.Writer) {
				fmt.Fprintf(out, "%q goes on from offset %d, with %s to read.\n", position.Name, position.Offset, show.Count(position.Lag, "message"))
			})
		})
	}
	return cmd
}
