package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/control/client"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/plugin/desired"
	"github.com/warren-mq/warren/plugin/graph"
	"github.com/warren-mq/warren/plugin/lint"
	"github.com/warren-mq/warren/plugin/manifest"
	"github.com/warren-mq/warren/plugin/messages"
	"github.com/warren-mq/warren/plugin/remote"
	"github.com/warren-mq/warren/plugin/show"
)

func graphCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{Use: "graph", Short: "Draw the exchanges, the queues and the ways between them", Args: onlyFlags}
	format, files := addFormat(cmd, "tree", "mermaid"), addFiles(cmd, t)
	subjects := func() (subjects []graph.Subject, err error) {
		if !files.given() {
			err = t.with(cmd, func(session *remote.Session) error {
				topologies, err := session.Topologies(cmd.Context(), t.vhost)
				subjects = graph.Subjects(session.Name, topologies, true)
				return err
			})
			if err == nil && t.address() == "" {
				err = addShovels(cmd, t, subjects)
			}
			return subjects, err
		}
		state, _, err := files.readSound(cmd)
		if err != nil {
			return nil, err
		}
		brokers, err := state.Named(t.broker)
		for _, broker := range brokers {
			for _, subject := range graph.Subjects(broker.Ref.String(), broker.In(t.vhost), false) {
				subject.Shovels = broker.Ways(subject.VHost)
				subjects = append(subjects, subject)
			}
		}
		if err == nil && len(subjects) == 0 {
			err = fmt.Errorf("the manifests have nothing in virtual host %q", t.vhost)
		}
		return subjects, err
	}
	cmd.RunE = func(*cobra.Command, []string) error {
		subjects, err := subjects()
		if err != nil {
			return err
		}
		draw := graph.Trees
		if format.chosen == "mermaid" {
			draw = graph.Mermaid
		}
		return format.print(cmd, subjects, func(out io.Writer) { draw(out, subjects) })
	}
	return cmd
}

// addShovels asks Kubernetes, since to the broker a Shovel is only a client.
func addShovels(cmd *cobra.Command, t *target, subjects []graph.Subject) error {
	cluster, broker, err := t.resource(cmd)
	if err != nil {
		return err
	}
	shovels, err := cluster.Shovels(cmd.Context(), broker)
	for i := range subjects {
		subjects[i].Shovels = desired.LiveWays(shovels, subjects[i].VHost)
	}
	return err
}

func routeCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{
		Use: "route EXCHANGE [KEY]", Short: "Show which queues a message would reach, and why",
		Example: `  kubectl warren route orders order.eu.created
  kubectl warren route reports -H format=pdf -H year:=2027 -f manifests/`,
		Args: cobra.RangeArgs(1, 2), ValidArgsFunction: completeFirst(t.exchanges),
	}
	format, files, headers := addFormat(cmd, "text"), addFiles(cmd, t), addHeaders(cmd)
	follow := func(request control.RouteRequest) (route control.Trace, err error) {
		if !files.given() {
			err = t.with(cmd, func(session *remote.Session) error {
				request.VHost = t.oneVHost()
				route, err = client.Do(cmd.Context(), session.Client, control.TraceRoute, request)
				return err
			})
			return route, err
		}
		state, _, err := files.readSound(cmd)
		if err != nil {
			return route, err
		}
		broker, err := state.One(t.broker)
		if err != nil {
			return route, err
		}
		topology, err := broker.One(t.vhost)
		if err != nil {
			return route, err
		}
		request.VHost = topology.VHost
		return core.TraceOffline(topology, request)
	}
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		table, err := messages.Headers(*headers)
		if err != nil {
			return err
		}
		route, err := follow(control.RouteRequest{Exchange: control.ExchangeName(args[0]), RoutingKey: cmp.Or(args[1:]...), Headers: table})
		if err != nil {
			return err
		}
		return noIf(len(route.Queues) == 0, format.print(cmd, route, func(out io.Writer) { show.Route(out, route) }))
	}
	return cmd
}

func lintCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{
		Use: "lint", Short: "Find invalid resources, bindings to nothing, missing dead-letter targets, cycles and duplicates",
		Example: `  kubectl warren lint -f manifests/
  kustomize build overlays/prod | kubectl warren lint -f -`,
		Args: onlyFlags,
	}
	format, files := addFormat(cmd, "text"), addFiles(cmd, t)
	var options lint.Options
	cmd.Flags().StringArrayVar(&options.Assume, "assume", nil, "the `name` of a queue, exchange or virtual host that is declared elsewhere; may be repeated")
	cmd.Flags().StringSliceVar(&options.Ignore, "ignore", nil, "`rules` to turn off: "+strings.Join(lint.Ignorable, ", "))
	everywhere := cmd.Flags().BoolP("all-namespaces", "A", false, "read the cluster's resources in all namespaces")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("ignore", cobra.FixedCompletions(lint.Ignorable, cobra.ShellCompDirectiveNoFileComp)))
	check := func() (problems []manifest.Problem, err error) {
		options.VHost = t.vhost
		switch {
		case files.given():
			state, _, err := files.read(cmd)
			if err != nil {
				return nil, err
			}
			return lint.Manifests(state, t.broker, options)
		case t.address() != "" && !*everywhere:
			err = t.with(cmd, func(session *remote.Session) error {
				problems, err = lint.Session(cmd.Context(), session, options)
				return err
			})
			return problems, err
		}
		cluster, broker, err := t.resource(cmd)
		if err != nil {
			return nil, err
		}
		return lint.Cluster(cmd.Context(), cluster, broker, *everywhere, options)
	}
	cmd.RunE = func(*cobra.Command, []string) error {
		problems, err := check()
		if err != nil {
			return err
		}
		return noIf(len(problems) > 0, format.print(cmd, problems, func(out io.Writer) { show.Problems(out, problems) }))
	}
	return cmd
}
