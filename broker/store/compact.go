package store

import (
	"cmp"
	"slices"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store/index"
	"github.com/warren-mq/warren/broker/store/segment"
)

// Survivors are written, and the index pointed at them, in batches within these limits.
const (
	survivorBytes = 256 << 10
	survivorMoves = 4096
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
		if total += c.live; fullness(c) > fullest || (total > s.segmentSize && !pointless()) {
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
	segmentSet *segmentSet
	id         uint32
	out        *segment.Writer
	written    func() error // runs after each batch

	batch   journal.Batch
	moves   []index.Move
	decoder journal.Decoder
}

func (s *segmentSet) newCopier(suffix string) (*copier, error) {
	id, out, err := s.create(suffix)
	if err != nil {
		return nil, err
	}
	s.add(id, out.File)
	return &copier{segmentSet: s, id: id, out: out, written: out.Err}, nil
}

// empty copies everything live out of a segment, which must stay in the set meanwhile.
func (m *copier) empty(id uint32, tolerate func(error) error) error {
	s := m.segmentSet
	s.mu.RLock()
	file := s.segments[id]
	s.mu.RUnlock()
	err := file.Walk(segment.HeaderSize, tolerate, func(frame segment.Frame) (bool, error) {
		batch, offset := batchIn(frame)
		d := &m.decoder
		for d.Reset(batch); d.Next(); {
			if d.Kind != journal.KindPut {
				continue
			}
			at := index.At(id, offset+int64(d.ValueOffset()))
			s.mu.RLock()
			live := slices.DeleteFunc(d.Placements, func(p journal.Placement) bool { return !s.index.Holds(p, at) })
			s.mu.RUnlock()
			if err := m.add(d.Value, uint32(d.Weight), at, live...); err != nil {
				return false, err
			}
		}
		s.mu.RLock()
		defer s.mu.RUnlock()
		return s.index.LiveIn(id) > 0, nil
	})
	if err != nil {
		return err
	}
	return m.flush()
}

func (m *copier) add(payload []byte, weight uint32, from index.Position, placements ...journal.Placement) error {
	if len(placements) == 0 {
		return nil
	}
	m.batch.Put(payload, weight, placements...)
	to := index.At(m.id, m.out.Offset()+segment.HeadSize+int64(len(m.batch.Data)-len(payload)))
	for _, p := range placements {
		m.moves = append(m.moves, index.Move{Placement: p, From: from, To: to, Sharers: uint32(len(placements) - 1)})
	}
	if len(m.batch.Data) < survivorBytes && len(m.moves) < survivorMoves {
		return nil
	}
	return m.flush()
}

func (m *copier) flush() error {
	batch, moves := m.batch.Data, m.moves
	if m.batch.Data, m.moves = batch[:0], moves[:0]; len(moves) == 0 {
		return nil
	}
	if err := m.out.Reserve(segment.HeadSize + int64(len(batch))); err != nil {
		return err
	}
	m.out.Add(kindBatch, nil, batch)
	if err := m.out.Publish(); err != nil {
		return err
	}
	index.SortMoves(moves)
	m.segmentSet.mu.Lock()
	m.segmentSet.index.Move(moves)
	m.segmentSet.mu.Unlock()
	return m.written()
}

// refuse is the tolerance of everything but Check and Salvage.
func refuse(damage error) error { return damage }
