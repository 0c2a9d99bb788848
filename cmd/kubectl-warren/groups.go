package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/control/client"
	"github.com/warren-mq/warren/plugin/remote"
	"github.com/warren-mq/warren/plugin/show"
)

func groupsCommand(t *target) *cobra.Command {
	cmd := queueCommand(t, "groups QUEUE", "List a queue's deepest message groups, and the stuck ones")
	format := addFormat(cmd, "text")
	count := cmd.Flags().Int("count", control.DefaultGroupsLimit, "how many of each to show")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return t.with(cmd, func(session *remote.Session) error {
			groups, err := client.Do(cmd.Context(), session.Client, control.GetGroups, control.GroupsRequest{VHost: t.oneVHost(), Queue: args[0], Limit: *count})
			if err != nil {
				return err
			}
			return format.print(cmd, groups, func(out io.Writer) { show.Groups(out, groups) })
		})
	}
	return cmd
}
