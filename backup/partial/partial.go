// Package partial brings one virtual host or queue of a backup into a running broker.
package partial

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warren-mq/warren/backup"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/core"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/queue"
	"github.com/warren-mq/warren/broker/store"
)

const (
	// parallelTargets is how many queues are filled at once.
	parallelTargets = 4
	// requestTimeout bounds one request, and patience the tries at one batch while the broker has no leader or no room.
	requestTimeout = 2 * time.Minute
	patience       = time.Minute
	retryPause     = 200 * time.Millisecond
)

// Restore says what to bring back.
type Restore struct {
	From backup.Location
	// Name is that of the backup. See backup.Restore.
	Name string
	control.Selection
	// To is called before each request, which goes to the first member of the result.
	To func(context.Context) (backup.Broker, error)
}

// Result says what was brought back.
type Result struct {
	Backup   string                  `json:"backup"`
	Time     time.Time               `json:"time"`
	VHost    string                  `json:"vhost"`
	Created  control.RestoredObjects `json:"created"`
	Messages int64                   `json:"messages"`
	// Earlier is how many more a run that stopped had restored.
	Earlier int64 `json:"earlier,omitempty"`
	// Omitted says what could not be.
	Omitted []string `json:"omitted,omitempty"`
}

// A run is one Restore under way.
type run struct {
	*Restore
	extract  *store.Extract
	request  control.Restoration
	lanes    map[uint64][]journal.LaneInfo // by the id of their owner in the backup
	vhost    string
	messages atomic.Int64
}

// Run copies the files that it needs to a temporary folder, and verifies them before it changes the broker.
func (r *Restore) Run(ctx context.Context) (*Result, error) {
	if err := r.checkLogin(ctx); err != nil {
		return nil, err
	}
	folder, remove, err := makeTempFolder()
	if err != nil {
		return nil, err
	}
	defer remove()
	run := &run{Restore: r, extract: store.NewExtract(folder), lanes: map[uint64][]journal.LaneInfo{}}
	defer run.extract.Close()
	m, err := backup.Extract(ctx, r.From, r.Name, run.extract, run.choose)
	if err != nil {
		return nil, err
	}
	prepared, err := run.prepare(ctx)
	if err != nil {
		return nil, err
	}
	run.vhost = prepared.VHost
	err = run.fillAll(ctx, prepared.Targets)
	var earlier int64
	for _, target := range prepared.Targets {
		earlier += target.Done
	}
	return &Result{m.Name, m.Time, prepared.VHost, prepared.Created, run.messages.Load(), earlier, prepared.Omitted}, err
}

// checkLogin spares a long download to one whom the broker would refuse. Only an administrator may list the users.
func (r *Restore) checkLogin(ctx context.Context) error {
	_, err := r.call(ctx, http.MethodHead, "/api/users", nil)
	return err
}

func (r *run) choose(m *backup.Manifest) (chosen []journal.LaneInfo, err error) {
	metadata, ids, err := core.SelectStored(r.extract.Metadata(), r.Selection)
	if err != nil {
		return nil, fmt.Errorf("backup %s: %w", m.Name, err)
	}
	r.request = control.Restoration{Selection: r.Selection, Backup: m.Name, Metadata: metadata, First: map[uint64]uint64{}, Messages: map[uint64]int64{}}
	for _, lane := range r.extract.Lanes() {
		owner := queue.Owner(lane.ID)
		if _, side := lane.ID.Main(); side == 0 && ids[owner] {
			chosen, r.lanes[owner] = append(chosen, lane), append(r.lanes[owner], lane)
			r.request.First[owner] = lane.First
			r.request.Messages[owner] += lane.Count
		}
	}
	r.request.HasIDs = map[uint64]bool{}
	for _, set := range r.extract.IDSets() {
		if set.Kind == journal.SeenID && ids[set.Queue] {
			r.request.HasIDs[set.Queue] = true
		}
	}
	return chosen, nil
}

func (r *run) prepare(ctx context.Context) (prepared control.Prepared, err error) {
	request, err := json.Marshal(r.request)
	if err != nil {
		return prepared, err
	}
	answer, err := r.call(ctx, http.MethodPost, control.RestorePath, request)
	if refusal, ok := errors.AsType[*backup.AnswerError](err); ok && refusal.Status < http.StatusInternalServerError {
		return prepared, fmt.Errorf("nothing was restored: %s", refusal.Reason)
	} else if err != nil {
		return prepared, err
	}
	return prepared, json.Unmarshal(answer, &prepared)
}

// fillAll goes on past a queue that the broker refuses. The exchanges come last, as what they held may be due at once.
func (r *run) fillAll(ctx context.Context, targets []control.RestoreTarget) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	failures := make([]error, len(targets))
	for _, exchanges := range []bool{false, true} {
		var fillers errgroup.Group
		fillers.SetLimit(parallelTargets)
		for i, target := range targets {
			if target.Exchange != exchanges {
				continue
			}
			fillers.Go(func() error {
				failures[i] = r.fill(ctx, target)
				if failures[i] != nil && !isFinal(failures[i]) {
					stop()
				}
				return nil
			})
		}
		_ = fillers.Wait() // Their errors are in failures.
	}
	failed := slices.DeleteFunc(failures, func(err error) bool { return err == nil })
	const most = 20
	if len(failed) > most {
		failed = append(failed[:most], fmt.Errorf("and %d more were not restored whole", len(failed)-most))
	}
	if ctx.Err() != nil && len(failed) > 0 {
		failed = append(failed, fmt.Errorf("run the same command again, with --name %s, to go on from there", r.request.Backup))
	}
	return errors.Join(failed...)
}

func (r *Restore) call(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	broker, err := r.To(ctx)
	if err != nil {
		return nil, err
	}
	answer, err := broker.Do(ctx, method, broker.Members[0]+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	return io.ReadAll(answer)
}

// isFinal reports whether the broker has refused a request for good.
func isFinal(err error) bool {
	answer, ok := errors.AsType[*backup.AnswerError](err)
	return ok && answer.Status != http.StatusServiceUnavailable || errors.Is(err, backup.ErrRefused)
}
