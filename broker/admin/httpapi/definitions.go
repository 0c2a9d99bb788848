package httpapi

import (
	"bufio"
	"cmp"
	"io"
	"log/slog"
	"mime"
	"net/http"

	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/broker/admin/importexport"
)

func exportDefinitions(r *request) (reply, error) {
	export, err := r.caller.Export(r.vhost())
	if err == nil {
		err = r.hold(r.caller.BeginStream(r.Context(), r.vhost()))
	}
	if name := r.URL.Query().Get("download"); name != "" && err == nil {
		r.writer.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	}
	return reply{http.StatusOK, func(w io.Writer) error {
		buffered := bufio.NewWriterSize(w, 32<<10)
		return cmp.Or(export.Write(buffered), buffered.Flush())
	}}, err
}

// previewDefinitions has a path of its own, since an older leader would ignore a parameter and import the file.
func (r *request) previewDefinitions() (*importexport.Report, error) { return r.applyDefinitions(true) }

func (r *request) importDefinitions() (*importexport.Report, error) {
	report, err := r.applyDefinitions(false)
	if err != nil {
		return nil, err
	}
	// Most scripts look only at the status.
	const most = 100
	for message, notes := range map[string][]definitions.Omission{"not imported": report.Omitted, "replaced by an import": report.Replaced} {
		for _, note := range notes[:min(len(notes), most)] {
			r.log(slog.LevelWarn, message, "what", note.String())
		}
	}
	r.log(slog.LevelInfo, "definitions imported",
		"queues", report.Counts.Queues, "users", report.Counts.Users, "replaced", len(report.Replaced), "omitted", len(report.Omitted))
	return report, nil
}

func (r *request) applyDefinitions(dryRun bool) (*importexport.Report, error) {
	if err := r.caller.MayAdminister(); err != nil {
		return nil, err
	}
	_, memory := r.api.manager.Limits()
	body, err := r.read(importexport.MaxFileSize(memory))
	if err == nil {
		// A file takes many times its size to decode and apply.
		err = r.hold(r.api.imports.Acquire(r.Context(), ""))
	}
	if err != nil {
		return nil, err
	}
	return r.caller.Import(body, r.vhost(), dryRun)
}
