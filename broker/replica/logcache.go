package replica

import (
	"errors"
	"slices"
	"sync"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/warren-mq/warren/broker/internal/buffers"
)

const (
	// maxCacheSize bounds the applied entries that stay in memory for slow followers.
	maxCacheSize = 12 << 20
	// fetchSize is how much is read from disk at a time for a follower that is further behind.
	fetchSize = 4 << 20
)

// logCache is the store as Raft sees it. The member's lock guards it.
//
// Raft reads its log under that lock, so the cache keeps it off the disk. The
// newest entries are in memory, in buffers that the cache owns. Older ones that
// a follower needs are fetched in the background, and Raft is asked to try
// again. Only the replay of the log after a restart reads the disk directly.
type logCache struct {
	raft.Storage
	entries []*raftpb.Entry
	size    int
	refs    sendRefs

	// applying is the entries that the store is applying. A checkpoint may drop them from
	// the store's log before Raft learns that they are applied, and Raft panics if they are gone.
	applying []*raftpb.Entry
	applied  uint64 // the last entry that Raft knows to be applied

	fetches    []*fetch
	startFetch func(*fetch)
	// fetching says that the last call of Entries failed only because a fetch is under way.
	fetching bool
}

// fetch is a read of applied entries, from first up to but not including limit.
type fetch struct {
	first, limit uint64
	done         bool
	entries      []*raftpb.Entry // empty if the read failed
}

// covers says that the fetch has an entry, or has been asked for it.
func (f *fetch) covers(index uint64) bool {
	return index == f.first || len(entriesFrom(f.entries, index)) > 0
}

// entriesFrom returns the part of consecutive entries that starts at an index, if they hold it.
func entriesFrom(entries []*raftpb.Entry, index uint64) []*raftpb.Entry {
	if len(entries) == 0 || index-entries[0].GetIndex() >= uint64(len(entries)) {
		return nil
	}
	return entries[index-entries[0].GetIndex():]
}

// limitEntries copies up to count entries, which fit in maxSize unless there is only one.
func limitEntries(entries []*raftpb.Entry, count, maxSize uint64) []*raftpb.Entry {
	var size uint64
	for i, entry := range entries {
		size += uint64(len(entry.Data))
		if uint64(i) == count || size > maxSize && i > 0 {
			return slices.Clone(entries[:i])
		}
	}
	return slices.Clone(entries)
}

// add appends entries, replacing any at or after the first one's index.
func (c *logCache) add(entries []*raftpb.Entry) {
	for last := len(c.entries) - 1; last >= 0 && c.entries[last].GetIndex() >= entries[0].GetIndex(); last-- {
		c.size -= cap(c.entries[last].Data)
		c.entries[last], c.entries = nil, c.entries[:last]
	}
	for _, entry := range entries {
		c.size += cap(entry.Data)
	}
	c.entries = append(c.entries, entries...)
}

// trim lets go of applied entries: those that were sent, and others if the cache is too large.
func (c *logCache) trim(sent uint64) {
	for len(c.entries) > 0 {
		entry := c.entries[0]
		if entry.GetIndex() > c.applied || entry.GetIndex() > sent && c.size <= maxCacheSize {
			return
		}
		c.entries[0], c.entries = nil, c.entries[1:]
		c.size -= cap(entry.Data)
		if !c.refs.holds(entry) {
			buffers.Recycle(entry.Data)
		}
	}
}

// reset empties the cache, as a snapshot that ends at that index replaces the log.
func (c *logCache) reset(index uint64) {
	c.entries, c.size, c.applying, c.applied = nil, 0, nil, index
}

// FirstIndex implements raft.Storage.
func (c *logCache) FirstIndex() (uint64, error) {
	first, err := c.Storage.FirstIndex()
	if len(c.applying) > 0 {
		first = min(first, c.applying[0].GetIndex())
	}
	return first, err
}

func (c *logCache) inMemory(index uint64) []*raftpb.Entry {
	if entries := entriesFrom(c.entries, index); len(entries) > 0 {
		return entries
	}
	return entriesFrom(c.applying, index)
}

// Term implements raft.Storage.
func (c *logCache) Term(index uint64) (uint64, error) {
	if entries := c.inMemory(index); len(entries) > 0 {
		return entries[0].GetTerm(), nil
	}
	return c.Storage.Term(index)
}

// Entries implements raft.Storage.
func (c *logCache) Entries(lo, hi, maxSize uint64) ([]*raftpb.Entry, error) {
	c.fetching = false
	if entries := c.inMemory(lo); len(entries) > 0 {
		return limitEntries(entries, hi-lo, maxSize), nil
	}
	if lo <= c.applied {
		return c.fetched(lo, hi, maxSize)
	}
	entries, err := c.Storage.Entries(lo, hi, maxSize)
	if err != nil && !errors.Is(err, raft.ErrUnavailable) {
		return nil, raft.ErrCompacted // Raft panics at any other error, and the store has reported any damage.
	}
	return entries, err
}

// fetched serves applied entries from a fetch, or starts one. Raft has no way to
// wait for entries, so it is told that they are gone. It then asks for a
// snapshot to send in their place, and Snapshot tells it to try again later.
func (c *logCache) fetched(lo, hi, maxSize uint64) ([]*raftpb.Entry, error) {
	i := slices.IndexFunc(c.fetches, func(f *fetch) bool { return f.covers(lo) })
	if i < 0 && len(c.fetches) < MaxMembers {
		f := &fetch{first: lo, limit: c.applied + 1}
		c.fetches = append(c.fetches, f)
		c.startFetch(f)
	}
	if i < 0 || !c.fetches[i].done {
		c.fetching = true
		return nil, raft.ErrCompacted
	}
	rest := entriesFrom(c.fetches[i].entries, lo)
	entries := limitEntries(rest, hi-lo, maxSize)
	if len(entries) == len(rest) && len(rest) > 0 {
		c.fetches = slices.Delete(c.fetches, i, i+1)
	}
	if len(entries) == 0 {
		return nil, raft.ErrCompacted // The read failed, so only a snapshot can help.
	}
	return entries, nil
}

// dropFetches lets go of finished fetches that hold none of the entries that followers need next.
func (c *logCache) dropFetches(needed []uint64) {
	c.fetches = slices.DeleteFunc(c.fetches, func(f *fetch) bool { return f.done && !slices.ContainsFunc(needed, f.covers) })
}

// Snapshot implements raft.Storage.
func (c *logCache) Snapshot() (*raftpb.Snapshot, error) {
	if c.fetching {
		c.fetching = false
		return nil, raft.ErrSnapshotTemporarilyUnavailable
	}
	return c.Storage.Snapshot()
}

// sendRefs counts the messages in which each entry waits to be sent, so that its buffer is not reused before then.
type sendRefs struct {
	mu     sync.Mutex
	counts map[*raftpb.Entry]int
}

func (r *sendRefs) add(entries []*raftpb.Entry, delta int) {
	if len(entries) == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.counts == nil {
		r.counts = map[*raftpb.Entry]int{}
	}
	for _, entry := range entries {
		r.counts[entry] += delta
		if r.counts[entry] == 0 {
			delete(r.counts, entry)
		}
	}
}

func (r *sendRefs) holds(entry *raftpb.Entry) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.counts[entry] > 0
}
