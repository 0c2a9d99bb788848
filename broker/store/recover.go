package store

import (
	"errors"
	"maps"
	"slices"

	"github.com/warren-mq/warren/broker/store/btree"
	"github.com/warren-mq/warren/broker/store/disk"
	"github.com/warren-mq/warren/broker/store/segment"
)

// A recovery reads a folder into a Store, and writes nothing.
type recovery struct {
	*Store
	tolerate func(damage error) error // returns nil to go on past it

	names   []string
	written []uint32         // the log segments that were appended to
	unsure  map[uint32]int64 // in each replayed segment, where the last append began
	skipped bool             // damage has been passed over since the last entry
}

// recover reads the folder and, only if it is sound, repairs what a crash left.
func (s *Store) recover() error {
	// A killed process may have left names that a power cut would still undo.
	if err := s.dir.Sync(); err != nil {
		return err
	}
	r := recovery{Store: s, tolerate: refuse}
	if err := r.listFiles(); err != nil {
		return err
	}
	if r.isNew() {
		if err := r.removeStrays(); err != nil {
			return err
		}
		return s.replace(appliedState{}, hardState{}, s.index, nil)
	}
	segments, err := r.loadCheckpoint()
	if err != nil {
		return err
	}
	if err := r.openListed(segments); err != nil {
		return err
	}
	// Raft is about to ask for these, and has no way to report damage.
	for i := s.appliedState.Applied + 1; i <= s.log.last(); i++ {
		if _, err := s.readEntry(i, s.log.place(i)); err != nil {
			return err
		}
	}
	if err := r.replay(); err != nil {
		return err
	}
	if err := r.removeStrays(); err != nil {
		return err
	}
	if err := checkWritable(s.dir); err != nil && !isFull(err) {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(r.unsure)) {
		w, err := segment.Reopen(s.segments[id], r.unsure[id])
		if err != nil {
			return err
		}
		s.active = activeSegment{Writer: w, id: id, written: s.log.Hard}
	}
	if err := s.active.Reserve(closingRoom); !isFull(err) {
		return err
	}
	return nil
}

// checkWritable finds out now, and not when the first segment is full, whether files can be made.
func checkWritable(dir disk.Dir) error {
	file, err := dir.Create(checkpointTemp)
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), dir.Remove(checkpointTemp))
}

func (r *recovery) listFiles() (err error) {
	r.names, err = r.dir.List()
	if err != nil {
		return err
	}
	r.unsure = map[uint32]int64{}
	for _, name := range r.names {
		id, isLog := segmentID(name, logSuffix)
		if isLog {
			var blank bool
			blank, err = segment.Blank(r.dir, name)
			if !blank {
				r.written = append(r.written, id)
			}
		} else if name == ballastName {
			var size int64
			size, err = fileSize(r.dir, name)
			r.ballast.size.Store(size)
		}
		if err != nil {
			return err
		}
		if id, ok := storedSegment(name); ok {
			r.lastID.Store(max(id, r.lastID.Load()))
		}
	}
	return nil
}

// storedSegment returns the number of a log or data segment.
func storedSegment(name string) (uint32, bool) {
	if id, ok := segmentID(name, logSuffix); ok {
		return id, true
	}
	return segmentID(name, dataSuffix)
}

func isStoredSegment(name string) bool {
	_, ok := storedSegment(name)
	return ok
}

func fileSize(dir disk.Dir, name string) (int64, error) {
	file, err := dir.Open(name)
	if err != nil {
		return 0, err
	}
	size, err := file.Size()
	return size, errors.Join(err, file.Close())
}

// isNew reports whether the folder holds at most what a first start, cut short, leaves.
func (r *recovery) isNew() bool {
	return r.writtenLogAfter(0) == 0 && !slices.ContainsFunc(r.names, func(name string) bool {
		_, isData := segmentID(name, dataSuffix)
		return isData || name == checkpointName
	})
}

// writtenLogAfter returns the first log segment after id that was appended to, or zero.
func (r *recovery) writtenLogAfter(id uint32) (first uint32) {
	for _, other := range r.written {
		if other > id && (first == 0 || other < first) {
			first = other
		}
	}
	return first
}

// loadCheckpoint tolerates nothing: see rebuild.
func (r *recovery) loadCheckpoint() ([]listed, error) {
	file, err := segment.Open(r.dir, checkpointName)
	if err != nil {
		return nil, err
	}
	defer file.Release()
	r.checkpointSize.Store(file.Size())
	in := imageReader{index: r.index, renumber: func(id uint32) uint32 { return id }}
	err = file.Walk(segment.HeaderSize, refuse, func(frame segment.Frame) (bool, error) {
		if err := in.take(frame); errors.Is(err, btree.ErrUnreadable) {
			return false, err
		} else if err != nil {
			return false, file.Damage(frame.Offset, err.Error())
		}
		return true, nil
	})
	if err != nil {
		return nil, err
	}
	if !in.done {
		return nil, file.Damage(file.Size(), "it ends early")
	}
	if in.Applied < in.Log.Base || in.Applied > in.Log.last() || in.Log.End.Segment() == 0 {
		return nil, file.Damage(segment.HeaderSize, "its state is outside its log")
	}
	r.appliedState, r.log = in.appliedState, in.Log
	r.level.Store(uint32(in.Level))
	r.raiseFormat(file.Format)
	return in.Segments, nil
}

func (r *recovery) openListed(segments []listed) error {
	for _, entry := range segments {
		file, err := r.openSegment(entry.ID, entry.Name)
		if err != nil {
			return err
		}
		// Of the active segment, the checkpoint saw only the beginning.
		if file == nil || holdsEntries(entry.ID, file, r.log.End.Segment()) {
			continue
		}
		if file.Size() >= entry.Size {
			file.SetSize(entry.Size)
		} else if err := r.tolerate(file.Damage(file.Size(), "it ends early")); err != nil {
			return err
		}
	}
	return nil
}

// openSegment puts a segment in the set. It returns nil for damage that is tolerated.
func (r *recovery) openSegment(id uint32, name string) (*segment.File, error) {
	if file := r.segments[id]; file != nil {
		return file, nil
	}
	if named, ok := storedSegment(name); !ok || named != id {
		return nil, r.tolerate(&segment.DamageError{Path: r.dir.Path(checkpointName), Reason: "it lists a file that is no segment"})
	}
	file, err := segment.Open(r.dir, name)
	if segment.IsDamage(err) {
		return nil, r.tolerate(err)
	} else if err != nil {
		return nil, err
	}
	r.segments[id] = file
	r.raiseFormat(file.Format)
	return file, nil
}

// removeStrays deletes what a crash left half made or half removed.
func (r *recovery) removeStrays() error {
	for _, name := range r.names {
		if id, ok := storedSegment(name); (ok && r.segments[id] == nil) || isSpare(name) || name == checkpointTemp {
			if err := r.dir.Remove(name); err != nil {
				return err
			}
		}
	}
	return nil
}
