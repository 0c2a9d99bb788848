package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/warren-mq/warren/backup"
)

func newRestoreCommand() *cobra.Command {
	var from, name, dataDir string
	command := &cobra.Command{
		Use:   "restore --from PATH --data-dir DIR",
		Short: "Fill an empty data folder from a backup",
		Long: `Fill an empty data folder from a backup in a folder. For one in an object store, use warren-backup restore.

A broker starts on the result as a new group of one.`,
		Args: noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			folder, isFolder, err := backup.ParseFolder(from)
			if !isFolder {
				err = errors.New("this program reads only folders; use warren-backup restore for an object store")
			}
			if err != nil {
				return fmt.Errorf("--from: %w", err)
			}
			m, err := backup.Restore(command.Context(), folder, name, dataDir)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(command.OutOrStdout(), "Restored backup %s to %s: %d messages, as of %s. It will start as a new group of one.\n",
				m.Name, dataDir, m.Messages, m.Time.Format(time.RFC3339))
			return err
		},
	}
	command.Flags().StringVar(&from, "from", "", "the `folder` that backups were stored in")
	command.Flags().StringVar(&name, "name", backup.Latest, "the backup's `name`, or a group for its latest")
	command.Flags().StringVar(&dataDir, "data-dir", "", "the empty `folder` to fill")
	cobra.CheckErr(command.MarkFlagRequired("from"))
	cobra.CheckErr(command.MarkFlagRequired("data-dir"))
	return command
}
