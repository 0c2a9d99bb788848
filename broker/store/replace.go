package store

import (
	"errors"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/warren-mq/warren/broker/store/index"
	"github.com/warren-mq/warren/broker/store/segment"
	"github.com/warren-mq/warren/internal/chans"
)

// Found atomically starts a group from whatever the folder holds: nothing, or a
// survivor's whole log. The result is a snapshot one entry and one term past the
// old log, with this membership. Raft must not be running, and any error is final.
func (s *Store) Found(id Identity, members Membership) error {
	defer s.exclusively()()
	if err := s.applyRest(func(_ uint64, err error) error { return err }); err != nil {
		return s.fail(err)
	}
	h := appliedState{Identity: id, Level: s.appliedState.Level, Applied: s.appliedState.Applied + 1, AppliedTerm: max(s.appliedState.AppliedTerm, s.log.Hard.Term) + 1}
	h.setMembership(members)
	return s.fail(s.replace(h, hardState{Term: h.AppliedTerm}, s.index, s.segments))
}

// Reset atomically discards everything and records a new identity, with which to
// join a group. Raft must not be running.
func (s *Store) Reset(id Identity) error {
	defer s.exclusively()()
	return s.replace(appliedState{Identity: id}, hardState{}, s.newIndex(), nil)
}

// Install atomically and durably replaces the log, state and membership with the
// snapshot, and stores the hard state (which may be nil) with it. Applying an
// entry that the snapshot covers does nothing.
func (s *Store) Install(in *Incoming, state *raftpb.HardState) error {
	defer s.exclusively()()
	if in.index == nil {
		return errors.New("the snapshot was already installed or discarded")
	}
	h := in.appliedState
	h.Identity = s.Identity()
	if err := s.replace(h, s.log.Hard.updated(state), in.index, in.segments); err != nil {
		if !errors.Is(err, ErrFull) {
			in.abandon() // the checkpoint on disk may be the new one
		}
		return err
	}
	in.index, in.segments = nil, nil
	return nil
}

// exclusively holds off appends and maintenance until the result is called.
func (s *Store) exclusively() func() {
	s.maintenanceMu.Lock()
	s.appendMu.Lock()
	return func() {
		s.appendMu.Unlock()
		s.maintenanceMu.Unlock()
	}
}

// replace puts another state in force, with an empty log after it.
func (s *Store) replace(h appliedState, hard hardState, state *index.Index, segments map[uint32]*segment.File) error {
	if err := s.usable(); err != nil {
		return err
	}
	s.raiseFormat(formatOf(h.Level))
	next, err := s.newActiveSegment()
	if isFull(err) {
		err = s.ballast.use(forCheckpoint, segment.HeaderSize, func() (err error) {
			next, err = s.newActiveSegment()
			return err
		})
	}
	if err != nil {
		return s.failUnlessFull(err)
	}
	hard.Commit = h.Applied
	next.written = hard
	s.applyMu.Lock()
	view := state.View()
	s.applyMu.Unlock()
	defer view.Close()
	kept := map[uint32]*segment.File{next.id: next.File}
	for id, file := range segments {
		if view.Needs(id) {
			kept[id] = file
		}
	}
	log := raftLog{Hard: hard, Base: h.Applied, BaseTerm: h.AppliedTerm, End: index.At(next.id, next.Offset())}
	im := image{manifest: manifest{appliedState: h, Log: log}, view: view}
	im.Segments, _ = list(kept, func(uint32) bool { return true })
	if err := s.writeCheckpoint(&im); err != nil {
		next.File.Release() // the next start removes it, unless the checkpoint took
		return s.failUnlessFull(err)
	}

	s.applyMu.Lock()
	s.mu.Lock()
	s.logMu.Lock()
	old, oldIndex := s.segments, s.index
	s.index, s.segments, s.appliedState, s.log, s.active, s.replayCost = state, kept, h, log, next, 0
	s.level.Store(uint32(h.Level))
	s.meter = nil
	s.logMu.Unlock()
	s.mu.Unlock()
	s.applyMu.Unlock()
	if oldIndex != state {
		oldIndex.Close()
	}
	for id, file := range old {
		if kept[id] == nil {
			s.damaged.remove(id)
			err = errors.Join(err, s.destroy(file))
		}
	}
	chans.Signal(s.changed)
	_ = s.fail(err) // the new state is in force all the same
	return nil
}
