package httpapi

import (
	"encoding/json"
	"log/slog"
	"net/http"

	"github.com/warren-mq/warren/broker/admin/importexport"
	"github.com/warren-mq/warren/broker/control"
)

func (r *request) backupPoint() (control.BackupPoint, error) {
	point, err := r.caller.BackupPoint()
	if err == nil {
		r.log(slog.LevelInfo, "a backup was asked for", "index", point.Index)
	}
	return point, err
}

func (r *request) prepareRestore() (prepared control.Prepared, err error) {
	if err := r.caller.MayAdminister(); err != nil {
		return prepared, err
	}
	_, memory := r.api.manager.Limits()
	body, err := r.read(importexport.MaxFileSize(memory))
	if err == nil {
		err = r.hold(r.api.imports.Acquire(r.Context(), ""))
	}
	var request control.Restoration
	if err == nil {
		err = decodeJSON(body, &request)
	}
	if err != nil {
		return prepared, err
	}
	prepared, err = r.caller.PrepareRestore(&request)
	if err == nil {
		r.log(slog.LevelInfo, "a restore began", "vhost", prepared.VHost, "targets", len(prepared.Targets))
	}
	return prepared, err
}

func (r *request) refill() error {
	if err := r.caller.MayAdminister(); err != nil {
		return err
	}
	query := r.URL.Query()
	var target control.RestoreTarget
	if json.Unmarshal([]byte(query.Get("target")), &target) != nil {
		return badRequest("the query needs a target")
	}
	records, err := r.read(control.RestoreBatchBytes + r.messageLimit())
	if err != nil {
		return err
	}
	return r.caller.Refill(query.Get("vhost"), target, records)
}

// Refuse answers a request that a node serves by itself, in the form of the API's other refusals.
func Refuse(w http.ResponseWriter, status int, kind, reason string) {
	jsonReply(status, refuse(status, kind, reason)).send(w)
}
