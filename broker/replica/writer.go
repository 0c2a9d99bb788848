package replica

import (
	"errors"
	"fmt"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/warren-mq/warren/broker/store"
	"github.com/warren-mq/warren/internal/chans"
)

// write is work for the disk, and the messages that must wait for it.
type write struct {
	state     *raftpb.HardState
	snapshot  *store.Incoming
	entries   []*raftpb.Entry
	responses []*raftpb.Message
}

func (m *member) queueWrite(message *raftpb.Message, mustSync bool) {
	w := write{state: m.state, entries: message.Entries, responses: message.Responses}
	if message.Snapshot != nil {
		w.snapshot, m.offered = m.offered, nil
		m.last = message.Snapshot.GetMetadata().GetIndex()
		m.restored.Store(m.last)
		m.cache.reset(m.last)
	}
	if len(w.entries) > 0 {
		m.cache.add(w.entries)
		m.last = w.entries[len(w.entries)-1].GetIndex()
		m.unwritten += dataSize(w.entries)
	}
	// A new commit index alone can wait for the next write.
	if mustSync || len(w.responses) > 0 {
		m.writes = append(m.writes, w)
		chans.Signal(m.wakeWrite)
	}
}

// runWriter is the group commit: what gathered during one sync goes into the
// next. For a lone, lightly loaded broker it is the whole path from a batch to its confirms.
func (m *member) runWriter() {
	for {
		select {
		case <-m.ctx.Done():
			return
		case <-m.wakeWrite:
		}
		err := m.writeOnce()
		if errors.Is(err, errNoRoom) {
			chans.Signal(m.replica.restart)
			return
		} else if err != nil {
			m.replica.fail(err)
			return
		}
	}
}

func (m *member) writeOnce() error {
	// The batch is taken before mu, which must not wait for a publisher.
	var batch []byte
	leadership := m.leadership.Load()
	if leadership != nil {
		leadership.awaitBatch(m.syncCost)
		batch = leadership.take()
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	if batch != nil && leadership == m.leadership.Load() {
		m.propose(batch)
	}
	if writes := m.writes; len(writes) > 0 {
		m.writes = nil
		m.mu.Unlock()
		m.writing.start()
		err := m.persist(writes)
		m.noteSync(writes, m.writing.elapsed())
		m.writing.stop()
		if leadership != nil {
			leadership.expectBatch()
		}
		m.mu.Lock()
		if err != nil || m.stopped() {
			return err
		}
		if err := m.respond(writes); err != nil {
			return err
		}
	}
	if len(m.applies) > 0 && (len(m.writes) > 0 || leadership != nil && leadership.hasWanted()) {
		chans.Signal(m.wakeApply) // These entries are applied while the next are written.
		return nil
	}
	return m.applyCommitted()
}

// propose makes a batch the log's next entry.
func (m *member) propose(batch []byte) {
	ready, entry, err := proposeInPlace(m.raft, batch)
	if err != nil {
		m.endLeadership()
		return
	}
	m.proposed = append(m.proposed, entry.GetIndex())
	m.dispatch(ready)
}

// proposeInPlace is Propose and then Ready, without the copy that would make
// garbage of every byte logged. Raft is given an empty entry, and the data is put
// in before anything has seen it: Ready and its messages share the entry with
// Raft's log. Raft does not promise that, so a test pins it.
//
// The entry counts as empty against MaxInflightBytes, which leaves a slow
// follower's link to be bounded by MaxInflightMsgs and maxQueuedSize.
func proposeInPlace(node *raft.RawNode, data []byte) (raft.Ready, *raftpb.Entry, error) {
	if err := node.Propose(nil); err != nil {
		return raft.Ready{}, nil, err
	}
	ready := node.Ready()
	entry := ready.Entries[len(ready.Entries)-1]
	entry.Data = data
	return ready, entry, nil
}

// persist stores the writes with as few syncs as it can.
func (m *member) persist(writes []write) error {
	var entries []*raftpb.Entry
	for _, w := range writes {
		if w.snapshot != nil {
			entries = nil
			if err := m.store.Install(w.snapshot, w.state); err != nil {
				return fmt.Errorf("installing a snapshot: %w", err)
			}
		}
		for len(w.entries) > 0 && len(entries) > 0 && entries[len(entries)-1].GetIndex() >= w.entries[0].GetIndex() {
			entries = entries[:len(entries)-1] // A later leader has replaced it.
		}
		entries = append(entries, w.entries...)
	}
	return m.appendEntries(writes[len(writes)-1].state, entries)
}

// respond releases the messages that waited for the disk.
func (m *member) respond(writes []write) error {
	for _, w := range writes {
		m.unwritten -= dataSize(w.entries)
		if w.snapshot != nil {
			m.applied = max(m.applied, w.snapshot.Metadata.GetIndex())
			if err := m.setMembership(m.store.Membership()); err != nil {
				return err
			}
		}
		for _, response := range w.responses {
			if response.GetTo() == m.id {
				m.step(response)
			} else {
				m.send(response)
			}
		}
	}
	m.advance()
	m.progress.Broadcast()
	return nil
}

func dataSize(entries []*raftpb.Entry) (size int) {
	for _, entry := range entries {
		size += len(entry.Data)
	}
	return size
}
