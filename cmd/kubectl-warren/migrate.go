package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/warren-mq/warren/plugin/migrate"
	"github.com/warren-mq/warren/plugin/show"
)

// fromVariable keeps the source's password off the command line.
const fromVariable = "WARREN_FROM_URI"

type migrateFlags struct {
	from, fromAPI, toAPI string
	follow, sure, dryRun bool
	format               *format
}

func migrateCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{
		Use: "migrate --from URI", Short: "Take over a running RabbitMQ's definitions, and then its messages", Args: cobra.NoArgs,
		Example: `  kubectl warren migrate --from amqp://admin:secret@rabbit.example.com
  kubectl warren migrate --from amqps://admin:secret@rabbit.example.com --vhost shop --follow`,
	}
	cmd.Long = cmd.Short + `.

It shows its plan and asks first. A message leaves RabbitMQ only once Warren has it, so the
command can be interrupted and run again. The exit status is 1 if the source still has messages.`
	f := migrateFlags{format: addFormat(cmd, "text")}
	cmd.Flags().StringVar(&f.from, "from", "", "the source's amqp:// or amqps:// `address`, as an administrator (default: $"+fromVariable+")")
	cmd.Flags().StringVar(&f.fromAPI, "from-api", "", "the `URL` of its management API (default: the same host, at port 15672, or HTTPS at 15671 for amqps)")
	cmd.Flags().StringVar(&f.toAPI, "to-api", "", "with --uri, the `URL` of Warren's HTTP API (default: likewise)")
	cmd.Flags().BoolVar(&f.follow, "follow", false, "go on forwarding until interrupted")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "only show the plan")
	cmd.Flags().BoolVarP(&f.sure, "yes", "y", false, "do not ask first")
	cmd.RunE = func(*cobra.Command, []string) error {
		// After an interrupt, the tunnels still carry the last messages and the comparison.
		lasting, closeTunnels := context.WithCancel(context.WithoutCancel(cmd.Context()))
		defer closeTunnels()
		migration, err := f.migration(lasting, cmd, t)
		if err != nil {
			return err
		}
		return f.run(lasting, cmd, migration)
	}
	return cmd
}

func (f *migrateFlags) migration(lasting context.Context, cmd *cobra.Command, t *target) (m *migrate.Migration, err error) {
	from := cmp.Or(f.from, os.Getenv(fromVariable))
	if from == "" {
		return nil, errors.New("name the source with --from or $" + fromVariable)
	}
	m = &migrate.Migration{VHost: t.vhost}
	if m.From, err = migrate.BrokerAt(from, f.fromAPI); err != nil {
		return nil, fmt.Errorf("the source: %w", err)
	}
	if t.address() != "" {
		if m.To, err = migrate.BrokerAt(t.address(), f.toAPI); err != nil {
			return nil, fmt.Errorf("the destination: %w", err)
		}
		return m, nil
	}
	cluster, broker, err := t.resource(cmd)
	if err != nil {
		return nil, err
	}
	login, err := cluster.Login(cmd.Context(), broker)
	m.To = migrate.Broker{
		Name: broker.Namespace + "/" + broker.Name,
		AMQP: cluster.Endpoint(lasting, broker, login, "amqp"), API: cluster.Endpoint(lasting, broker, login, "http"),
	}
	return m, err
}

func (f *migrateFlags) run(lasting context.Context, cmd *cobra.Command, m *migrate.Migration) error {
	ctx, errOut := cmd.Context(), cmd.ErrOrStderr()
	plan, err := m.Plan(ctx)
	switch {
	case err != nil:
		return err
	case f.dryRun:
		return f.format.print(cmd, plan, func(out io.Writer) { show.MigrationPlan(out, plan) })
	}
	show.MigrationPlan(errOut, plan)
	if !f.sure {
		if err := confirm(cmd, "Go ahead?", "changed"); err != nil {
			return err
		}
	}
	if err := m.Import(ctx, plan); err != nil {
		return err
	}
	mover := m.NewMover(plan)
	if f.follow {
		fmt.Fprintln(errOut, "The definitions are in place. Forwarding until interrupted: move the consumers, and then the publishers.")
		showProgress(errOut, mover, func() { mover.Follow(ctx) })
	} else {
		fmt.Fprintln(errOut, "The definitions are in place.")
		showProgress(errOut, mover, func() { mover.Drain(ctx) })
	}
	result, err := m.Compare(lasting, plan)
	if err != nil {
		return fmt.Errorf("comparing, after moving %s: %w", show.Count(mover.Progress().Moved, "message"), err)
	}
	return noIf(!result.Complete, f.format.print(cmd, result, func(out io.Writer) { show.MigrationResult(out, result) }))
}

// showProgress reports on the mover for as long as move runs.
func showProgress(out io.Writer, mover *migrate.Mover, move func()) {
	progress := show.MigrationProgress{Out: out, Terminal: isTerminal(out)}
	defer progress.End()
	done := make(chan struct{})
	go func() {
		defer close(done)
		move()
	}()
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ticks:
			progress.Update(mover.Progress())
		case <-done:
			progress.Update(mover.Progress())
			return
		}
	}
}
