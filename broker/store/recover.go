package store

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/warren-mq/warren/broker/store/disk"
	"github.com/warren-mq/warren/broker/store/index"
	"github.com/warren-mq/warren/broker/store/segment"
)

// A recovery reads a folder into a Store, and writes nothing.
type recovery struct {
	*Store
	tolerate func(damage error) error // returns nil to go on past it

	names  []string
	logs   map[uint32]int64 // the length of every log segment in the folder
	unsure map[uint32]int64 // in each replayed segment, where the last append began
}

// recover reads the folder and, only if it is sound, repairs what a crash left.
func (s *Store) recover() error {
	// A killed process may have left names that a power cut would still undo.
	if err := s.dir.Sync(); err != nil {
		return err
	}
	r := recovery{Store: s, tolerate: refuse}
	if err := r.survey(); err != nil {
		return err
	}
	if r.isNew() {
		if err := r.removeStrays(); err != nil {
			return err
		}
		return s.replace(head{}, hardState{}, s.index, nil)
	}
	if err := r.loadCheckpoint(); err != nil {
		return err
	}
	// Raft is about to ask for these, and has no way to report damage.
	for i := s.head.Applied + 1; i <= s.log.last(); i++ {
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
	for _, id := range slices.Sorted(maps.Keys(r.unsure)) {
		w, err := segment.Reopen(s.segments[id], r.unsure[id])
		if err != nil {
			return err
		}
		s.tail = tail{Writer: w, id: id, written: s.log.Hard}
	}
	if err := s.tail.Reserve(closingRoom); !isFull(err) {
		return err
	}
	return nil
}

func (r *recovery) survey() (err error) {
	if r.names, err = r.dir.List(); err != nil {
		return err
	}
	r.logs, r.unsure = map[uint32]int64{}, map[uint32]int64{}
	for _, name := range r.names {
		id, isLog := segmentID(name, logSuffix)
		if isLog {
			r.logs[id], err = fileSize(r.dir, name)
		} else if name == ballastName {
			r.ballast.size, err = fileSize(r.dir, name)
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
	for other, size := range r.logs {
		if other > id && size > segment.HeaderSize && (first == 0 || other < first) {
			first = other
		}
	}
	return first
}

func (r *recovery) loadCheckpoint() error {
	file, err := segment.Open(r.dir, checkpointName)
	if err != nil {
		return err
	}
	defer file.Release()
	r.checkpointSize.Store(file.Size())
	in := imageReader{index: r.index, renumber: func(id uint32) uint32 { return id }}
	err = file.Walk(segment.HeaderSize, refuse, func(frame segment.Frame) (bool, error) {
		if err := in.take(frame); err != nil {
			return false, file.Damage(frame.Offset, err.Error())
		}
		return true, nil
	})
	if err != nil {
		return err
	}
	if !in.done {
		return file.Damage(file.Size(), "it ends early")
	}
	if in.Applied < in.Log.Base || in.Applied > in.Log.last() {
		return file.Damage(segment.HeaderSize, "its state is outside its log")
	}
	r.head, r.log = in.head, in.Log
	return r.openListed(in.Segments)
}

func (r *recovery) openListed(segments []listed) error {
	for _, entry := range segments {
		file, err := r.openSegment(entry.ID, entry.Name)
		if err != nil {
			return err
		}
		// Of the log's own tail, the checkpoint saw only the beginning.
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

// openSegment puts a segment on the shelf. It returns nil for damage that is tolerated.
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
	return file, nil
}

// replay reads the log from where the checkpoint left it, segment by segment.
func (r *recovery) replay() error {
	for id, from := r.log.End.Segment(), r.log.End.Offset(); id != 0; from = segment.HeaderSize {
		file, err := r.openSegment(id, segmentName(id, logSuffix))
		if err != nil {
			return err
		}
		var next uint32
		if file != nil {
			if next, err = r.replaySegment(id, file, from); err != nil {
				return err
			}
		}
		// A segment is written to only once the link to it is durable.
		if later := r.writtenLogAfter(id); next == 0 && later != 0 {
			if next = later; file != nil {
				reason := "the log stops here, but goes on in " + segmentName(later, logSuffix)
				if err := r.tolerate(file.Damage(file.Size(), reason)); err != nil {
					return err
				}
			}
		}
		id = next
	}
	r.log.Hard.Commit = min(r.log.Hard.Commit, r.log.last())
	return nil
}

var errTorn = errors.New("the log ends here")

// replaySegment returns the segment that this one links to, or zero.
func (r *recovery) replaySegment(id uint32, file *segment.File, from int64) (next uint32, err error) {
	if file.Size() < from {
		return 0, r.tolerate(file.Damage(file.Size(), "it ends early"))
	}
	end, unsure := from, from
	var misfit error // a frame that is whole but wrong cannot be a torn one
	endOrDamage := func(err error) error {
		if damage, _ := errors.AsType[*segment.DamageError](err); !errors.Is(err, misfit) {
			if torn, err := file.Torn(damage.Offset); err != nil {
				return err
			} else if torn {
				return errTorn
			}
		}
		return r.tolerate(err)
	}
	err = file.Walk(from, endOrDamage, func(frame segment.Frame) (bool, error) {
		size := segment.HeadSize + int64(len(frame.Body))
		end, unsure = frame.Offset+size, min(max(unsure, frame.Synced), frame.Offset)
		r.replayCost += size
		var err error
		if next, err = r.replayFrame(id, frame); err != nil {
			misfit = file.Damage(frame.Offset, err.Error())
			return false, misfit
		}
		return next == 0, nil
	})
	if err != nil && !errors.Is(err, errTorn) {
		return 0, err
	}
	file.SetSize(end)
	r.log.End, r.unsure[id] = index.At(id, end), unsure
	return next, nil
}

func (r *recovery) replayFrame(id uint32, frame segment.Frame) (next uint32, err error) {
	switch frame.Kind {
	case kindEntry:
		if len(frame.Body) < entryPrefixSize {
			return 0, errMalformed
		}
		i := le.Uint64(frame.Body[8:])
		if i <= r.head.Applied || i > r.log.last()+1 {
			return 0, fmt.Errorf("entry %d does not follow entry %d", i, r.log.last())
		}
		r.log.put(i, place{index.At(id, frame.Offset), le.Uint64(frame.Body), uint32(segment.HeadSize + len(frame.Body))})
		r.replayCost += entryReplayCost
		return 0, nil
	case kindHardState:
		hard, err := decodeHardState(frame.Body)
		if err == nil {
			hard.Commit = max(hard.Commit, r.log.Hard.Commit)
			r.log.Hard = hard
		}
		return 0, err
	case kindNext:
		if len(frame.Body) == 4 && le.Uint32(frame.Body) > id {
			return le.Uint32(frame.Body), nil
		}
	}
	return 0, errMalformed
}

// removeStrays deletes what a crash left half made or half removed.
func (r *recovery) removeStrays() error {
	for _, name := range r.names {
		if id, ok := storedSegment(name); (ok && r.segments[id] == nil) || name == checkpointTemp {
			if err := r.dir.Remove(name); err != nil {
				return err
			}
		}
	}
	return nil
}
