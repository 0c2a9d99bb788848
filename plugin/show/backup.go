package show

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/warren-mq/warren/backup/partial"
	"github.com/warren-mq/warren/broker/control"
)

// Backup describes one that was just taken.
func Backup(out io.Writer, b control.BackupResult, location string) {
	fmt.Fprintf(out, "Backup %s is in %s: %s in %s, of which %s were new.\n",
		b.Name, Text(location), Count(b.Messages, "message"), size(b.Bytes), size(b.SentBytes))
	if b.Pruned > 0 {
		fmt.Fprintf(out, "Pruned %s.\n", Count(b.Pruned, "older backup"))
	}
	if b.Warning != "" {
		fmt.Fprintln(out, "Warning:", Text(b.Warning))
	}
}

// Restored describes what came back from a backup.
func Restored(out io.Writer, r *partial.Result) {
	fmt.Fprintf(out, "Restored %s to virtual host %s, from backup %s of %s.\n",
		Count(r.Messages, "message"), Text(r.VHost), r.Backup, r.Time.Format(time.RFC3339))
	if r.Earlier > 0 {
		fmt.Fprintf(out, "It went on from a restore that had stopped after %s.\n", Count(r.Earlier, "message"))
	}
	var made []string
	for _, kind := range []struct {
		count int
		noun  string
	}{
		{r.Created.VHosts, "virtual host"}, {r.Created.Permissions, "permission"}, {r.Created.Policies, "policy"},
		{r.Created.Exchanges, "exchange"}, {r.Created.Queues, "queue"}, {r.Created.Bindings, "binding"},
	} {
		if kind.count > 0 {
			made = append(made, strings.Replace(Count(kind.count, kind.noun), "policys", "policies", 1))
		}
	}
	if made != nil {
		fmt.Fprintf(out, "Created %s.\n", strings.Join(made, ", "))
	}
	for _, omitted := range r.Omitted {
		fmt.Fprintln(out, "Not restored:", Text(omitted))
	}
}
