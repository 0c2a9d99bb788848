package store

import (
	"errors"
	"fmt"
	"maps"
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
		in.dir, in.ballast.dir = disk.LimitOpen(to, maxOpenSegments, true), to
		in.ballast.size.Store(0)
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
	var c *copier
	finish := func() error { return errors.Join(c.flush(), c.out.Sync()) }
	roll := func() error {
		if c != nil && c.out.Offset() < in.segmentSize {
			return nil
		}
		if c != nil {
			if err := finish(); err != nil {
				return err
			}
		}
		id, out, err := in.create(dataSuffix)
		if err == nil {
			c = in.newCopier(id, out)
		}
		return err
	}
	if err := roll(); err != nil {
		return err
	}
	for _, id := range old {
		if err := errors.Join(c.empty(id, in.note), roll()); err != nil {
			return err
		}
	}
	for _, lane := range in.index.Lanes() {
		err := in.index.Walk(lane.ID, func(e index.Entry) error {
			if e.At.Segment() > lastOld {
				return nil
			}
			return errors.Join(in.copyMessage(c, lane.ID, e.Message), roll())
		})
		if err != nil {
			return err
		}
	}
	if err := finish(); err != nil {
		return err
	}
	// No old segment may be left looking as if it were needed.
	for {
		if reclaimed, err := in.reclaim(); !reclaimed || err != nil {
			return err
		}
	}
}

func (in *inspection) copyMessage(c *copier, lane journal.LaneID, m index.Message) error {
	var copyErr error
	err := in.Read(lane, m.Seq, m.Seq, func(seq uint64, payload []byte) bool {
		if payload == nil {
			copyErr = fmt.Errorf("message %d of lane %d could be read a moment ago, and now cannot", seq, lane)
		} else {
			copyErr = c.add(payload, m.Size, m.At, journal.Placement{Lane: lane, Seq: seq})
		}
		return true
	})
	return errors.Join(err, copyErr)
}
