package store

import (
	"errors"

	"github.com/warren-mq/warren/broker/store/index"
	"github.com/warren-mq/warren/internal/chans"
)

// newActiveSegment makes a durable, empty log segment.
func (s *Store) newActiveSegment() (activeSegment, error) {
	id, w, err := s.createLogSegment()
	if err != nil {
		return activeSegment{}, err
	}
	err = w.Sync()
	if err == nil {
		err = s.dir.Sync()
	}
	if err != nil {
		return activeSegment{}, errors.Join(err, s.destroy(w.File))
	}
	return activeSegment{Writer: w, id: id, sealed: true}, nil
}

// roll moves on to a new segment. The old one names it, so that recovery
// notices if it goes missing.
func (s *Store) roll() error {
	if err := s.active.Reserve(stateFrame); err != nil {
		return err
	}
	next, err := s.nextSegment()
	if err != nil {
		return err
	}
	s.active.Add(kindNext, le.AppendUint32(nil, next.id), nil)
	if err := s.active.Sync(); err != nil {
		next.File.Release()
		return s.fail(err)
	}
	s.add(next.id, next.File)
	next.written = s.active.written
	s.active = next
	s.logMu.Lock()
	s.log.End = index.At(next.id, next.Offset())
	s.logMu.Unlock()
	s.rolled.Store(true)
	chans.Signal(s.urgent)
	return nil
}

// prepareSegment makes the next segment of a log that has just filled one, which
// takes two syncs off the path of a confirm. It needs maintenanceMu.
func (s *Store) prepareSegment() error {
	if !s.rolled.Swap(false) || s.prepared.Load() != nil {
		return nil
	}
	next, err := s.newActiveSegment()
	if err == nil {
		s.prepared.Store(&next)
	} else if isFull(err) {
		return nil // The append that needs it can draw on the ballast.
	}
	return err
}

// nextSegment is the prepared one, unless a snapshot or a new format has overtaken that.
func (s *Store) nextSegment() (activeSegment, error) {
	if next := s.prepared.Swap(nil); next != nil {
		if next.id > s.active.id && next.File.Format == s.currentFormat() {
			return *next, nil
		}
		if err := s.destroy(next.File); err != nil {
			return activeSegment{}, err
		}
	}
	return s.newActiveSegment()
}

func (s *Store) dropPreparedSegment() error {
	if next := s.prepared.Swap(nil); next != nil {
		return s.destroy(next.File)
	}
	return nil
}
