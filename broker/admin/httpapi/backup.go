package httpapi

import (
	"log/slog"
	"net/http"

	"github.com/warren-mq/warren/broker/control"
)

func (r *request) backupPoint() (control.BackupPoint, error) {
	point, err := r.caller.BackupPoint()
	if err == nil {
		r.log(slog.LevelInfo, "a backup was asked for", "index", point.Index)
	}
	return point, err
}

// Refuse answers a request that a node serves by itself, in the form of the API's other refusals.
func Refuse(w http.ResponseWriter, status int, kind, reason string) {
	jsonReply(status, refuse(status, kind, reason)).send(w)
}
