package store

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store/disk"
	"github.com/warren-mq/warren/broker/store/index"
)

// Salvage is Check, and also writes all that is sound to an empty folder. It
// changes nothing in the first. See Store.Salvaged.
func Salvage(from, to disk.Dir) (report *Report, err error) {
	held, err := to.Lock()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, held.Close()) }()
	names, err := to.List()
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(names, func(name string) bool { return name != "lost+found" }) {
		return nil, fmt.Errorf("%s is not empty", to.Path(""))
	}
	return inspect(from, func(in *inspection) error {
		// From here on every file is made or removed in the new folder, and the
		// old segments are read through the handles already open.
		in.dir, in.ballast.dir, in.ballast.size = to, to, 0
		if err := in.moveEverything(); err != nil {
			return err
		}
		h := in.appliedState
		h.Salvaged = true
		return in.replace(h, in.log.Hard, in.index, in.segments)
	})
}

// moveEverything compacts every segment, which keeps shared payloads shared, and
// then picks the sound payloads out of the damaged frames.
func (in *inspection) moveEverything() error {
	old, lastOld := slices.Sorted(maps.Keys(in.segments)), in.lastID.Load()
	m, err := in.newCopier(dataSuffix)
	if err != nil {
		return err
	}
	finish := func() error { return errors.Join(m.flush(), m.out.Sync()) }
	roll := func() (err error) {
		if m.out.Offset() >= in.segmentSize {
			if err = finish(); err == nil {
				m, err = in.newCopier(dataSuffix)
			}
		}
		return err
	}
	for _, id := range old {
		if err := errors.Join(m.empty(id, in.note), roll()); err != nil {
			return err
		}
	}
	for _, lane := range in.index.Lanes() {
		var left []index.Message
		in.index.Messages(lane.ID, 0, math.MaxUint64, func(message index.Message) bool {
			if message.At.Segment() <= lastOld {
				left = append(left, message)
			}
			return true
		})
		for _, message := range left {
			var copyErr error
			err := in.Read(lane.ID, message.Seq, message.Seq, func(seq uint64, payload []byte) bool {
				if payload == nil {
					copyErr = fmt.Errorf("message %d of lane %d could be read a moment ago, and now cannot", seq, lane.ID)
					return false
				}
				copyErr = m.add(payload, message.Size, message.At, journal.Placement{Lane: lane.ID, Seq: seq})
				return true
			})
			if err := errors.Join(err, copyErr, roll()); err != nil {
				return err
			}
		}
	}
	return finish()
}
