package store

import (
	"errors"
	"maps"
	"math"
	"slices"
	"syscall"

	"go.etcd.io/raft/v3"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store/disk"
	"github.com/warren-mq/warren/broker/store/segment"
)

// A Report says what a folder holds, and what of it cannot be saved.
type Report struct {
	Segments int

	// What is sound, counting the whole log as committed.
	Metadata map[string][]byte
	IDs      []journal.IDSetInfo
	Lanes    []journal.LaneInfo

	// Damage is empty if the folder is sound. A torn tail is not damage.
	Damage []*segment.DamageError
	// LostMessages were live, and their payloads cannot be read.
	LostMessages []LostMessages
	// LostEntries are changes since the checkpoint that cannot be read, so that
	// what they published, settled or defined is not known.
	LostEntries []LostEntries
	// Rebuilt says that the checkpoint is damaged, and the state was pieced
	// together from the segments. Settled messages may have come back.
	Rebuilt bool
	// MetadataInDoubt says that some may have been lost with the checkpoint.
	MetadataInDoubt bool
}

// LostMessages is every message of a lane with First <= seq <= Last.
type LostMessages struct {
	Lane        journal.LaneID
	First, Last uint64
	Count       int64
}

// LostEntries is a range of the log. Last is zero if the damage is at the log's
// end, where it is not known how many entries it took, if any.
type LostEntries struct {
	First, Last uint64
}

// Check verifies every byte that a store which is not open relies on, and changes nothing.
func Check(dir disk.Dir) (*Report, error) {
	return inspect(dir, func(*inspection) error { return nil })
}

// An inspection is a recovery that notes damage and goes on.
type inspection struct {
	recovery
	report Report
	noted  map[segment.DamageError]bool
}

func inspect(dir disk.Dir, then func(*inspection) error) (report *Report, err error) {
	if err := checkFolder(dir); err != nil {
		return nil, err
	}
	in := &inspection{noted: map[segment.DamageError]bool{}}
	s, err := lock(forgivingDir{dir, in.note}, Options{})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.release()) }()
	in.recovery = recovery{Store: s, tolerate: in.note}
	if err := in.load(); err != nil {
		return nil, err
	}
	for _, id := range slices.Sorted(maps.Keys(s.segments)) {
		if err := s.segments[id].Walk(segment.HeaderSize, in.note, func(segment.Frame) (bool, error) { return true, nil }); err != nil {
			return nil, err
		}
	}
	for _, lane := range s.index.Lanes() {
		if err := in.verify(lane.ID); err != nil {
			return nil, err
		}
	}
	if len(in.report.Damage) == 0 { // else the frames around bad payloads have been reported
		_ = in.note(s.damaged.first)
	}
	report = &in.report
	report.Segments, report.IDs = len(s.segments), s.IDSets()
	report.Lanes, report.Metadata = s.index.Lanes(), map[string][]byte{}
	s.index.Metadata().Visit(func(key string, value []byte) { report.Metadata[key] = value })
	return report, then(in)
}

// note records damage, once for each place, and passes other errors through.
func (in *inspection) note(err error) error {
	damage, ok := errors.AsType[*segment.DamageError](err)
	if !ok {
		return err
	}
	in.skipped = true
	if where := (segment.DamageError{Path: damage.Path, Offset: damage.Offset}); !in.noted[where] {
		in.noted[where] = true
		in.report.Damage = append(in.report.Damage, damage)
	}
	return nil
}

func (in *inspection) load() error {
	if err := in.listFiles(); err != nil {
		return err
	}
	if in.isNew() {
		return errNoData(in.dir)
	}
	segments, err := in.loadCheckpoint()
	if err != nil {
		if err := in.note(err); err != nil {
			return err
		}
		return in.rebuild()
	}
	if err := in.openListed(segments); err != nil {
		return err
	}
	if active := in.segments[in.log.End.Segment()]; active != nil {
		in.skipped = false // the damage so far is behind the checkpoint
	}
	if err := in.replay(); err != nil {
		return err
	}
	endInDoubt := in.skipped
	err = in.applyRest(func(i uint64, err error) error {
		lost := in.report.LostEntries
		if n := len(lost); n > 0 && lost[n-1].Last == i-1 {
			lost[n-1].Last = i
		} else {
			in.report.LostEntries = append(in.report.LostEntries, LostEntries{i, i})
		}
		if errors.Is(err, raft.ErrCompacted) { // its segment is missing, which has been noted
			return nil
		}
		return in.note(err)
	})
	if endInDoubt {
		in.report.LostEntries = append(in.report.LostEntries, LostEntries{First: in.log.last() + 1})
	}
	return err
}

// verify reads a lane, and settles the messages that cannot be read.
func (in *inspection) verify(lane journal.LaneID) error {
	afterLoss := false
	var settleErr error
	err := in.Read(lane, 0, math.MaxUint64, func(seq uint64, payload []byte) bool {
		lost := in.report.LostMessages
		switch {
		case payload != nil:
		case afterLoss:
			lost[len(lost)-1].Last = seq
			lost[len(lost)-1].Count++
		default:
			in.report.LostMessages = append(lost, LostMessages{lane, seq, seq, 1})
		}
		afterLoss = payload == nil
		if afterLoss {
			settleErr = in.index.Settle(lane, seq, seq, 0)
		}
		return settleErr == nil
	})
	return errors.Join(err, settleErr)
}

// A forgivingDir notes the blocks that the disk cannot read, and shows them as
// zeros, so that a bad sector costs no more than any other damage.
type forgivingDir struct {
	disk.Dir
	note func(error) error
}

func (d forgivingDir) Open(name string) (disk.File, error) {
	file, err := d.Dir.Open(name)
	return forgivingFile{file, d.Path(name), d.note}, err
}

type forgivingFile struct {
	disk.File
	path string
	note func(error) error
}

func (f forgivingFile) ReadAt(buffer []byte, offset int64) (int, error) {
	const blockSize = 4096
	if n, err := f.File.ReadAt(buffer, offset); !errors.Is(err, syscall.EIO) {
		return n, err
	}
	for done := 0; done < len(buffer); {
		at := offset + int64(done)
		part := buffer[done:min(len(buffer), done+int(blockSize-at%blockSize))]
		if n, err := f.File.ReadAt(part, at); errors.Is(err, syscall.EIO) {
			clear(part)
			_ = f.note(&segment.DamageError{Path: f.path, Offset: at - at%blockSize, Reason: "the disk cannot read this block"})
		} else if n < len(part) {
			return done + n, err
		}
		done += len(part)
	}
	return len(buffer), nil
}
