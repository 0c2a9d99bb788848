package replica

import (
	"errors"
	"sync"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
)

// maxCacheSize bounds the applied entries that stay in memory for slow followers.
const maxCacheSize = 12 << 20

// tail is the store as Raft sees it, with the newest entries kept in memory, so
// that neither applying them nor sending them reads the disk. It owns their
// buffers. The member's lock guards it.
type tail struct {
	raft.Storage
	entries []*raftpb.Entry
	size    int
	pins    pins
}

// add appends entries, replacing any at or after the first one's index.
func (t *tail) add(entries []*raftpb.Entry) {
	for last := len(t.entries) - 1; last >= 0 && t.entries[last].GetIndex() >= entries[0].GetIndex(); last-- {
		t.size -= cap(t.entries[last].Data)
		t.entries[last], t.entries = nil, t.entries[:last]
	}
	for _, entry := range entries {
		t.size += cap(entry.Data)
	}
	t.entries = append(t.entries, entries...)
}

// trim lets go of applied entries: those that were sent, and others if it is too large.
func (t *tail) trim(applied, sent uint64) {
	for len(t.entries) > 0 {
		entry := t.entries[0]
		if entry.GetIndex() > applied || entry.GetIndex() > sent && t.size <= maxCacheSize {
			return
		}
		t.entries[0], t.entries = nil, t.entries[1:]
		t.size -= cap(entry.Data)
		if !t.pins.holds(entry) {
			recycleBuffer(entry.Data)
		}
	}
}

func (t *tail) clear() { t.entries, t.size = nil, 0 }

func (t *tail) position(index uint64) (int, bool) {
	if len(t.entries) == 0 {
		return 0, false
	}
	position := index - t.entries[0].GetIndex()
	return int(position), position < uint64(len(t.entries))
}

// Term implements raft.Storage.
func (t *tail) Term(index uint64) (uint64, error) {
	if position, ok := t.position(index); ok {
		return t.entries[position].GetTerm(), nil
	}
	return t.Storage.Term(index)
}

// Entries implements raft.Storage.
func (t *tail) Entries(lo, hi, maxSize uint64) ([]*raftpb.Entry, error) {
	first, ok := t.position(lo)
	if !ok {
		return t.read(lo, hi, maxSize)
	}
	var entries []*raftpb.Entry
	var size uint64
	for _, entry := range t.entries[first : first+int(hi-lo)] {
		if size += uint64(len(entry.Data)); size > maxSize && len(entries) > 0 {
			break
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func (t *tail) read(lo, hi, maxSize uint64) ([]*raftpb.Entry, error) {
	entries, err := t.Storage.Entries(lo, hi, maxSize)
	if err != nil && !errors.Is(err, raft.ErrUnavailable) {
		return nil, raft.ErrCompacted // Raft panics at any other error, and the store has reported any damage
	}
	return entries, err
}

// pins counts the messages in which each entry waits to be sent.
type pins struct {
	mu     sync.Mutex
	counts map[*raftpb.Entry]int
}

func (p *pins) add(entries []*raftpb.Entry, delta int) {
	if len(entries) == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.counts == nil {
		p.counts = map[*raftpb.Entry]int{}
	}
	for _, entry := range entries {
		if p.counts[entry] += delta; p.counts[entry] == 0 {
			delete(p.counts, entry)
		}
	}
}

func (p *pins) holds(entry *raftpb.Entry) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.counts[entry] > 0
}
