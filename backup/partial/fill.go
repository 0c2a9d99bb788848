package partial

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store"
)

// A filler sends one target's batches, one at a time so that they stay in order.
type filler struct {
	*run
	ctx    context.Context
	target control.RestoreTarget

	batch journal.Batch
	// records counts those of the batch, and pending the messages among them.
	records, pending int64
	err              error
}

func (r *run) fill(ctx context.Context, target control.RestoreTarget) error {
	total, withIDs := r.request.Messages[target.Source], target.Created && r.request.HasIDs[target.Source]
	if total == 0 && !withIDs {
		return nil
	}
	f := &filler{run: r, ctx: ctx, target: target}
	lanes, skip := r.lanes[target.Source], target.Done
	if skip == total {
		lanes = nil
	}
	var next uint64
	err := r.inOrder(lanes, func(m store.Stored) bool {
		if skip > 0 {
			skip--
			return true
		}
		if m.Note != (journal.Note{}) || m.Seq != next {
			f.batch.Annotate(0, m.Seq, m.Note)
		}
		next = m.Seq + 1
		f.batch.Put(m.Payload, 0)
		f.pending++
		return f.added()
	})
	// The ids that go with messages are made again as those arrive.
	if set := (journal.IDSet{Queue: target.Source, Kind: journal.SeenID}); withIDs && err == nil && f.err == nil {
		err = r.extract.ScanIDs(set, journal.Digest{}, func(id journal.ID) bool {
			f.batch.SetID(set, id)
			return f.added()
		})
	}
	if err == nil && f.err == nil {
		f.flush(false)
	}
	if err := cmp.Or(f.err, err); err != nil {
		return fmt.Errorf("%q was not restored whole, and is sure of only %d of its %d messages: %w", target.Name, f.target.Done, total, err)
	}
	return nil
}

// inOrder merges the lanes of a queue's priorities, in the order that their messages arrived.
func (r *run) inOrder(lanes []journal.LaneInfo, visit func(store.Stored) bool) error {
	if len(lanes) == 1 {
		return r.extract.Walk(lanes[0], visit)
	}
	type cursor struct {
		first store.Stored
		next  func() (store.Stored, bool)
	}
	var cursors []*cursor
	var failure error
	for _, lane := range lanes {
		next, stop := iter.Pull(func(yield func(store.Stored) bool) { failure = errors.Join(failure, r.extract.Walk(lane, yield)) })
		defer stop()
		if first, found := next(); found {
			cursors = append(cursors, &cursor{first, next})
		}
	}
	for len(cursors) > 0 && failure == nil {
		c := slices.MinFunc(cursors, func(a, b *cursor) int { return cmp.Compare(a.first.Seq, b.first.Seq) })
		if !visit(c.first) {
			break
		}
		var found bool
		c.first, found = c.next()
		if !found {
			cursors = slices.DeleteFunc(cursors, func(other *cursor) bool { return other == c })
		}
	}
	return failure
}

// added counts a record, and reports whether to go on.
func (f *filler) added() bool {
	f.records++
	if f.records == control.RestoreBatchRecords || len(f.batch.Data) >= control.RestoreBatchBytes {
		f.flush(true)
	}
	return f.err == nil
}

func (f *filler) flush(more bool) {
	f.target.More = more
	f.err = f.send()
	if f.err == nil {
		f.target.Done += f.pending
		f.messages.Add(f.pending)
	}
	// The buffer is not used again, since a request that failed may still be reading it.
	f.batch.Data, f.records, f.pending = make([]byte, 0, len(f.batch.Data)), 0, 0
}

// send tries again through a change of leader. The broker knows a message that it has taken by its place.
func (f *filler) send() error {
	target, err := json.Marshal(f.target)
	if err != nil {
		return err
	}
	query := url.Values{"vhost": {f.vhost}, "target": {string(target)}}
	var deadline time.Time
	for {
		_, err := f.call(f.ctx, http.MethodPost, control.RestoreBatchPath+"?"+query.Encode(), f.batch.Data)
		if deadline.IsZero() {
			deadline = time.Now().Add(patience)
		}
		if err == nil || isFinal(err) || time.Now().After(deadline) {
			return err
		}
		select {
		case <-f.ctx.Done():
			return f.ctx.Err()
		case <-time.After(retryPause):
		}
	}
}
