package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/warren-mq/warren/plugin/desired"
	"github.com/warren-mq/warren/plugin/manifest"
	"github.com/warren-mq/warren/plugin/show"
)

// format is the flag -o.
type format struct {
	chosen  string
	choices []string
}

// addFormat offers json, and the given formats of which the first is the default.
func addFormat(cmd *cobra.Command, choices ...string) *format {
	f := &format{choices[0], append(choices, "json")}
	cmd.Flags().VarP(f, "output", "o", "one of "+strings.Join(f.choices, ", "))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(f.choices, cobra.ShellCompDirectiveNoFileComp)))
	return f
}

func (f *format) String() string { return f.chosen }
func (f *format) Type() string   { return "format" }

func (f *format) Set(value string) error {
	if !slices.Contains(f.choices, value) {
		return errors.New("must be one of " + strings.Join(f.choices, ", "))
	}
	f.chosen = value
	return nil
}

// print writes value as JSON if that was asked for, and otherwise calls text.
func (f *format) print(cmd *cobra.Command, value any, text func(out io.Writer)) error {
	if f.chosen == "json" {
		return show.JSON(cmd.OutOrStdout(), value)
	}
	// The buffer also remembers a failed write, so that a part of the output cannot pass for the whole.
	out := bufio.NewWriter(cmd.OutOrStdout())
	text(out)
	return out.Flush()
}

// files is the flag -f.
type files struct {
	*target
	paths []string
}

func addFiles(cmd *cobra.Command, t *target) *files {
	f := &files{target: t}
	cmd.Flags().StringArrayVarP(&f.paths, "filename", "f", nil, "a file, a folder with all below it, or - for standard input; may be repeated")
	cmd.Flags().BoolP("recursive", "R", true, "")
	cobra.CheckErr(cmd.Flags().MarkHidden("recursive")) // It is taken for the sake of habit.
	return f
}

// choosingFlags say which broker, queue, backup or messages a command acts on.
var choosingFlags = []string{
	"uri", "broker", "login-secret", "vhost", "from", "to", "queue", "rename", "name", "id", "text", "key", "died-in", "reason", "move-to",
}

// refuseEmptyFlags keeps an unset shell variable from turning a command on another broker, or on all messages in place of one.
func refuseEmptyFlags(cmd *cobra.Command, _ []string) error {
	for _, name := range choosingFlags {
		if flag := cmd.Flags().Lookup(name); flag != nil && flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty: give it a value, or leave it out", name)
		}
	}
	return nil
}

// onlyFlags refuses a file that is named without -f.
func onlyFlags(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%q is not a flag: name a file or a folder with -f", args[0])
	}
	return nil
}

func (f *files) given() bool { return len(f.paths) > 0 }

// read needs no kubeconfig, so that a check gives the same answer everywhere.
func (f *files) read(cmd *cobra.Command) (*desired.State, []*manifest.Document, error) {
	read, err := manifest.ReadFiles(f.paths, cmd.InOrStdin())
	if err != nil {
		return nil, nil, err
	}
	documents, problems := manifest.Parse(read, cmp.Or(*f.kube.Namespace, metav1.NamespaceDefault))
	state := desired.Read(documents)
	state.Problems = append(problems, state.Problems...)
	if state.Resources == 0 && len(problems) == 0 {
		return nil, nil, fmt.Errorf("there are no Warren resources in %s", strings.Join(f.paths, ", "))
	}
	return state, documents, nil
}

// readSound fails unless every resource could be understood.
func (f *files) readSound(cmd *cobra.Command) (*desired.State, []*manifest.Document, error) {
	state, documents, err := f.read(cmd)
	if err != nil {
		return nil, nil, err
	}
	return state, documents, state.Err()
}
