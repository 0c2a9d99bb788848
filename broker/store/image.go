package store

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/warren-mq/warren/broker/store/index"
	"github.com/warren-mq/warren/broker/store/segment"
)

// Messages are useless without their queues' metadata, which may be nowhere
// but in the checkpoint. So up to this size they are written at both ends of it.
const maxSpareSize = 4 << 20

// A manifest opens and closes a checkpoint or a snapshot.
type manifest struct {
	appliedState
	Metadata int64    `json:"definitions"` // how many
	Log      raftLog  `json:"log"`
	Segments []listed `json:"segments"`
}

type listed struct {
	ID   uint32 `json:"id"`
	Name string `json:"name"`
	Size int64  `json:"size"`
}

// list describes the segments that keep says are wanted, in order.
func list(segments map[uint32]*segment.File, keep func(id uint32) bool) (kept []listed, dropped []uint32) {
	for _, id := range slices.Sorted(maps.Keys(segments)) {
		if file := segments[id]; keep(id) {
			kept = append(kept, listed{id, file.Name, file.Size()})
		} else {
			dropped = append(dropped, id)
		}
	}
	return kept, dropped
}

// An image is the store at one instant, but for the bytes in its segments.
type image struct {
	manifest
	view *index.View
}

// write emits the image as frames, and calls pace after each.
func (im *image) write(out *segment.Encoder, pace func() error) error {
	emit := func(kind segment.Kind) func([]byte) error {
		return func(body []byte) error {
			out.Add(kind, nil, body)
			return pace()
		}
	}
	im.Metadata = im.view.MetadataCount
	text, err := json.Marshal(&im.manifest)
	if err != nil {
		return err
	}
	out.Add(kindManifest, nil, text)
	start := out.Offset()
	if err := im.view.WriteMetadata(emit(kindMetadata)); err != nil {
		return err
	}
	spare := out.Offset()-start <= maxSpareSize
	if err := im.view.IDs.Write(emit(kindMetadata)); err != nil {
		return err
	}
	if err := im.view.WriteLanes(emit(kindLanes)); err != nil {
		return err
	}
	first := im.Log.Base + 1
	var body []byte
	for places := range slices.Chunk(im.Log.places, 1024) {
		body = le.AppendUint64(body[:0], first)
		for _, p := range places {
			body = le.AppendUint32(le.AppendUint64(le.AppendUint64(body, uint64(p.at)), p.term), p.size)
		}
		if err := emit(kindPlaces)(body); err != nil {
			return err
		}
		first += uint64(len(places))
	}
	if spare {
		if err := im.view.WriteMetadata(emit(kindSpare)); err != nil {
			return err
		}
	}
	return emit(kindEnd)(text)
}

// An imageReader rebuilds what image.write emitted.
type imageReader struct {
	manifest
	index    *index.Index
	numbers  map[uint32]uint32 // the writer's segments, and what they are called here
	renumber func(id uint32) uint32
	done     bool
}

func (r *imageReader) take(frame segment.Frame) error {
	if r.numbers == nil && frame.Kind != kindManifest {
		return errors.New("the manifest is missing")
	}
	switch frame.Kind {
	case kindManifest:
		return r.takeManifest(frame.Body)
	case kindMetadata:
		return r.index.Apply(frame.Body, 0)
	case kindLanes:
		return r.index.Load(frame.Body, r.numbers)
	case kindPlaces:
		return r.takePlaces(frame.Body)
	case kindSpare:
		return nil
	case kindEnd:
		r.done = true
		return nil
	}
	return errMalformed
}

func (r *imageReader) takeManifest(text []byte) error {
	if err := json.Unmarshal(text, &r.manifest); err != nil {
		return err
	}
	r.numbers = make(map[uint32]uint32, len(r.Segments))
	for _, entry := range r.Segments {
		r.numbers[entry.ID] = r.renumber(entry.ID)
	}
	return nil
}

func (r *imageReader) takePlaces(body []byte) error {
	if len(body)%placeSize != 8 || le.Uint64(body) != r.Log.last()+1 {
		return errMalformed
	}
	for p := range slices.Chunk(body[8:], placeSize) {
		r.Log.places = append(r.Log.places, place{index.Position(le.Uint64(p)), le.Uint64(p[8:]), le.Uint32(p[16:])})
	}
	return nil
}
