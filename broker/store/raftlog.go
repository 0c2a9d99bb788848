package store

import (
	"fmt"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/warren-mq/warren/broker/store/index"
	"github.com/warren-mq/warren/internal/chans"
)

var _ raft.Storage = (*Store)(nil)

// A place says where an entry's frame is.
type place struct {
	at   index.Position
	term uint64
	size uint32
}

// raftLog is what is kept in memory of the Raft log. Its entries and its end are all durable.
type raftLog struct {
	Hard     hardState      `json:"hardState"`
	Base     uint64         `json:"base"` // the index before the first entry
	BaseTerm uint64         `json:"baseTerm"`
	End      index.Position `json:"end"` // where recovery reads on from
	places   []place        // never overwritten, so that a checkpoint can share them
}

func (l *raftLog) last() uint64 { return l.Base + uint64(len(l.places)) }

func (l *raftLog) place(i uint64) place { return l.places[i-l.Base-1] }

func (l *raftLog) term(i uint64) (uint64, error) {
	switch {
	case i < l.Base:
		return 0, raft.ErrCompacted
	case i == l.Base:
		return l.BaseTerm, nil
	case i > l.last():
		return 0, raft.ErrUnavailable
	}
	return l.place(i).term, nil
}

// put records entry i, which is at most one past the last, and drops those after it.
func (l *raftLog) put(i uint64, p place) {
	if i <= l.last() {
		l.places = slices.Clip(l.places[:i-l.Base-1])
	}
	l.places = append(l.places, p)
}

// trim forgets the entries up to base.
func (l *raftLog) trim(base uint64) {
	if base > l.Base {
		l.Base, l.BaseTerm, l.places = base, l.place(base).term, slices.Clone(l.places[base-l.Base:])
	}
}

// segmentAfter is the oldest segment that the entries after i need.
func (l *raftLog) segmentAfter(i uint64) uint32 {
	if i < l.last() {
		return l.place(i + 1).at.Segment()
	}
	return l.End.Segment()
}

// InitialState implements raft.Storage. The configuration is as of Applied.
func (s *Store) InitialState() (*raftpb.HardState, *raftpb.ConfState, error) {
	s.logMu.Lock()
	defer s.logMu.Unlock()
	hard := s.log.Hard
	hard.Commit = max(hard.Commit, s.appliedState.Applied)
	return &raftpb.HardState{Term: &hard.Term, Vote: &hard.Vote, Commit: &hard.Commit}, s.appliedState.membership().Conf, nil
}

// FirstIndex implements raft.Storage.
func (s *Store) FirstIndex() (uint64, error) {
	s.logMu.Lock()
	defer s.logMu.Unlock()
	return s.log.Base + 1, nil
}

// LastIndex implements raft.Storage.
func (s *Store) LastIndex() (uint64, error) {
	s.logMu.Lock()
	defer s.logMu.Unlock()
	return s.log.last(), nil
}

// Term implements raft.Storage.
func (s *Store) Term(i uint64) (uint64, error) {
	s.logMu.Lock()
	defer s.logMu.Unlock()
	return s.log.term(i)
}

// Snapshot implements raft.Storage, with metadata alone: see OpenSnapshot.
func (s *Store) Snapshot() (*raftpb.Snapshot, error) {
	s.logMu.Lock()
	defer s.logMu.Unlock()
	return &raftpb.Snapshot{Metadata: s.appliedState.metadata()}, nil
}

// Entries implements raft.Storage. It reads from disk.
func (s *Store) Entries(lo, hi, maxSize uint64) ([]*raftpb.Entry, error) {
	var entries []*raftpb.Entry
	var size uint64
	for i := lo; i < hi; i++ {
		s.logMu.Lock()
		p, err := s.log.lookup(i)
		s.logMu.Unlock()
		if err != nil {
			return nil, err
		}
		if i > lo && size+uint64(p.size-entryOverhead) > maxSize {
			break
		}
		entry, err := s.readEntry(i, p)
		if err != nil {
			return nil, err
		}
		size += uint64(proto.Size(entry))
		if i > lo && size > maxSize {
			break
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func (l *raftLog) lookup(i uint64) (place, error) {
	if i <= l.Base {
		return place{}, raft.ErrCompacted
	} else if i > l.last() {
		return place{}, raft.ErrUnavailable
	}
	return l.place(i), nil
}

func (s *segmentSet) readEntry(i uint64, p place) (*raftpb.Entry, error) {
	s.mu.RLock()
	file := s.acquire(p.at.Segment())
	s.mu.RUnlock()
	if file == nil {
		return nil, raft.ErrCompacted
	}
	defer file.Release()
	offset := p.at.Offset()
	frame, err := file.Frames(offset, offset+int64(p.size)).Next()
	if err != nil {
		return nil, s.noteDamage(p.at.Segment(), err)
	}
	entry, err := decodeEntry(frame.Body)
	if err != nil || frame.Kind != kindEntry || entry.GetIndex() != i || entry.GetTerm() != p.term {
		return nil, s.noteDamage(p.at.Segment(), file.Damage(offset, fmt.Sprintf("entry %d is not there", i)))
	}
	return entry, nil
}

// Retain asks that entries from index on stay readable for followers, as far as
// limit bytes behind the log's end and while the volume has room. Until it is
// called, applied entries go at each checkpoint. It is cheap.
func (s *Store) Retain(index uint64, limit int64) {
	s.logMu.Lock()
	defer s.logMu.Unlock()
	if index != s.retainFrom || limit != s.retainLimit {
		s.retainFrom, s.retainLimit = index, limit
		chans.Signal(s.changed)
	}
}

// expendable is the last entry that nobody needs. It needs logMu.
func (s *Store) expendable(short bool) uint64 {
	// An entry also costs memory, so tiny ones count for more than their size.
	const leastCost = 512
	base := s.appliedState.Applied
	if short {
		return base
	}
	for i, room := s.log.last(), s.retainLimit; i > s.log.Base && i >= s.retainFrom; i-- {
		room -= max(int64(s.log.place(i).size), leastCost)
		if room < 0 {
			break
		}
		base = min(base, i-1)
	}
	for outgoing := range s.outgoing {
		base = min(base, outgoing.image.Applied)
	}
	return max(base, s.log.Base)
}
