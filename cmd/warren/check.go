package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store"
	"github.com/warren-mq/warren/broker/store/disk"
)

func newCheckCommand() *cobra.Command {
	var dataDir, salvageTo string
	command := &cobra.Command{
		Use:   "check --data-dir DIR [--salvage-to NEW-DIR]",
		Short: "Verify a data folder, and salvage it if asked",
		Long: "Check reads the whole data folder of a broker that is not running, and changes nothing in it.\n" +
			"It lists any damage and what that has cost, and then exits with status 1.\n" +
			"With --salvage-to it also writes all that is sound to a new folder, which starts as a broker of its own.",
		Args: noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			return check(command.OutOrStdout(), dataDir, salvageTo)
		},
	}
	command.Flags().StringVar(&dataDir, "data-dir", "", "the folder to verify")
	command.Flags().StringVar(&salvageTo, "salvage-to", "", "a new or empty folder for all that is sound")
	cobra.CheckErr(command.MarkFlagRequired("data-dir"))
	return command
}

func check(out io.Writer, dataDir, salvageTo string) error {
	from := disk.ReadOnly{OS: disk.OS(dataDir)}
	if err := store.Expect(from); err != nil {
		return err
	}
	if salvageTo == "" {
		report, err := store.Check(from)
		if err != nil {
			return err
		}
		if _, err := io.WriteString(out, describeReport(report)); err != nil || len(report.Damage) == 0 {
			return err
		}
		return errors.New("the folder is damaged. In a cluster, erase it and the node will rejoin; " +
			"otherwise restore a backup, or add --salvage-to NEW-DIR to keep what is sound")
	}
	to, err := disk.Make(salvageTo)
	if err != nil {
		return err
	}
	report, err := store.Salvage(from, to)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "%sSalvaged to %s, which will start as a new group of one.\n", describeReport(report), salvageTo)
	return err
}

func describeReport(report *store.Report) string {
	var text strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }
	for _, damage := range report.Damage {
		line("Damage: %v", damage)
	}
	for _, lost := range report.LostMessages {
		if lost.First == lost.Last {
			line("Lost: message %d of %s", lost.First, describeLane(report, lost.Lane))
		} else {
			line("Lost: %d messages, from %d to %d, of %s", lost.Count, lost.First, lost.Last, describeLane(report, lost.Lane))
		}
	}
	const unknown = "What was published, acknowledged or declared there is not known."
	for _, lost := range report.LostEntries {
		if lost.Last == 0 {
			line("Lost: any log entries from %d on. %s", lost.First, unknown)
		} else {
			line("Lost: log entries %d to %d. %s", lost.First, lost.Last, unknown)
		}
	}
	if report.Rebuilt {
		line("Lost: the checkpoint. Messages were found again in the segments; acknowledged ones may be among them, and delays may be forgotten.")
	}
	if report.MetadataInDoubt {
		line("Lost: perhaps some queues, exchanges, bindings or users. Compare them with your manifests.")
	}
	var messages int64
	for _, lane := range report.Lanes {
		messages += lane.Count
	}
	line("Sound: %d messages and %d definitions, in %d segments.", messages, len(report.Metadata), report.Segments)
	if len(report.Damage) == 0 {
		line("No damage.")
	} else if len(report.LostMessages)+len(report.LostEntries) == 0 && !report.Rebuilt {
		line("The damage cost nothing that was still needed.")
	}
	return text.String()
}

func describeLane(report *store.Report, lane journal.LaneID) string {
	if vhost, name, ok := core.StoredQueueName(report.Metadata, lane); ok {
		return fmt.Sprintf("queue %q in virtual host %q", name, vhost)
	}
	return fmt.Sprintf("lane %d", lane)
}
