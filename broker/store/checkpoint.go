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
	s.applyMu.Lock()
	if err := s.Err(); err != nil { // An entry may be half applied.
		s.applyMu.Unlock()
		return err
	}
	view := s.index.View()
	defer view.Close()
	s.mu.RLock()
	s.logMu.Lock()
	s.log.trim(s.expendable(short))
	im := image{manifest: manifest{appliedState: s.appliedState, Log: s.log}, view: view}
	covered := s.replayCost
	s.logMu.Unlock()
	s.applyMu.Unlock()
	first := im.Log.segmentAfter(im.Log.Base)
	var dead []uint32
	im.Segments, dead = list(s.segments, func(id uint32) bool {
		return view.Needs(id) || holdsEntries(id, s.segments[id], first)
	})
	s.mu.RUnlock()

	if err := s.writeCheckpoint(&im); err != nil {
		return err
	}
	s.logMu.Lock()
	s.replayCost -= covered
	s.logMu.Unlock()
	return s.retire(dead, short)
}

// checkpointCost is about the most that a checkpoint takes.
func checkpointCost(indexSize int64, entries, segments int) int64 {
	const fixed, perSegment = 1 << 10, 128
	return fixed + indexSize + placeSize*int64(entries) + perSegment*int64(segments)
}

// writeCheckpoint replaces the checkpoint atomically. The segments that the
// image lists must be durable, and their names too.
func (s *Store) writeCheckpoint(im *image) error {
	size := checkpointCost(im.view.EncodedSize, len(im.Log.places), len(im.Segments))
	w, err := s.createWithRoom(checkpointTemp, size, forCheckpoint)
	if err != nil {
		return err
	}
	err = im.write(w.Encoder, w.Pace)
	if err == nil {
		err = w.Finish()
	}
	if err == nil {
		err = s.dir.Rename(checkpointTemp, checkpointName)
	}
	if err != nil {
		return errors.Join(err, s.destroy(w.File))
	}
	w.File.Release()
	s.checkpointSize.Store(w.Offset())
	return s.fail(s.dir.Sync())
}

// createWithRoom makes a file and sets room aside for it. That comes out of the
// ballast if it would otherwise come out of the reserve.
func (s *Store) createWithRoom(name string, size int64, p purpose) (w *segment.Writer, err error) {
	create := func() (err error) {
		w, err = segment.Create(s.dir, name, s.currentFormat())
		if err != nil {
			return err
		}
		if err := w.Reserve(size); err != nil {
			return errors.Join(err, s.destroy(w.File))
		}
		return nil
	}
	space, err := s.dir.Space()
	if err != nil {
		return nil, err
	}
	if space.Free-size > s.options.DiskReserve(space.Total)+s.segmentSize {
		if err := create(); !isFull(err) {
			return w, err
		}
	}
	err = s.ballast.use(p, size+segment.HeaderSize, create)
	return w, err
}
