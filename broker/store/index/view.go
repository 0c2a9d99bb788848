package index

import (
	"cmp"
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store/btree"
)

// A View is written in chunks of about this size, each of which can be loaded
// without the others. So damage to a checkpoint costs little beyond itself.
const chunkSize = 16 << 10

// View is an Index frozen, to be written out while the Index goes on changing.
// It shares nearly all of its memory and pages with the Index.
type View struct {
	IDs           *IDView
	MetadataCount int64 // with the ids
	EncodedSize   int64

	metadata Metadata
	lanes    []frozenLane
	pagedOut *btree.Snapshot
	live     map[uint32]int64
}

type frozenLane struct {
	id        journal.LaneID
	key, last uint64
	weight    int64
	blocks    []block // nil if all are paged out
}

// View freezes the index, with no I/O. It is the writer's.
func (x *Index) View() *View {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.usage.flush()
	ids := x.IDs.View()
	v := &View{
		IDs: ids, MetadataCount: x.metadata.count + ids.Count, EncodedSize: x.viewSize(), metadata: x.metadata.freeze(),
		lanes: make([]frozenLane, 0, len(x.lanes)), pagedOut: x.pagedOut.Snapshot(), live: maps.Clone(x.usage.bySegment),
	}
	for id, l := range x.lanes {
		frozen := frozenLane{id: id, key: l.key, last: l.last, weight: l.weight}
		if l.resident != nil {
			frozen.blocks = slices.Clone(l.blocks)
			frozen.blocks[len(l.blocks)-1].trim()
		}
		v.lanes = append(v.lanes, frozen)
	}
	return v
}

// Close lets go of the pages that the View shares. It may be called again.
func (v *View) Close() {
	v.pagedOut.Close()
	v.IDs.Close()
}

// Needs reports whether anything in a segment is live.
func (v *View) Needs(segment uint32) bool { return v.live[segment] > 0 }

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

// WriteLanes emits chunks for Index.Load. Each is a run of encoded blocks, each
// after varints for its lane and that lane's weight.
func (v *View) WriteLanes(emit func(chunk []byte) error) error {
	out := chunker{emit: emit}
	slices.SortFunc(v.lanes, func(a, b frozenLane) int { return cmp.Compare(a.key, b.key) }) // as in the tree
	for _, l := range v.lanes {
		if err := v.writeLane(&out, l); err != nil {
			return err
		}
	}
	return out.flush(1)
}

func (v *View) writeLane(out *chunker, l frozenLane) error {
	var readErr, writeErr error
	write := func(b block) bool {
		out.data = b.encode(binary.AppendUvarint(binary.AppendUvarint(out.data, uint64(l.id)), uint64(l.weight)))
		writeErr = out.flush(chunkSize)
		return writeErr == nil
	}
	if l.blocks == nil {
		l.blocks = []block{stub(l.last)}
	}
	for i := 0; i < len(l.blocks) && readErr == nil && writeErr == nil; i++ {
		if b := l.blocks[i]; b.paged {
			readErr = storedBlocks(v.pagedOut, l.key, floor(l.blocks, i), b.last, write)
		} else {
			write(b)
		}
	}
	return errors.Join(readErr, writeErr)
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
// its files to the reader's. It is the writer's.
func (x *Index) Load(chunk []byte, segments map[uint32]uint32) error {
	return x.write(func() error {
		for input := numbers(chunk); len(input) > 0; {
			if err := x.loadBlock(&input, segments); err != nil {
				return err
			}
		}
		return nil
	})
}

func (x *Index) loadBlock(input *numbers, segments map[uint32]uint32) error {
	id, weight := journal.LaneID(input.next()), int64(input.next())
	b, err := decodeBlock(input)
	if err != nil {
		return err
	}
	var buffer [blockSlots]Entry
	entries := b.unpack(buffer[:0])
	if len(entries) != b.live.count() {
		return errMalformedBlock
	}
	for _, e := range entries {
		local, known := segments[e.At.Segment()]
		if !known {
			return errors.New("the index names a segment that is not listed")
		}
		e.At = At(local, e.At.Offset())
		if err := x.putEntry(id, e); err != nil {
			return err
		}
	}
	if l := x.lanes[id]; l != nil {
		l.weight = weight
	}
	return nil
}
