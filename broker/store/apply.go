package store

import (
	"fmt"
	"slices"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/internal/chans"
)

var (
	_ journal.State  = (*Store)(nil)
	_ journal.Source = (*Store)(nil)
)

// Apply adds committed entries, already appended, to the state. It may read and
// write pages of the index, and keeps nothing of them. Changes of configuration go to ApplyMembership instead.
func (s *Store) Apply(entries ...*raftpb.Entry) error {
	for _, entry := range entries {
		var batch []byte
		if entry.GetType() == raftpb.EntryNormal {
			batch = entry.GetData()
		}
		if err := s.apply(entry.GetIndex(), batch, nil); err != nil {
			return err
		}
	}
	return nil
}

// ApplyMembership applies the configuration change at index, given its outcome. It never waits for the disk.
func (s *Store) ApplyMembership(index uint64, members Membership) error {
	return s.apply(index, nil, &members)
}

func (s *Store) apply(i uint64, batch []byte, members *Membership) error {
	if len(batch) > 0 {
		s.applyMu.Lock()
		defer s.applyMu.Unlock()
	}
	s.logMu.Lock()
	defer s.logMu.Unlock()
	applied := s.appliedState.Applied
	if i <= applied {
		return nil // A snapshot overtook it.
	}
	p, err := s.log.lookup(i)
	if err != nil || i != applied+1 || (len(batch) > 0 && int(p.size) != entryOverhead+len(batch)) {
		return s.fail(fmt.Errorf("entry %d is not the one stored after %d", i, applied))
	}
	if len(batch) > 0 {
		s.logMu.Unlock()
		err := s.Err()
		if err == nil {
			err = s.index.Apply(batch, p.at+entryOverhead)
		}
		s.logMu.Lock()
		if err != nil {
			return s.fail(fmt.Errorf("entry %d: %w", i, err))
		}
		s.raiseLevel(s.index.RaisedTo())
	}
	s.appliedState.Applied, s.appliedState.AppliedTerm = i, p.term
	if members != nil {
		s.appliedState.setMembership(*members)
	}
	chans.Signal(s.changed)
	return nil
}

// applyRest applies the whole log, committed or not, and leaves the membership as it is.
func (s *Store) applyRest(tolerate func(i uint64, err error) error) error {
	for i := s.appliedState.Applied + 1; i <= s.log.last(); i++ {
		entry, err := s.readEntry(i, s.log.place(i))
		if err != nil {
			if err := tolerate(i, err); err != nil {
				return err
			}
			entry = &raftpb.Entry{Index: &i}
		}
		if err := s.Apply(entry); err != nil {
			return err
		}
	}
	return nil
}

// Metadata implements journal.State.
func (s *Store) Metadata(visit func(key string, value []byte)) {
	s.currentIndex().Metadata().Visit(visit)
}

// Lanes implements journal.State.
func (s *Store) Lanes() []journal.LaneInfo { return s.currentIndex().Lanes() }

// appliedState is what is known of the group as of the last applied entry.
type appliedState struct {
	Identity    Identity          `json:"identity"`
	Salvaged    bool              `json:"salvaged,omitempty"`
	Level       journal.Level     `json:"level,omitempty"` // zero stands for Level1, which had no such field
	Applied     uint64            `json:"applied"`
	AppliedTerm uint64            `json:"appliedTerm"`
	Conf        *raftpb.ConfState `json:"conf,omitempty"`
	Roster      []byte            `json:"roster,omitempty"`
}

func (h *appliedState) setMembership(members Membership) {
	h.Conf, h.Roster = proto.CloneOf(members.Conf), slices.Clone(members.Roster)
}

func (h appliedState) membership() Membership {
	return Membership{Conf: raftpb.EnsureConfState(proto.CloneOf(h.Conf)), Roster: slices.Clone(h.Roster)}
}

func (h appliedState) metadata() *raftpb.SnapshotMetadata {
	return &raftpb.SnapshotMetadata{ConfState: h.membership().Conf, Index: &h.Applied, Term: &h.AppliedTerm}
}

func (s *Store) lastApplied() appliedState {
	s.logMu.Lock()
	defer s.logMu.Unlock()
	return s.appliedState
}

// Applied is the index of the last applied entry.
func (s *Store) Applied() uint64 { return s.lastApplied().Applied }

// Membership is the group as of Applied.
func (s *Store) Membership() Membership { return s.lastApplied().membership() }

// Identity returns what Found or Reset recorded.
func (s *Store) Identity() Identity { return s.lastApplied().Identity }

// Salvaged reports that the folder was made by Salvage, and must not act as its
// former self: call Found before starting Raft on it.
func (s *Store) Salvaged() bool { return s.lastApplied().Salvaged }
