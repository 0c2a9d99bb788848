package main

import (
	"fmt"
	"io"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"github.com/warren-mq/warren/plugin/remote"
	"github.com/warren-mq/warren/plugin/show"
)

// takeBroker lets a command name its Broker as an argument.
func (t *target) takeBroker(cmd *cobra.Command) {
	cmd.Args, cmd.ValidArgsFunction = cobra.MaximumNArgs(1), completeFirst(t.inCluster((*remote.Cluster).Brokers))
	cmd.PreRun = func(_ *cobra.Command, args []string) {
		if len(args) > 0 {
			t.broker = args[0]
		}
	}
}

func statusCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{Use: "status [BROKER]", Short: "Show how a broker is, and what is backing up"}
	t.takeBroker(cmd)
	format := addFormat(cmd, "text")
	deepest := cmd.Flags().Int("queues", 10, "how many of the deepest queues to list")
	find := func() (status *remote.Status, err error) {
		if t.address() != "" {
			err = t.with(cmd, func(session *remote.Session) error {
				status, err = session.Status(cmd.Context(), t.vhost, *deepest)
				return err
			})
			return status, err
		}
		cluster, broker, err := t.resource(cmd)
		if err != nil {
			return nil, err
		}
		return cluster.Status(cmd.Context(), broker, t.vhost, *deepest)
	}
	cmd.RunE = func(*cobra.Command, []string) error {
		status, err := find()
		if err != nil {
			return err
		}
		return noIf(!status.Healthy(), format.print(cmd, status, func(out io.Writer) { show.Status(out, status) }))
	}
	return cmd
}

func consoleCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{Use: "console [BROKER]", Short: "Open the web console through a port-forward"}
	t.takeBroker(cmd)
	format := addFormat(cmd, "text")
	port := cmd.Flags().Uint16("port", 0, "the local port (default: a free one)")
	open := cmd.Flags().Bool("browser", true, "open a browser")
	reveal := cmd.Flags().Bool("show-password", false, "print the password, and not the command that reads it")
	cmd.RunE = func(*cobra.Command, []string) error {
		cluster, broker, err := t.resource(cmd)
		if err != nil {
			return err
		}
		cluster.LocalPort = int(*port)
		ready := func(console remote.Console) error {
			if *open {
				browser.Stdout, browser.Stderr = io.Discard, io.Discard
				go func() {
					if err := browser.OpenURL(console.URL); err != nil {
						fmt.Fprintln(cmd.ErrOrStderr(), "No browser could be opened:", err)
					}
				}()
			}
			return format.print(cmd, console, func(out io.Writer) { show.Console(out, console) })
		}
		return cluster.ServeConsole(cmd.Context(), broker, *reveal, remote.ConsoleWatcher{
			Ready: ready, Lost: reportLoss(cmd), Restored: func() { fmt.Fprintln(cmd.ErrOrStderr(), "The console is open again.") },
		})
	}
	return cmd
}

// reportLoss tells of a break in a command that goes on after it.
func reportLoss(cmd *cobra.Command) func(error) {
	return func(err error) {
		fmt.Fprintf(cmd.ErrOrStderr(), "The connection was lost (%s). Trying again.\n", show.Lines(err.Error()))
	}
}
