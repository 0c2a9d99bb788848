package node

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/warren-mq/warren/backup/transfer"
	"github.com/warren-mq/warren/broker/admin/httpapi"
	"github.com/warren-mq/warren/broker/control"
)

// backupStall is how long a backup's client may take nothing.
const backupStall = time.Minute

// serveBackup sends a backup from this member's own disk, whether or not it leads.
func (n *Node) serveBackup(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		httpapi.Refuse(w, http.StatusMethodNotAllowed, "method_not_allowed", "this path takes only POST")
		return
	}
	point, allowed := n.backupPoint(w, r)
	if !allowed {
		return
	}
	var request transfer.Request
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, transfer.MaxRequestSize)).Decode(&request); err != nil && !errors.Is(err, io.EOF) {
		httpapi.Refuse(w, http.StatusBadRequest, "bad_request", "the request's body is malformed: "+err.Error())
		return
	}
	ctx, frozen, err := n.replica.Freeze(r.Context(), point)
	if err != nil {
		httpapi.Unavailable(w, err, httpapi.Unchanged)
		return
	}
	defer frozen.Close()

	began := time.Now()
	view, _ := n.replica.View()
	out := &stallWriter{ctx: ctx, to: w, control: http.NewResponseController(w)}
	_ = out.control.SetReadDeadline(time.Time{}) // The server's own would end a long backup.
	defer context.AfterFunc(ctx, out.interrupt)()
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Cache-Control", "no-store")
	sent, err := transfer.Send(ctx, out, frozen, request, transfer.Sender{Address: n.address, Version: n.config.Version, Follower: !view.Leading})
	if err != nil {
		n.logger.Warn("a backup was abandoned", "client", r.RemoteAddr, "reason", err.Error())
		return
	}
	n.logger.Info("sent a backup", "client", r.RemoteAddr, "index", frozen.Applied, "bytes", sent, "took", time.Since(began).Round(time.Millisecond))
}

// backupPoint puts the client's own login to the leader, which alone knows the users. A refusal goes to the client.
func (n *Node) backupPoint(w http.ResponseWriter, r *http.Request) (point control.BackupPoint, allowed bool) {
	ctx, cancel := context.WithTimeout(r.Context(), backupStall)
	defer cancel()
	ask := r.Clone(ctx)
	ask.URL.Path, ask.URL.RawPath, ask.URL.RawQuery = control.BackupPointPath, "", ""
	ask.Body, ask.ContentLength, ask.TransferEncoding = http.NoBody, 0, nil
	ask.Header.Del("Expect")
	answer := &recordedAnswer{header: http.Header{}}
	n.serveAPI(answer, ask)
	switch {
	case answer.status == http.StatusOK && json.Unmarshal(answer.body.Bytes(), &point) == nil:
		return point, true
	case answer.status == http.StatusNotFound:
		httpapi.Unavailable(w, errors.New("the leader runs a release that has no backups"), httpapi.Unchanged)
	default:
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(answer.status)
		_, _ = answer.body.WriteTo(w) // A client that has gone needs no answer.
	}
	return point, false
}

// recordedAnswer keeps a small answer in memory.
type recordedAnswer struct {
	header http.Header
	status int
	body   bytes.Buffer
}

func (a *recordedAnswer) Header() http.Header         { return a.header }
func (a *recordedAnswer) WriteHeader(status int)      { a.status = status }
func (a *recordedAnswer) Write(p []byte) (int, error) { return a.body.Write(p) }

// stallWriter fails when its client stops reading, or its context ends.
type stallWriter struct {
	ctx     context.Context
	to      io.Writer
	control *http.ResponseController
}

func (s *stallWriter) Write(p []byte) (int, error) {
	_ = s.control.SetWriteDeadline(time.Now().Add(backupStall))
	if s.ctx.Err() != nil { // This comes second, lest the new deadline undo an interrupt.
		s.interrupt()
	}
	return s.to.Write(p)
}

// interrupt leaves a client that is reading a moment to be told why.
func (s *stallWriter) interrupt() {
	_ = s.control.SetWriteDeadline(time.Now().Add(100 * time.Millisecond))
}
