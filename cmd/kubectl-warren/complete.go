package main

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/plugin/remote"
	"github.com/warren-mq/warren/plugin/show"
)

// lister finds the candidates for an argument.
type lister func(*cobra.Command) ([]string, error)

func complete(list lister) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), 5*time.Second)
		defer cancel()
		cmd.SetContext(ctx)
		names, err := list(cmd)
		if err != nil {
			cobra.CompDebugln(err.Error(), false)
		}
		return slices.DeleteFunc(names, func(name string) bool {
			return name == "" || !strings.HasPrefix(name, prefix) || show.Text(name) != name
		}), cobra.ShellCompDirectiveNoFileComp
	}
}

// completeFirst completes the first argument, and offers nothing for the others.
func completeFirst(list lister) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(list)(cmd, args, prefix)
	}
}

func (t *target) completeFlags(root *cobra.Command) {
	for flag, list := range map[string]lister{
		"context":   t.contexts,
		"namespace": t.inCluster((*remote.Cluster).Namespaces),
		"broker":    t.inCluster((*remote.Cluster).Brokers),
		"vhost":     t.vhosts,
	} {
		cobra.CheckErr(root.RegisterFlagCompletionFunc(flag, complete(list)))
	}
}

func (t *target) contexts(*cobra.Command) ([]string, error) {
	config, err := t.kube.ToRawKubeConfigLoader().RawConfig()
	return slices.Sorted(maps.Keys(config.Contexts)), err
}

func (t *target) inCluster(list func(*remote.Cluster, context.Context) ([]string, error)) lister {
	return func(cmd *cobra.Command) ([]string, error) {
		cluster, err := t.cluster()
		if err != nil {
			return nil, err
		}
		return list(cluster, cmd.Context())
	}
}

func (t *target) vhosts(cmd *cobra.Command) (names []string, err error) {
	err = t.with(cmd, func(session *remote.Session) error {
		names, err = session.VHosts(cmd.Context())
		return err
	})
	return names, err
}

func (t *target) queues(cmd *cobra.Command) (names []string, err error) {
	topology, err := t.topology(cmd)
	for _, queue := range topology.Queues {
		names = append(names, queue.Name)
	}
	return names, err
}

func (t *target) exchanges(cmd *cobra.Command) (names []string, err error) {
	topology, err := t.topology(cmd)
	for _, exchange := range topology.Exchanges {
		names = append(names, exchange.Name)
	}
	return names, err
}

func (t *target) topology(cmd *cobra.Command) (topology control.Topology, err error) {
	err = t.with(cmd, func(session *remote.Session) error {
		topologies, err := session.Topologies(cmd.Context(), t.oneVHost())
		if err == nil {
			topology = topologies[0]
		}
		return err
	})
	if !errors.Is(err, remote.ErrNeedsPod) {
		return topology, err
	}
	cluster, broker, err := t.resource(cmd)
	if err != nil {
		return topology, err
	}
	return cluster.DeclaredNames(cmd.Context(), broker)
}
