// Command demo runs Warren on a local Kubernetes API server and takes a short tour of it.
// It is `make demo`, and with -stay, `make dev`.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	stay := flag.Bool("stay", false, "stay up after the tour, until interrupted")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	err := run(ctx, *stay)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, stay bool) (err error) {
	heading("Starting kube-apiserver, etcd and Warren's operator")
	s, err := startStage(ctx)
	if err != nil {
		return err
	}
	defer func() {
		heading("Cleaning up")
		err = errors.Join(err, s.stop())
	}()

	limited, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	if err := s.tour(limited); err != nil {
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		return fmt.Errorf("%w\n%s", err, s.logs())
	}
	if stay {
		return s.serve(ctx)
	}
	return nil
}

func heading(text string) { fmt.Printf("\n==> %s\n", text) }
