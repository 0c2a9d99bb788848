package replica

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/warren-mq/warren/broker/peer"
	"github.com/warren-mq/warren/broker/store"
)

const (
	// snapshotTimeout is how long a transfer may make no progress.
	snapshotTimeout = time.Minute
	// snapshotPause spaces out attempts that keep failing, say for lack of room.
	snapshotPause = time.Second
)

// startSnapshot streams the state to a member on a connection of its own: the
// MsgSnap as a frame, then what the store writes. An empty reply says that it is installed.
func (m *member) startSnapshot(r *remote, message *raftpb.Message) {
	if r.snapshot {
		return // The outcome of the one under way is reported to Raft.
	}
	r.snapshot = true
	ctx, cancel := context.WithCancel(r.alive)
	m.workers.Go(func() {
		defer cancel()
		began, status := time.Now(), raft.SnapshotFinish
		m.logger.Info("sending a snapshot", "to", r.address)
		if err := m.sendSnapshot(ctx, r.address, message); err != nil {
			m.logger.Warn("sending a snapshot failed", "to", r.address, "error", err)
			status = raft.SnapshotFailure
			select {
			case <-ctx.Done():
			case <-time.After(snapshotPause):
			}
		} else {
			m.logger.Info("sent a snapshot", "to", r.address, "took", time.Since(began).Round(time.Millisecond))
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		r.snapshot = false
		m.raft.ReportSnapshot(message.GetTo(), status)
	})
}

func (m *member) sendSnapshot(ctx context.Context, address string, message *raftpb.Message) error {
	conn, err := m.dial(ctx, message.GetTo(), address, peer.Snapshot)
	if err != nil {
		return err
	}
	defer conn.Abort()
	context.AfterFunc(ctx, conn.Abort)
	snapshot, err := m.store.OpenSnapshot()
	if err != nil {
		return err
	}
	defer snapshot.Close()

	stream := timeoutConn{conn, snapshotTimeout}
	w := bufio.NewWriterSize(stream, bufferSize)
	message.Snapshot = &raftpb.Snapshot{Metadata: snapshot.Metadata}
	writeFrame(w, frame{message: message}, conn.Supports)
	if err := snapshot.Send(w); err != nil {
		return err
	}
	if err := w.Flush(); err != nil {
		return err
	}
	_, err = peer.ReadJSON[struct{}](stream)
	return err
}

func (m *member) receiveSnapshot(conn *peer.Conn) error {
	if !m.receiving.TryLock() {
		return errors.New("another snapshot is arriving")
	}
	defer m.receiving.Unlock()
	stream := frameReader{Reader: bufio.NewReaderSize(timeoutConn{conn, snapshotTimeout}, bufferSize)}
	f, err := stream.frame()
	if err != nil {
		return err
	}
	snapshot, err := m.store.ReceiveSnapshot(stream.Reader)
	if err != nil {
		if errors.Is(err, store.ErrFull) && m.store.Usage().Messages > 0 {
			m.replica.reportUnusable(fmt.Errorf("there is no room for a snapshot beside the outdated data: %w", err))
		}
		return err
	}

	m.mu.Lock()
	m.offered = snapshot
	m.step(f.message)
	m.advance()
	taken := m.offered == nil
	m.offered = nil
	for taken && m.applied < snapshot.Metadata.GetIndex() && !m.stopped() {
		m.progress.Wait()
	}
	m.mu.Unlock()
	if taken {
		m.logger.Info("received a snapshot", "index", snapshot.Metadata.GetIndex())
	} else {
		snapshot.Discard()
	}
	return peer.WriteJSON(conn, struct{}{})
}
