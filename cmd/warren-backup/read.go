package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/warren-mq/warren/backup"
	"github.com/warren-mq/warren/backup/cloud"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/store"
)

func require(command *cobra.Command, flags ...string) {
	for _, flag := range flags {
		cobra.CheckErr(command.MarkFlagRequired(flag))
	}
}

// open is the last step before a command's work.
func (p *program) open(command *cobra.Command, address string) (backup.Location, error) {
	location, err := cloud.Open(command.Context(), address)
	p.working = err == nil
	return location, err
}

// reading makes a command that works on the location in --from.
func (p *program) reading(use, short string, run func(*cobra.Command, backup.Location) error) *cobra.Command {
	command := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs}
	from := command.Flags().String("from", "", "the `location` of the backups")
	require(command, "from")
	command.RunE = func(command *cobra.Command, _ []string) error {
		location, err := p.open(command, *from)
		if err != nil {
			return err
		}
		return run(command, location)
	}
	return command
}

func nameFlag(command *cobra.Command, name *string) {
	command.Flags().StringVar(name, "name", backup.Latest, "the backup's `name`, or a group for its latest")
}

func (p *program) restoreCommand() *cobra.Command {
	var name, dataDir string
	var ifEmpty bool
	command := p.reading("restore --from LOCATION --data-dir DIR", "Fill an empty data folder from a backup", func(command *cobra.Command, from backup.Location) error {
		m, err := backup.Restore(command.Context(), from, name, dataDir)
		if ifEmpty && errors.Is(err, store.ErrHoldsBroker) {
			return report(p, control.BackupResult{Skipped: true})
		} else if err != nil {
			return err
		}
		return report(p, m.Result())
	})
	nameFlag(command, &name)
	command.Flags().StringVar(&dataDir, "data-dir", "", "the `folder` to fill")
	command.Flags().BoolVar(&ifEmpty, "if-empty", false, "succeed, and do nothing, if the folder holds a broker's data")
	require(command, "data-dir")
	return command
}

func (p *program) listCommand() *cobra.Command {
	return p.reading("list --from LOCATION", "List the backups, the oldest first", func(command *cobra.Command, from backup.Location) error {
		results, err := backup.List(command.Context(), from)
		if err != nil {
			return err
		}
		return report(p, results)
	})
}

func (p *program) verifyCommand() *cobra.Command {
	var name string
	command := p.reading("verify --from LOCATION", "Read all of a backup, and check it", func(command *cobra.Command, from backup.Location) error {
		m, err := backup.Verify(command.Context(), from, name)
		if err != nil {
			return err
		}
		return report(p, m.Result())
	})
	nameFlag(command, &name)
	return command
}
