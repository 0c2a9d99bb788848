package replica

import (
	"context"
	"fmt"
	"time"

	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/broker/store"
)

const (
	// catchUpTimeout is how long a backup waits for its member to apply what the leader has committed.
	catchUpTimeout = 30 * time.Second
	// maxBackups is how many backups a member sends at once.
	maxBackups = 4
)

// Freeze waits until this member has applied a point of its group's log, and then is store.Store.Freeze.
func (r *Replica) Freeze(ctx context.Context, point control.BackupPoint) (context.Context, *store.Frozen, error) {
	m := r.member.Load()
	if m == nil || m.group != point.Group {
		return nil, nil, errNoGroup
	}
	for timeout := time.After(catchUpTimeout); m.store.Applied() < point.Index; {
		select {
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		case <-m.ctx.Done():
			return nil, nil, errStopping
		case <-timeout:
			return nil, nil, fmt.Errorf("this member has not caught up with its leader in %v", catchUpTimeout)
		case <-time.After(2 * time.Millisecond):
		}
	}
	ctx, frozen, err := m.store.Freeze(ctx)
	if err != nil {
		return nil, nil, err
	}
	running := r.backups.Add(1)
	context.AfterFunc(ctx, func() { r.backups.Add(-1) })
	switch {
	case running > maxBackups:
		err = fmt.Errorf("this member is already sending %d backups, which is the limit", maxBackups)
	case frozen.Identity.Group != point.Group || frozen.Applied < point.Index:
		err = errNoGroup // The member has started afresh meanwhile.
	default:
		return ctx, frozen, nil
	}
	frozen.Close()
	return nil, nil, err
}
