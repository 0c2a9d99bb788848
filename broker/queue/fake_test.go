package queue

import (
	"bytes"
	"maps"
	"slices"

	"github.com/warren-mq/warren/broker/journal"
)

// storage is the state that records add up to, in maps.
type storage struct {
	messages map[journal.Placement]*stored
	weights  map[journal.LaneID]int64
	metadata map[string][]byte
	ids      map[journal.IDSet]map[journal.Digest]journal.ID
}

type stored struct {
	payload []byte
	note    journal.Note
}

func newStorage() *storage {
	return &storage{map[journal.Placement]*stored{}, map[journal.LaneID]int64{}, map[string][]byte{}, map[journal.IDSet]map[journal.Digest]journal.ID{}}
}

func (s *storage) apply(batch *journal.Batch) error {
	var d journal.Decoder
	for d.Reset(batch.Data); d.Next(); {
		switch d.Kind {
		case journal.KindPut:
			s.messages[d.Placements[0]] = &stored{payload: slices.Clone(d.Value)}
			s.weights[d.Placements[0].Lane] += d.Weight
		case journal.KindSettle:
			for seq := d.From; seq <= d.To; seq++ {
				delete(s.messages, journal.Placement{Lane: d.Lane, Seq: seq})
			}
			s.weights[d.Lane] -= d.Weight
		case journal.KindDrop:
			maps.DeleteFunc(s.messages, func(p journal.Placement, _ *stored) bool { return p.Lane == d.Lane })
		case journal.KindAnnotate:
			s.messages[journal.Placement{Lane: d.Lane, Seq: d.From}].note = d.Note
		case journal.KindSet, journal.KindUnset:
			s.applyKey(&d.Record)
		}
	}
	batch.Data = batch.Data[:0]
	return d.Err()
}

func (s *storage) applyKey(record *journal.Record) {
	r, isID := record.ID()
	switch {
	case !isID:
		s.metadata[string(record.Key)] = slices.Clone(record.Value)
	case record.Kind == journal.KindUnset:
		delete(s.ids[r.Set], r.Digest)
	case s.ids[r.Set] == nil:
		s.ids[r.Set] = map[journal.Digest]journal.ID{r.Digest: r.ID}
	default:
		s.ids[r.Set][r.Digest] = r.ID
	}
}

func (s *storage) seqs(lane journal.LaneID, from, to uint64) []uint64 {
	var seqs []uint64
	for p := range s.messages {
		if p.Lane == lane && from <= p.Seq && p.Seq <= to {
			seqs = append(seqs, p.Seq)
		}
	}
	slices.Sort(seqs)
	return seqs
}

func (s *storage) at(lane journal.LaneID, seq uint64) *stored {
	return s.messages[journal.Placement{Lane: lane, Seq: seq}]
}

func (s *storage) Read(lane journal.LaneID, from, to uint64, visit func(uint64, []byte) bool) error {
	return s.Select(lane, from, to, func(uint64, int, journal.Note) journal.Choice { return journal.Take }, visit)
}

func (s *storage) Select(lane journal.LaneID, from, to uint64, choose journal.Chooser, visit func(uint64, []byte) bool) error {
	for _, seq := range s.seqs(lane, from, to) {
		m := s.at(lane, seq)
		if choice := choose(seq, len(m.payload), m.note); choice == journal.Stop || choice == journal.Take && !visit(seq, m.payload) {
			break
		}
	}
	return nil
}

func (s *storage) Delayed(lane journal.LaneID, from journal.DueKey, visit func(uint64, journal.Note) bool) error {
	var keys []journal.DueKey
	for p, m := range s.messages {
		if key := (journal.DueKey{Due: m.note.Due, Seq: p.Seq}); p.Lane == lane && key.Due > 0 && !key.Before(from) {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, journal.DueKey.Compare)
	for _, key := range keys {
		if !visit(key.Seq, s.at(lane, key.Seq).note) {
			break
		}
	}
	return nil
}

func (s *storage) FindIDs(set journal.IDSet, digests []journal.Digest, visit func(int, journal.ID)) error {
	for i, digest := range digests {
		if id, ok := s.ids[set][digest]; ok {
			visit(i, id)
		}
	}
	return nil
}

func (s *storage) ScanIDs(set journal.IDSet, from journal.Digest, visit func(journal.ID) bool) error {
	for _, id := range slices.SortedFunc(maps.Values(s.ids[set]), func(a, b journal.ID) int { return bytes.Compare(a.Digest[:], b.Digest[:]) }) {
		if bytes.Compare(id.Digest[:], from[:]) >= 0 && !visit(id) {
			break
		}
	}
	return nil
}

func (s *storage) lanes() (lanes []journal.LaneInfo) {
	for id, weight := range s.weights {
		seqs := s.seqs(id, 0, Unlimited)
		if len(seqs) == 0 {
			continue
		}
		info := journal.LaneInfo{ID: id, Count: int64(len(seqs)), Weight: weight, First: seqs[0], Last: seqs[len(seqs)-1]}
		for _, seq := range seqs {
			if note := s.at(id, seq).note; note.Due > 0 {
				info.Delayed++
				info.DelayedWeight += int64(note.Weight)
			}
		}
		lanes = append(lanes, info)
	}
	return lanes
}

func (s *storage) idSets() (sets []journal.IDSetInfo) {
	for set, ids := range s.ids {
		info := journal.IDSetInfo{IDSet: set, Count: int64(len(ids))}
		for _, id := range ids {
			info.Highest = max(info.Highest, id.Value)
		}
		if info.Count > 0 {
			sets = append(sets, info)
		}
	}
	return sets
}

func (s *storage) idCount() (count int) {
	for _, ids := range s.ids {
		count += len(ids)
	}
	return count
}
