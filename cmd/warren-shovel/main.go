// Command warren-shovel is the program in a Shovel's pod. It moves messages between two brokers, and serves its status and metrics.
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/spf13/pflag"
	_ "golang.org/x/crypto/x509roots/fallback" // The image has no authorities of its own.

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/internal/build"
	"github.com/warren-mq/warren/shovel"
)

// memory is shared out among the routes.
const memory = 4 * shovel.DefaultMemory

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "warren-shovel:", err)
		os.Exit(1)
	}
}

func run() error {
	encoded := pflag.String("routes", "", `what to move, such as [{"from": {"queue": "a"}, "to": {"queue": "a"}}]`)
	fromDir := pflag.String("from-dir", "", "a folder with the source's address in the file uri, and any authorities in ca.crt")
	toDir := pflag.String("to-dir", "", "the same for the destination")
	name := pflag.String("name", "warren-shovel", "what the brokers call its connections")
	listen := pflag.String("listen", "127.0.0.1:15692", "the address for /metrics, /healthz and /status")
	token := pflag.String("status-token", "", "the bearer token that /status asks for, since it names queues")
	fromLock := pflag.String("from-lock", "", "an exclusive queue to hold at the source, so that one process works at a time")
	toLock := pflag.String("to-lock", "", "the same at the destination")
	version := pflag.Bool("version", false, "print the version")
	pflag.Parse()
	if *version {
		_, err := fmt.Println("warren-shovel version", build.Version())
		return err
	}
	var routes []shovel.Route
	if err := json.Unmarshal([]byte(*encoded), &routes); err != nil {
		return fmt.Errorf("--routes: %w", err)
	}
	if len(routes) == 0 || *fromDir == "" || *toDir == "" {
		return errors.New("--routes, --from-dir and --to-dir are required")
	}
	listener, err := net.Listen("tcp", *listen)
	if err != nil {
		return err
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	logger := slog.New(slog.NewJSONHandler(os.Stderr, nil))
	logger.Info("starting", "version", build.Version(), "routes", len(routes))
	options := shovel.Options{
		From: inFolder(*fromDir), To: inFolder(*toDir), Name: *name, Logger: logger,
		Memory: min(memory/int64(len(routes)), shovel.DefaultMemory),
	}
	// A lock outlasts the signal, since the shovels then still pass on what they hold.
	if *fromLock != "" {
		options.From = shovel.Locked(context.WithoutCancel(ctx), options.From, *fromLock, *name)
	}
	if *toLock != "" {
		options.To = shovel.Locked(context.WithoutCancel(ctx), options.To, *toLock, *name)
	}
	var all shovels
	var running sync.WaitGroup
	for _, route := range routes {
		s := shovel.New(route, options)
		all = append(all, s)
		running.Go(func() { s.Run(ctx) })
	}
	// It stays when the routes are done, to say so.
	err = all.serve(ctx, listener, *token)
	stop()
	running.Wait()
	return err
}

// inFolder reads the files for each connection, so that a new password or authority needs no restart.
func inFolder(dir string) shovel.Endpoint {
	return func(context.Context) (shovel.Address, error) {
		uri, err := os.ReadFile(filepath.Join(dir, "uri"))
		if err != nil {
			return shovel.Address{}, err
		}
		address := shovel.Address{URI: control.TrimSecret(uri)}
		authorities, err := os.ReadFile(filepath.Join(dir, "ca.crt"))
		if errors.Is(err, fs.ErrNotExist) {
			return address, nil
		} else if err != nil {
			return address, err
		}
		address.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
		if !address.TLS.RootCAs.AppendCertsFromPEM([]byte(control.TrimSecret(authorities))) {
			return address, errors.New("its ca.crt holds no certificate")
		}
		return address, nil
	}
}
