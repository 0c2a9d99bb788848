package main

import (
	"context"
	"errors"
	"io"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/warren-mq/warren/backup"
	"github.com/warren-mq/warren/backup/cloud"
	"github.com/warren-mq/warren/backup/partial"
	"github.com/warren-mq/warren/plugin/migrate"
	"github.com/warren-mq/warren/plugin/show"
	"github.com/warren-mq/warren/shovel"
)

const locationHelp = `A location is a folder, s3://BUCKET/PREFIX, gs://BUCKET/PREFIX or azblob://CONTAINER/PREFIX, whose
credentials come from this machine's environment. The login must be an administrator's.`

func addAPIFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("api", "", "with --uri, the `URL` of the broker's HTTP API (default: the same host, at port 15672, or HTTPS at 15671 for amqps)")
}

func backupCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{
		Use: "backup --to LOCATION", Short: "Back up the whole broker, now", Args: cobra.NoArgs,
		Example: `  kubectl warren backup --to ./backups
  kubectl warren backup --to 's3://bucket/main?region=eu-west-1'`,
	}
	cmd.Long = cmd.Short + ". Only what the location lacks is sent.\n\n" + locationHelp
	format, api := addFormat(cmd, "text"), addAPIFlag(cmd)
	to := cmd.Flags().String("to", "", "the `location` to store it in")
	var options backup.Options
	cmd.Flags().IntVar(&options.Keep, "keep", 0, "prune this broker's backups there to the newest `N` (default: keep all)")
	cmd.Flags().BoolVar(&options.Full, "full", false, "send everything, and rely on no earlier backup")
	cobra.CheckErr(cmd.MarkFlagRequired("to"))
	cmd.RunE = func(*cobra.Command, []string) error {
		switch {
		case t.vhost != "":
			return errors.New("a backup holds every virtual host: leave out --vhost here, and give it to restore")
		case options.Keep < 0:
			return errors.New("--keep cannot be negative")
		}
		location, err := cloud.Open(cmd.Context(), *to)
		if err != nil {
			return err
		}
		broker, err := t.members(cmd, *api)
		if err != nil {
			return err
		}
		result, err := backup.Take(cmd.Context(), broker, location, options)
		if err != nil {
			return err
		}
		return noIf(result.Warning != "", format.print(cmd, result, func(out io.Writer) { show.Backup(out, result, location.String()) }))
	}
	return cmd
}

func restoreCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{
		Use: "restore --from LOCATION --vhost VHOST [--queue QUEUE]", Short: "Bring a virtual host or a queue back from a backup", Args: cobra.NoArgs,
		Example: `  kubectl warren restore --from ./backups --vhost shop --queue orders
  kubectl warren restore --from s3://bucket/main --vhost shop --rename shop-yesterday`,
	}
	cmd.Long = cmd.Short + `.

It makes what is missing, and changes nothing that exists. If a queue holds messages and the backup has some
for it, nothing is restored; --rename gives another name. The files that it needs are first copied to $TMPDIR.

` + locationHelp
	format, api := addFormat(cmd, "text"), addAPIFlag(cmd)
	from := cmd.Flags().String("from", "", "the `location` of the backups")
	var restore partial.Restore
	cmd.Flags().StringVar(&restore.Name, "name", backup.Latest, "the backup's `name`, or a group for its latest")
	cmd.Flags().StringVar(&restore.Queue, "queue", "", "only this `queue`")
	cmd.Flags().StringVar(&restore.As, "rename", "", "another `name` for the queue or, without --queue, for the virtual host")
	cobra.CheckErr(cmd.MarkFlagRequired("from"))
	cmd.RunE = func(*cobra.Command, []string) (err error) {
		restore.VHost = t.vhost
		if t.vhost == "" {
			return errors.New("name the virtual host with --vhost; a whole broker is restored by spec.restoreFrom, or by warren restore")
		}
		restore.From, err = cloud.Open(cmd.Context(), *from)
		if err != nil {
			return err
		}
		endpoint, err := t.api(cmd, *api)
		if err != nil {
			return err
		}
		restore.To = func(ctx context.Context) (backup.Broker, error) { return brokerAt(ctx, endpoint) }
		result, err := restore.Run(cmd.Context())
		if result == nil {
			return err
		}
		err = errors.Join(err, format.print(cmd, result, func(out io.Writer) { show.Restored(out, result) }))
		return noIf(len(result.Omitted) > 0, err)
	}
	return cmd
}

// api leads to the HTTP API of any member.
func (t *target) api(cmd *cobra.Command, apiURL string) (shovel.Endpoint, error) {
	if t.address() != "" {
		broker, err := migrate.BrokerAt(t.address(), apiURL)
		return broker.API, err
	}
	cluster, broker, err := t.resource(cmd)
	if err != nil {
		return nil, err
	}
	login, err := cluster.Login(cmd.Context(), broker)
	return cluster.Endpoint(cmd.Context(), broker, login, "http"), err
}

// members leads to every member that can be reached, so that a backup can choose a follower.
func (t *target) members(cmd *cobra.Command, apiURL string) (backup.Broker, error) {
	endpoint, err := t.api(cmd, apiURL)
	if err != nil {
		return backup.Broker{}, err
	}
	reached, err := brokerAt(cmd.Context(), endpoint)
	if err != nil || t.address() != "" {
		return reached, err
	}
	cluster, broker, err := t.resource(cmd)
	if err != nil {
		return reached, err
	}
	reached.Members = append(reached.Members, cluster.FollowerAPIs(cmd.Context(), broker)...)
	return reached, nil
}

func brokerAt(ctx context.Context, endpoint shovel.Endpoint) (backup.Broker, error) {
	address, err := endpoint(ctx)
	if err != nil {
		return backup.Broker{}, err
	}
	api, err := url.Parse(address.URI)
	if err != nil {
		return backup.Broker{}, errors.New("the broker's API has no valid address")
	}
	broker := backup.Broker{Username: api.User.Username(), Client: backup.NewClient(address.TLS)}
	broker.Password, _ = api.User.Password()
	api.User = nil
	broker.Members = []string{api.String()}
	return broker, nil
}
