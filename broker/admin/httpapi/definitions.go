package httpapi

import (
	"log/slog"

	"github.com/warren-mq/warren/broker/admin/backup"
	"github.com/warren-mq/warren/broker/admin/definitions"
)

func (r *request) exportDefinitions() (*definitions.File, error) { return r.caller.Export(r.vhost()) }

func (r *request) importDefinitions() (*backup.Report, error) {
	if err := r.caller.MayAdminister(); err != nil {
		return nil, err
	}
	// A file takes many times its size to decode and apply.
	_, memory := r.api.manager.Limits()
	body, err := r.read(min(memory/32, 64<<20))
	if err != nil {
		return nil, err
	}
	result, err := r.caller.Import(body, r.vhost())
	if err != nil {
		return nil, err
	}
	// Most scripts look only at the status.
	for _, omission := range result.Omitted[:min(len(result.Omitted), 100)] {
		r.log(slog.LevelWarn, "not imported", "what", omission.String())
	}
	r.log(slog.LevelInfo, "definitions imported", "queues", result.Counts.Queues, "users", result.Counts.Users, "omitted", len(result.Omitted))
	return result, nil
}
