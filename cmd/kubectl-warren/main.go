// Command kubectl-warren is the kubectl plugin: it looks into brokers, handles their
// messages, and checks, converts and applies manifests.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/warren-mq/warren/internal/build"
	"github.com/warren-mq/warren/plugin/show"
)

// errNo ends a command that worked, and has already said what is wrong.
var errNo = errors.New("the answer is no")

func main() {
	args := os.Args[1:]
	// kubectl asks a program of this name to complete a plugin's arguments.
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl_complete-") {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the program at once.
	os.Exit(run(ctx, args, os.Stdin, os.Stdout, os.Stderr))
}

// run returns the exit status: 1 for errNo, and 2 for a command that could not do its work.
func run(ctx context.Context, args []string, in io.Reader, out, errOut io.Writer) int {
	root := &cobra.Command{
		Use:   "kubectl-warren",
		Short: "See and operate Warren brokers, and check their manifests",
		Long: `See and operate Warren brokers, and check their manifests.

The exit status is 0 for success, 1 when the answer is no (a problem was found, a message
reached no queue, the broker is not well), and 2 when the command could not do its work.`,
		Version: build.Version(), SilenceErrors: true, SilenceUsage: true, PersistentPreRunE: refuseEmptyFlags,
		Annotations: map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl warren"},
	}
	t := newTarget(root)
	defer t.close()
	t.completing = len(args) > 0 && strings.HasPrefix(args[0], cobra.ShellCompRequestCmd)
	addGroup(root, "A running broker:", statusCommand(t), consoleCommand(t), publishCommand(t), peekCommand(t), findCommand(t), tapCommand(t), unroutableCommand(t),
		groupsCommand(t), purgeCommand(t), moveCommand(t), positionCommand(t), migrateCommand(t))
	addGroup(root, "A running broker, or files with -f:", graphCommand(t), routeCommand(t), lintCommand(t))
	addGroup(root, "Files:", importCommand(t), applyCommand(t))
	addGroup(root, "Backups:", backupCommand(t), restoreCommand(t))
	root.SetArgs(args)
	root.SetIn(in)
	root.SetOut(out)
	root.SetErr(errOut)

	ctx, closeTunnels := context.WithCancel(ctx)
	defer closeTunnels()
	switch err := root.ExecuteContext(ctx); {
	case err == nil:
		return 0
	case errors.Is(err, errNo):
		return 1
	default:
		fmt.Fprintln(errOut, "error:", show.Lines(err.Error()))
		return 2
	}
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}

// noIf turns an outcome into an exit status, unless there is an error.
func noIf(no bool, err error) error {
	if err == nil && no {
		return errNo
	}
	return err
}
