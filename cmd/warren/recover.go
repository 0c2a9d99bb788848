package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/warren-mq/warren/broker/replica"
	"github.com/warren-mq/warren/broker/store/disk"
)

func newRecoverCommand() *cobra.Command {
	var dataDir string
	var confirmed bool
	command := &cobra.Command{
		Use:   "recover --data-dir DIR --others-are-lost",
		Short: "Make one surviving member's data a new group of one",
		Long: `Make one surviving member's data a new group of one, when a majority is lost for good.

The node may be stopped, or running without a majority. Whatever it had not received
is lost, and the old group's other members are refused until their data is erased.`,
		Args: noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			if !confirmed {
				return errors.New("this cuts the member off from its group for good; add --others-are-lost if that is what you want")
			}
			if err := replica.Recover(disk.OS(dataDir)); err != nil {
				return err
			}
			_, err := fmt.Fprintf(command.OutOrStdout(), "%s is now a group of one. Set its roster, and start the other nodes with empty folders.\n", dataDir)
			return err
		},
	}
	command.Flags().StringVar(&dataDir, "data-dir", "", "the surviving member's data `folder`")
	command.Flags().BoolVar(&confirmed, "others-are-lost", false, "confirm that the other members will not come back")
	cobra.CheckErr(command.MarkFlagRequired("data-dir"))
	return command
}
