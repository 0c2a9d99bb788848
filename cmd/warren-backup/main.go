// Command warren-backup takes, lists, verifies and restores backups, in folders and object stores. It is what a Broker's Jobs run.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	_ "golang.org/x/crypto/x509roots/fallback" // The image has no authorities of its own.

	"github.com/warren-mq/warren/backup"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/internal/build"
)

// maxErrorSize keeps a result within the 4 KiB of a container's termination message.
const maxErrorSize = 1500

// program is one run.
type program struct {
	resultFile string
	// working is set once the flags and addresses have been accepted.
	working bool
}

func main() {
	ctx, restoreSignals := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, restoreSignals) // A second signal ends the process at once.
	os.Exit(new(program).run(ctx))
}

func (p *program) run(ctx context.Context) (status int) {
	root := &cobra.Command{
		Use:   "warren-backup",
		Short: "Take and restore backups of a Warren broker",
		Long: `Take and restore backups of a Warren broker.

A location is a folder, s3://BUCKET/PREFIX, gs://BUCKET/PREFIX or azblob://CONTAINER/PREFIX.
Each command prints its result as JSON. The exit status is 1 for a failure, 2 for a flag that
is not valid, and 3 for a refusal that trying again will not mend.`,
		Version: build.Version(), SilenceUsage: true, SilenceErrors: true,
	}
	root.PersistentFlags().StringVar(&p.resultFile, "result-file", "", "a `file` that gets the result too")
	root.AddCommand(p.takeCommand(), p.restoreCommand(), p.listCommand(), p.verifyCommand())
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	_ = report(p, control.BackupResult{Error: fmt.Sprintf("%.*s", maxErrorSize, err)}) // The first error is the one to tell.
	fmt.Fprintln(os.Stderr, "warren-backup:", err)
	switch {
	case !p.working:
		return control.BackupMisused
	case errors.Is(err, backup.ErrRefused):
		return control.BackupRefused
	}
	return control.BackupFailed
}

func report[T control.BackupResult | []control.BackupResult](p *program, result T) error {
	text, err := json.Marshal(result)
	if err != nil {
		return err
	}
	text = append(text, '\n')
	_, err = os.Stdout.Write(text)
	if p.resultFile != "" {
		err = errors.Join(err, os.WriteFile(p.resultFile, text, 0o660))
	}
	return err
}
