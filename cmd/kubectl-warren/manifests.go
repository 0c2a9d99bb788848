package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/warren-mq/warren/plugin/apply"
	"github.com/warren-mq/warren/plugin/convert"
	"github.com/warren-mq/warren/plugin/manifest"
	"github.com/warren-mq/warren/plugin/remote"
	"github.com/warren-mq/warren/plugin/show"
)

func importCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{
		Use: "import [FILE]...", Short: "Convert a RabbitMQ definitions file, or its topology operator's manifests, to Warren's",
		Long: `Convert a RabbitMQ definitions file, or its topology operator's manifests, to Warren's.

The manifests go to standard output, and all that they do not carry over to standard error.
--broker sets their brokerRef, and --vhost places the export of a single virtual host.`,
		Example: `  rabbitmqctl export_definitions - | kubectl warren import -f - > topology.yaml
  kubectl get rabbitmq -o yaml | kubectl warren import -f - --broker main`,
	}
	format, files := addFormat(cmd, "yaml"), addFiles(cmd, t)
	strict := cmd.Flags().Bool("strict", false, "exit with 1 if anything is not carried over")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if !files.given() && len(args) == 0 {
			return errors.New("name a file or a folder, or - for standard input")
		}
		read, err := manifest.ReadFiles(append(files.paths, args...), cmd.InOrStdin())
		if err != nil {
			return err
		}
		result, err := convert.Files(read, convert.Options{Broker: t.broker, Namespace: *t.kube.Namespace, VHost: t.vhost})
		if err != nil {
			return err
		}
		text, err := result.YAML()
		if err != nil {
			return err
		}
		for _, note := range result.Notes {
			fmt.Fprintln(cmd.ErrOrStderr(), "note:", show.Text(note.String()))
		}
		return noIf(*strict && len(result.Notes) > 0, format.print(cmd, result.List(), func(out io.Writer) { fmt.Fprint(out, text) }))
	}
	return cmd
}

func applyCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{
		Use: "apply -f FILE --uri URI", Short: "Put manifests on a broker that runs with no Kubernetes",
		Example: "  kubectl warren apply -f manifests/ --uri amqp://guest:guest@localhost", Args: onlyFlags,
	}
	format, files := addFormat(cmd, "text"), addFiles(cmd, t)
	discard := cmd.Flags().Bool("discard", false, "let a new length limit or TTL discard messages that wait now")
	cobra.CheckErr(cmd.MarkFlagRequired("filename"))
	cmd.RunE = func(*cobra.Command, []string) error {
		if t.anyAddress() == "" {
			return errors.New("--uri is required; in Kubernetes, use kubectl apply")
		}
		state, documents, err := files.readSound(cmd)
		if err != nil {
			return err
		}
		broker, err := state.One(t.broker)
		if err != nil {
			return err
		}
		session, err := remote.Dial(t.anyAddress())
		if err != nil {
			return err
		}
		defer session.Close()
		outcomes, err := apply.Apply(cmd.Context(), session, broker, apply.Options{Secrets: documents, Discard: *discard})
		if len(outcomes) == 0 && err != nil {
			return err
		}
		printErr := format.print(cmd, outcomes, func(out io.Writer) { show.Applied(out, outcomes) })
		return noIf(slices.ContainsFunc(outcomes, func(o apply.Outcome) bool { return o.Problem != nil }), cmp.Or(err, printErr))
	}
	return cmd
}
