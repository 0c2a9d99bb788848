package store

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"
	"slices"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store/btree"
	"github.com/warren-mq/warren/broker/store/index"
	"github.com/warren-mq/warren/broker/store/segment"
)

// A rebuilder pieces the state together when the checkpoint is damaged. Every
// live message is in some segment as a Put, so none is lost. But the record
// that settled one may have gone with its own segment, and then it comes back.
type rebuilder struct {
	*inspection
	// Both are keyed by placement. A message may be found twice, and its note before it.
	messages *btree.Tree // foundMessage
	notes    *btree.Tree // an Annotate record
	since    uint64      // the entry after which the checkpoint's metadata is out of date
}

// foundMessage is encoded by encoding/binary.
type foundMessage struct {
	index.Message
	Weight int64
}

func placementKey(lane journal.LaneID, seq uint64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(lane)), seq)
}

func splitPlacementKey(key []byte) (journal.LaneID, uint64) {
	return journal.LaneID(binary.BigEndian.Uint64(key)), binary.BigEndian.Uint64(key[8:])
}

func (in *inspection) rebuild() error {
	in.index.Close()
	in.report.Rebuilt, in.report.MetadataInDoubt, in.index = true, true, in.newIndex()
	pager := btree.NewPager(in.dir.Temp, in.cacheSize)
	defer pager.Close()
	r := rebuilder{inspection: in, messages: pager.NewTree(), notes: pager.NewTree()}
	if err := r.scanCheckpoint(); err != nil {
		return err
	}
	slices.Sort(in.names)
	for _, name := range in.names {
		if id, ok := storedSegment(name); ok {
			if err := r.scanSegment(id, name); err != nil {
				return err
			}
		}
	}
	// The record that raised the level may be long gone, but the files' headers tell.
	in.raiseLevel(journal.Level(in.currentFormat()))
	return r.fillIndex()
}

func (r *rebuilder) fillIndex() error {
	var failure error
	err := r.messages.Ascend(nil, func(key, value []byte) bool {
		var found foundMessage
		_, failure = binary.Decode(value, le, &found)
		if lane, _ := splitPlacementKey(key); failure == nil {
			failure = r.index.Put(lane, found.Message, found.Weight)
		}
		return failure == nil
	})
	if err != nil || failure != nil {
		return errors.Join(err, failure)
	}
	err = r.notes.Ascend(nil, func(_, record []byte) bool {
		failure = r.index.Apply(record, 0)
		return failure == nil
	})
	return errors.Join(err, failure)
}

// scanCheckpoint takes the metadata and notes from the frames that are whole.
func (r *rebuilder) scanCheckpoint() error {
	file, err := segment.Open(r.dir, checkpointName)
	if err != nil {
		return r.note(err)
	}
	defer file.Release()
	remains := r.newIndex()
	defer remains.Close()
	numbers := map[uint32]uint32{}
	for _, name := range r.names {
		id, _ := storedSegment(name)
		numbers[id] = id
	}
	expected := int64(-1)
	err = file.Walk(segment.HeaderSize, r.note, func(frame segment.Frame) (bool, error) {
		switch frame.Kind {
		case kindManifest, kindEnd:
			var m manifest
			if json.Unmarshal(frame.Body, &m) == nil {
				r.appliedState, r.log.Hard, r.since, expected = m.appliedState, m.Log.Hard, m.Applied, m.Metadata
			}
		case kindLanes:
			_ = remains.Load(frame.Body, numbers) // Any notes are a gain.
		case kindMetadata, kindSpare:
			return true, r.index.Apply(frame.Body, 0)
		}
		return true, nil
	})
	view := r.index.View()
	defer view.Close()
	r.report.MetadataInDoubt = view.MetadataCount != expected
	for _, lane := range remains.Lanes() {
		err = errors.Join(err, remains.Walk(lane.ID, func(e index.Entry) error {
			if !e.Noted {
				return nil
			}
			return r.keepNote(lane.ID, e.Seq, e.Note)
		}))
	}
	return err
}

func (r *rebuilder) keepNote(lane journal.LaneID, seq uint64, note journal.Note) error {
	var record journal.Batch
	record.Annotate(lane, seq, note)
	return r.notes.Put(placementKey(lane, seq), record.Data)
}

func (r *rebuilder) scanSegment(id uint32, name string) error {
	file, err := r.openSegment(id, name)
	if file == nil {
		return err
	}
	var d journal.Decoder
	end := int64(segment.HeaderSize)
	// Damage is passed over here, and reported when the segments are verified.
	err = file.Walk(end, func(error) error { return nil }, func(frame segment.Frame) (bool, error) {
		end = frame.Offset + segment.HeadSize + int64(len(frame.Body))
		batch, offset := batchIn(frame)
		recent := frame.Kind == kindEntry && len(batch) > 0 && le.Uint64(frame.Body[8:]) > r.since
		for d.Reset(batch); d.Next(); {
			if err := r.take(&d, index.At(id, offset), recent); err != nil {
				return false, err
			}
		}
		return true, nil
	})
	file.SetSize(end)
	return err
}

func (r *rebuilder) take(d *journal.Decoder, base index.Position, recent bool) error {
	var record journal.Batch
	switch {
	case d.Kind == journal.KindPut:
		return r.keepMessage(foundMessage{index.Locate(d, base), d.Weight}, d.Placements)
	case d.Kind == journal.KindSettle:
		return r.forget(d.Lane, d.From, d.To)
	case d.Kind == journal.KindDrop:
		return r.forget(d.Lane, 0, math.MaxUint64)
	case !recent:
	case d.Kind == journal.KindAnnotate:
		return r.keepNote(d.Lane, d.From, d.Note)
	case d.Kind == journal.KindSet:
		record.Set(string(d.Key), d.Value)
	case d.Kind == journal.KindUnset:
		record.Unset(string(d.Key))
	}
	return r.index.Apply(record.Data, 0)
}

func (r *rebuilder) keepMessage(found foundMessage, placements []journal.Placement) error {
	for _, p := range placements {
		found.Seq = p.Seq
		value, err := binary.Append(nil, le, found)
		if err == nil {
			err = r.messages.Put(placementKey(p.Lane, p.Seq), value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *rebuilder) forget(lane journal.LaneID, from, to uint64) error {
	var failure error
	err := r.messages.Ascend(placementKey(lane, from), func(key, _ []byte) bool {
		if owner, seq := splitPlacementKey(key); owner != lane || seq > to {
			return false
		}
		_, failure = r.messages.Delete(key)
		return failure == nil
	})
	return errors.Join(err, failure)
}
