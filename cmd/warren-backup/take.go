package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warren-mq/warren/backup"
	"github.com/warren-mq/warren/broker/control"
)

// The login is in the environment, to keep it off the command line.
const usernameVariable, passwordVariable = "WARREN_USERNAME", "WARREN_PASSWORD"

func (p *program) takeCommand() *cobra.Command {
	var members []string
	var to, caFile, serverName string
	options := backup.Options{Logger: slog.New(slog.NewJSONHandler(os.Stderr, nil))}
	command := &cobra.Command{
		Use:   "take --from URL[,URL...] --to LOCATION",
		Short: "Back up a running broker",
		Long:  "Back up a running broker, as the administrator in $" + usernameVariable + " and $" + passwordVariable + ".",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if options.Keep < 0 {
				return errors.New("--keep cannot be negative")
			}
			broker, err := reach(members, caFile, serverName)
			if err != nil {
				return err
			}
			location, err := p.open(command, to)
			if err != nil {
				return err
			}
			result, err := backup.Take(command.Context(), broker, location, options)
			if err != nil {
				return err
			}
			result.Warning = fmt.Sprintf("%.*s", maxErrorSize, result.Warning)
			return report(p, result)
		},
	}
	flags := command.Flags()
	flags.StringSliceVar(&members, "from", nil, "the HTTP or HTTPS `URLs` of the broker's members")
	flags.StringVar(&to, "to", "", "the `location` to store it in")
	flags.IntVar(&options.Keep, "keep", 0, "prune this broker's backups to the newest `N` (default: keep all)")
	flags.BoolVar(&options.Full, "full", false, "send everything, and rely on no earlier backup")
	flags.StringVar(&caFile, "ca-file", "", "a `file` of the authorities that the broker's certificate is checked against")
	flags.StringVar(&serverName, "server-name", "", "the `name` in the broker's certificate (default: that in each URL)")
	require(command, "from", "to")
	return command
}

func reach(members []string, caFile, serverName string) (backup.Broker, error) {
	config := &tls.Config{ServerName: serverName}
	broker := backup.Broker{
		Members:  members,
		Username: control.TrimSecret([]byte(os.Getenv(usernameVariable))), Password: control.TrimSecret([]byte(os.Getenv(passwordVariable))),
		Client: backup.NewClient(config),
	}
	if len(members) == 0 {
		return broker, errors.New("--from names no member")
	}
	for _, member := range members {
		u, err := url.Parse(member)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || strings.Contains(member, "@") {
			return broker, errors.New("--from takes URLs such as http://HOST:15672, with no login in them")
		}
	}
	if broker.Username == "" {
		return broker, fmt.Errorf("set $%s and $%s to the login of an administrator", usernameVariable, passwordVariable)
	}
	if caFile == "" {
		return broker, nil
	}
	authorities, err := os.ReadFile(caFile)
	if err != nil {
		return broker, fmt.Errorf("--ca-file: %w", err)
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM([]byte(control.TrimSecret(authorities))) {
		return broker, fmt.Errorf("--ca-file: %s holds no certificate", caFile)
	}
	return broker, nil
}
