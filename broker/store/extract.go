package store

import (
	"fmt"
	"io"
	"log/slog"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store/disk"
	"github.com/warren-mq/warren/broker/store/index"
)

// An Extract reads some lanes of a backup, from copies of only the segments that they need.
// Nothing of it is synced. Call ReadImage, then AddSegment for those that SegmentsOf names, and then read.
type Extract struct {
	segmentSet
}

// NewExtract keeps its files in a folder, which the caller removes after Close.
func NewExtract(dir disk.Dir) *Extract {
	x := new(Extract)
	options := Options{Logger: slog.New(slog.DiscardHandler), CacheSize: defaultCacheSize}
	x.init(disk.LimitOpen(dir, maxOpenSegments, false), options, func(error) {}) // The read that failed reports it.
	return x
}

// Close lets go of the files.
func (x *Extract) Close() { x.releaseAll() }

// ReadImage reads what Frozen.WriteImage wrote.
func (x *Extract) ReadImage(from io.Reader, name string) error {
	return readImage(&imageReader{index: x.index, renumber: func(id uint32) uint32 { return id }}, from, name)
}

// Metadata returns every key but those of ids.
func (x *Extract) Metadata() map[string][]byte {
	metadata := map[string][]byte{}
	x.index.Metadata().Visit(func(key string, value []byte) { metadata[key] = value })
	return metadata
}

// Lanes sums up every lane.
func (x *Extract) Lanes() []journal.LaneInfo { return x.index.Lanes() }

// SegmentsOf adds to a set the segments that a lane's messages lie in.
func (x *Extract) SegmentsOf(lane journal.LaneID, set map[uint32]bool) error {
	return x.index.Walk(lane, func(e index.Entry) error {
		set[e.At.Segment()] = true
		return nil
	})
}

// AddSegment copies a whole segment. Several calls may run at once.
func (x *Extract) AddSegment(id uint32, from io.Reader) error {
	return x.addCopy(id, from, func(disk.File) error { return nil })
}

// Stored is a message of an Extract. Its payload is valid until the next is read.
type Stored struct {
	Seq     uint64
	Note    journal.Note
	Payload []byte
}

// Walk visits a lane's messages in order, until visit returns false.
func (x *Extract) Walk(lane journal.LaneInfo, visit func(Stored) bool) error {
	notes := map[uint64]journal.Note{} // of those that have been chosen and not yet read
	choose := func(seq uint64, _ int, note journal.Note) journal.Choice {
		if note != (journal.Note{}) {
			notes[seq] = note
		}
		return journal.Take
	}
	var damage error
	err := x.Select(lane.ID, lane.First, lane.Last, choose, func(seq uint64, payload []byte) bool {
		if payload == nil {
			damage = fmt.Errorf("%w: message %d of lane %d cannot be read", ErrDamaged, seq, lane.ID)
			return false
		}
		note := notes[seq]
		delete(notes, seq)
		return visit(Stored{seq, note, payload})
	})
	if err != nil {
		return err
	}
	return damage
}
