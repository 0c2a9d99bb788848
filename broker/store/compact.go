package store

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store/index"
	"github.com/warren-mq/warren/broker/store/segment"
)

// Survivors are written, and the index pointed at them, in batches within these limits.
const (
	survivorBytes = 256 << 10
	survivorMoves = 4096
)

// Reading a segment in one go would take a processor from clients for milliseconds.
const (
	pauseEvery  = 1 << 20
	pauseLength = 500 * time.Microsecond
)

// A candidate is a segment that nothing is being added to, and that something is live in.
type candidate struct {
	id         uint32
	size, live int64
}

// victims picks the segments most worth copying out of. It picks none while the
// waste is under half of what is live, so a queue that is merely being drained
// in order is never copied. When room is short it takes less for a reason.
func (s *segmentSet) victims(candidates []candidate, liveBytes int64, short bool) []candidate {
	// A file has a cost of its own, so small ones count for more and get merged.
	cost := func(c candidate) int64 { return max(c.size, s.segmentSize/8) }
	fullness := func(c candidate) float64 { return float64(c.live) / float64(cost(c)) }
	var waste int64
	for _, c := range candidates {
		waste += max(cost(c)-c.live, 0)
	}
	allowed, fullest := max(s.segmentSize, liveBytes/2), 0.7
	if short {
		allowed, fullest = s.segmentSize, 0.85
	}
	if waste <= allowed {
		return nil
	}
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(fullness(a), fullness(b)), cmp.Compare(a.id, b.id))
	})
	// Copying one small, full file would only make another like it, for ever.
	var picked []candidate
	pointless := func() bool {
		const framing = segment.HeaderSize + segment.HeadSize
		return len(picked) == 0 || (len(picked) == 1 && float64(picked[0].live) > fullest*float64(picked[0].size-framing))
	}
	var total int64
	for _, c := range candidates {
		total += c.live
		if fullness(c) > fullest || (total > s.segmentSize && !pointless()) {
			break
		}
		picked = append(picked, c)
	}
	if pointless() {
		return nil
	}
	return picked
}

// A copier copies live messages into a new segment and points the index at the
// copies. It changes nothing that other nodes can see.
type copier struct {
	set     *segmentSet
	id      uint32
	out     *segment.Writer
	written func() error // runs after each batch
	// unhurried says that it may pause as it reads.
	unhurried bool

	batch   journal.Batch
	moves   []index.Move
	decoder journal.Decoder
}

// newCopier adds an empty segment to the set, to be copied into.
func (s *segmentSet) newCopier(id uint32, out *segment.Writer) *copier {
	s.add(id, out.File)
	return &copier{set: s, id: id, out: out, written: out.Err}
}

// errIndex reports that the index failed during a copy. The cause is not wrapped, lest it be blamed on the segment.
var errIndex = errors.New("the index cannot be read")

func indexError(cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%w: %s", errIndex, cause.Error())
}

// empty copies everything live out of a segment, which must stay in the set meanwhile.
func (c *copier) empty(id uint32, tolerate func(error) error) error {
	s := c.set
	s.mu.RLock()
	file, state := s.segments[id], s.index
	s.mu.RUnlock()
	survivors := survivorFinder{index: state, ahead: map[journal.LaneID]*lookahead{}}
	var pausedAt int64
	err := file.Walk(segment.HeaderSize, tolerate, func(frame segment.Frame) (bool, error) {
		if c.unhurried && frame.Offset-pausedAt >= pauseEvery {
			pausedAt = frame.Offset
			time.Sleep(pauseLength)
		}
		batch, offset := batchIn(frame)
		d := &c.decoder
		for d.Reset(batch); d.Next(); {
			if d.Kind != journal.KindPut {
				continue
			}
			at := index.At(id, offset+int64(d.ValueOffset()))
			live, err := survivors.holders(d.Placements, at, len(d.Value))
			if err != nil {
				return false, indexError(err)
			}
			if err := c.add(d.Value, uint32(d.Weight), at, live...); err != nil {
				return false, err
			}
		}
		return state.LiveIn(id) > 0, nil
	})
	if err != nil {
		return err
	}
	return c.flush()
}

func (c *copier) add(payload []byte, weight uint32, from index.Position, placements ...journal.Placement) error {
	if len(placements) == 0 {
		return nil
	}
	c.batch.PutHeader(len(payload), weight, placements...)
	to := index.At(c.id, c.out.Offset()+segment.HeadSize+int64(len(c.batch.Data)))
	for _, p := range placements {
		c.moves = append(c.moves, index.Move{Placement: p, From: from, To: to, Sharers: uint32(len(placements) - 1)})
	}
	if len(c.batch.Data)+len(payload) >= survivorBytes || len(c.moves) >= survivorMoves {
		return c.write(payload)
	}
	c.batch.Data = append(c.batch.Data, payload...)
	return nil
}

func (c *copier) flush() error { return c.write(nil) }

// write ends the batch with its last payload, which is not copied since it may be large.
func (c *copier) write(last []byte) error {
	batch, moves := c.batch.Data, c.moves
	c.batch.Data, c.moves = batch[:0], moves[:0]
	if len(moves) == 0 {
		return nil
	}
	if err := c.out.Reserve(segment.HeadSize + int64(len(batch)+len(last))); err != nil {
		return err
	}
	c.out.Add(kindBatch, batch, last)
	if err := c.out.Publish(); err != nil {
		return err
	}
	index.SortMoves(moves)
	c.set.applyMu.Lock()
	err := c.set.index.Move(moves)
	c.set.applyMu.Unlock()
	if err != nil {
		return indexError(err)
	}
	return c.written()
}

// refuse is the tolerance of everything but Check and Salvage.
func refuse(damage error) error { return damage }
