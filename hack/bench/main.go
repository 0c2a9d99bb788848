// Command bench measures Warren beside other brokers. docs/performance.md describes the method.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/warren-mq/warren/hack/bench/report"
	"github.com/warren-mq/warren/hack/bench/results"
	"github.com/warren-mq/warren/hack/bench/rows"
	"github.com/warren-mq/warren/hack/toolbox"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	command := runCommand()
	command.AddCommand(listCommand(), reportCommand())
	err := command.ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}

func listCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the groups and rows", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			out := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(out, "GROUP\tROW\tMEASURES")
			for _, group := range rows.Groups() {
				for _, row := range group.Rows {
					fmt.Fprintf(out, "%s\t%s\t%s\n", group.Name, row.Name, row.Figures[0].Title)
				}
			}
			return out.Flush()
		},
	}
}

func reportCommand() *cobra.Command {
	var docs string
	command := &cobra.Command{
		Use:   "report [RESULTS...]",
		Short: "Merge results into docs/performance.json, and rewrite the tables and the chart from it",
		RunE:  func(_ *cobra.Command, paths []string) error { return writeReport(docs, paths) },
	}
	command.Flags().StringVar(&docs, "docs", toolbox.Root("docs"), "the `folder` that holds performance.md")
	return command
}

func writeReport(docs string, paths []string) error {
	base := filepath.Join(docs, "performance")
	all, err := results.Load(base + ".json")
	if err != nil {
		return err
	}
	for _, path := range paths {
		file, err := results.Load(path)
		if err != nil {
			return err
		}
		if len(file.Entries) == 0 {
			return fmt.Errorf("there are no results in %s", path)
		}
		all.Merge(file)
	}
	page, err := os.ReadFile(base + ".md")
	if err != nil {
		return err
	}
	spliced, err := report.Splice(string(page), "![Warren's rates as multiples of RabbitMQ's](performance.svg)\n\n"+report.Tables(all))
	if err != nil {
		return err
	}
	if err := os.WriteFile(base+".svg", []byte(report.Chart(all)), 0o644); err != nil {
		return err
	}
	if err := os.WriteFile(base+".md", []byte(spliced), 0o644); err != nil {
		return err
	}
	return all.Save(base + ".json")
}
