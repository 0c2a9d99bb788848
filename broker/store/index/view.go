package index

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/warren-mq/warren/broker/journal"
)

// A View is written in chunks of about this size, each of which can be loaded
// without the others. So damage to a checkpoint costs little beyond itself.
const chunkSize = 16 << 10

// View is an Index frozen, to be written out while the Index goes on changing.
// It shares nearly all of its memory with the Index.
type View struct {
	MetadataCount int64

	metadata Metadata
	lanes    []frozenLane
}

type frozenLane struct {
	id     journal.LaneID
	weight int64
	blocks []block
}

// View freezes the index.
func (x *Index) View() *View {
	v := &View{MetadataCount: x.metadata.count, metadata: x.Metadata(), lanes: make([]frozenLane, 0, len(x.lanes))}
	for id, s := range x.lanes {
		blocks := slices.Clone(s.blocks)
		blocks[len(blocks)-1].trim()
		v.lanes = append(v.lanes, frozenLane{id, s.weight, blocks})
	}
	return v
}

// WriteMetadata emits batches for Index.Apply.
func (v *View) WriteMetadata(emit func(chunk []byte) error) error {
	out := chunker{emit: emit}
	for _, bucket := range v.metadata {
		out.data = append(out.data, bucket...)
		if err := out.flush(chunkSize); err != nil {
			return err
		}
	}
	return out.flush(1)
}

// WriteLanes emits chunks for Index.Load. Each is a run of blocks: varints for
// the lane, its weight and the live bits, then the data and the notes, each
// after its length.
func (v *View) WriteLanes(emit func(chunk []byte) error) error {
	out := chunker{emit: emit}
	for _, s := range v.lanes {
		for _, b := range s.blocks {
			if b.live.empty() {
				continue
			}
			for _, n := range [...]uint64{uint64(s.id), uint64(s.weight), b.live[0], b.live[1]} {
				out.data = binary.AppendUvarint(out.data, n)
			}
			out.data = append(binary.AppendUvarint(out.data, uint64(len(b.data))), b.data...)
			out.data = append(binary.AppendUvarint(out.data, uint64(len(b.notes))), b.notes...)
			if err := out.flush(chunkSize); err != nil {
				return err
			}
		}
	}
	return out.flush(1)
}

type chunker struct {
	data []byte
	emit func([]byte) error
}

func (c *chunker) flush(atLeast int) error {
	if len(c.data) < atLeast {
		return nil
	}
	chunk := c.data
	c.data = c.data[:0]
	return c.emit(chunk)
}

// Load takes a chunk from WriteLanes. Segments maps the writer's numbers for
// its files to the reader's.
func (x *Index) Load(chunk []byte, segments map[uint32]uint32) error {
	var buffer [blockSlots]item
	for input := numbers(chunk); len(input) > 0; {
		id, weight := journal.LaneID(input.next()), int64(input.next())
		b := block{live: slots{input.next(), input.next()}}
		var hasData, hasNotes bool
		b.data, hasData = input.bytes()
		b.notes, hasNotes = input.bytes()
		items := b.unpack(buffer[:0])
		if !hasData || !hasNotes || len(items) != b.live.count() {
			return errors.New("a block of the index is malformed")
		}
		for _, it := range items {
			local, known := segments[it.At.Segment()]
			if !known {
				return errors.New("the index names a segment that is not listed")
			}
			it.At = At(local, it.At.Offset())
			s := x.put(id, it.Message)
			if s.weight = weight; it.noted {
				s.annotate(it.Seq, it.note)
			}
		}
	}
	return nil
}
