package store

import (
	"errors"
	"strings"

	"github.com/warren-mq/warren/broker/store/segment"
)

// holdsEntries reports whether a segment is part of the log from segment first on.
func holdsEntries(id uint32, file *segment.File, first uint32) bool {
	return id >= first && strings.HasSuffix(file.Name, logSuffix)
}

// checkpoint records the state, so that recovery can start from here, and then
// removes the segments that are no longer needed. It needs maintenanceMu.
func (s *Store) checkpoint(short bool) error {
	s.mu.RLock()
	s.logMu.Lock()
	s.log.trim(s.expendable(short))
	im := image{manifest: manifest{appliedState: s.appliedState, Log: s.log}}
	covered := s.replayCost
	s.logMu.Unlock()
	im.view = s.index.View()
	first := im.Log.segmentAfter(im.Log.Base)
	var dead []uint32
	im.Segments, dead = list(s.segments, func(id uint32) bool {
		return s.index.LiveIn(id) > 0 || holdsEntries(id, s.segments[id], first)
	})
	s.mu.RUnlock()

	if err := s.writeCheckpoint(&im); err != nil {
		return err
	}
	s.logMu.Lock()
	s.replayCost -= covered
	s.logMu.Unlock()
	return s.remove(dead...)
}

// writeCheckpoint replaces the checkpoint atomically. The segments that the
// image lists must be durable, and their names too.
func (s *Store) writeCheckpoint(im *image) error {
	err := s.stageCheckpoint(im)
	if isFull(err) && s.ballast.shedAll() {
		err = s.stageCheckpoint(im)
	}
	if err != nil {
		return err
	}
	return s.fail(s.dir.Sync())
}

func (s *Store) stageCheckpoint(im *image) error {
	w, err := segment.Create(s.dir, checkpointTemp, max(s.currentFormat(), formatOf(im.Level)))
	if err != nil {
		return err
	}
	if err = im.write(w.Encoder, w.Pace); err == nil {
		err = w.Sync()
	}
	if err == nil {
		err = s.dir.Rename(checkpointTemp, checkpointName)
	}
	if err != nil {
		return errors.Join(err, s.destroy(w.File))
	}
	w.File.Release()
	s.checkpointSize.Store(w.Offset())
	return nil
}
