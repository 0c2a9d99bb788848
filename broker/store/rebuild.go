package store

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store/index"
	"github.com/warren-mq/warren/broker/store/segment"
)

// A rebuilder pieces the state together when the checkpoint is damaged. Every
// live message is in some segment as a Put, so none is lost. But the record
// that settled one may have gone with its own segment, and then it comes back.
type rebuilder struct {
	*inspection
	messages map[journal.LaneID]map[uint64]foundMessage
	rest     journal.Batch // notes and metadata, to apply once the messages are in
	since    uint64        // the entry after which the checkpoint's metadata are out of date
}

type foundMessage struct {
	index.Message
	weight int64
}

func (in *inspection) rebuild() error {
	in.index.Close()
	in.report.Rebuilt, in.report.MetadataInDoubt, in.index = true, true, in.newIndex()
	r := rebuilder{inspection: in, messages: map[journal.LaneID]map[uint64]foundMessage{}}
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
	for lane, messages := range r.messages {
		for _, seq := range slices.Sorted(maps.Keys(messages)) {
			if err := in.index.Put(lane, messages[seq].Message, messages[seq].weight); err != nil {
				return err
			}
		}
	}
	return in.index.Apply(r.rest.Data, 0)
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
			_ = remains.Load(frame.Body, numbers) // any notes are a gain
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
			if e.Noted {
				r.rest.Annotate(lane.ID, e.Seq, e.Note)
			}
			return nil
		}))
	}
	return err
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
			r.take(&d, index.At(id, offset), recent)
		}
		return true, nil
	})
	file.SetSize(end)
	return err
}

func (r *rebuilder) take(d *journal.Decoder, base index.Position, recent bool) {
	switch {
	case d.Kind == journal.KindPut:
		found := foundMessage{index.Locate(d, base), d.Weight}
		for _, p := range d.Placements {
			if r.messages[p.Lane] == nil {
				r.messages[p.Lane] = map[uint64]foundMessage{}
			}
			found.Seq = p.Seq
			r.messages[p.Lane][p.Seq] = found
		}
	case d.Kind == journal.KindSettle:
		messages := r.messages[d.Lane]
		if d.To-d.From >= uint64(len(messages)) {
			maps.DeleteFunc(messages, func(seq uint64, _ foundMessage) bool { return d.From <= seq && seq <= d.To })
			break
		}
		for n := range d.To - d.From + 1 {
			delete(messages, d.From+n)
		}
	case d.Kind == journal.KindDrop:
		delete(r.messages, d.Lane)
	case d.Kind == journal.KindAnnotate && recent:
		r.rest.Annotate(d.Lane, d.From, d.Note)
	case d.Kind == journal.KindSet && recent:
		r.rest.Set(string(d.Key), d.Value)
	case d.Kind == journal.KindUnset && recent:
		r.rest.Unset(string(d.Key))
	}
}
