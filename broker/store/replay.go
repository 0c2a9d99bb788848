package store

import (
	"errors"
	"fmt"

	"github.com/warren-mq/warren/broker/store/index"
	"github.com/warren-mq/warren/broker/store/segment"
)

// replay reads the log from where the checkpoint left it, segment by segment.
func (r *recovery) replay() error {
	for id, from := r.log.End.Segment(), r.log.End.Offset(); id != 0; from = segment.HeaderSize {
		file, err := r.openSegment(id, segmentName(id, logSuffix))
		if err != nil {
			return err
		}
		var next uint32
		if file != nil {
			next, err = r.replaySegment(id, file, from)
			if err != nil {
				return err
			}
		}
		// A segment is written to only once the link to it is durable.
		if later := r.writtenLogAfter(id); next == 0 && later != 0 {
			next = later
			if file != nil {
				reason := "the log stops here, but goes on in " + segmentName(later, logSuffix)
				if err := r.tolerate(file.Damage(file.Size(), reason)); err != nil {
					return err
				}
			}
		}
		id = next
	}
	r.log.Hard.Commit = min(r.log.Hard.Commit, r.log.last())
	return r.checkSyncedEnd()
}

// maxSkippedEntries is far more than lie between two checkpoints.
const maxSkippedEntries = 1 << 22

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
		next, err = r.replayFrame(id, frame)
		if err != nil {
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
		for r.skipped && i > r.log.last()+1 && i-r.log.last() < maxSkippedEntries {
			r.log.put(r.log.last()+1, place{})
		}
		r.skipped = false
		if i <= r.appliedState.Applied || i > r.log.last()+1 {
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
