package store

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/warren-mq/warren/broker/journal"
)

// A model is the state of a journal, kept in the plainest way.
type model struct {
	metadata map[string]string
	ids      modelIDs
	lanes    map[journal.LaneID]*modelLane
}

type modelLane struct {
	weight   int64
	payloads map[uint64][]byte
	notes    map[uint64]journal.Note
}

func newModel() *model {
	return &model{map[string]string{}, modelIDs{}, map[journal.LaneID]*modelLane{}}
}

func (m *model) apply(batch []byte) {
	var d journal.Decoder
	for d.Reset(batch); d.Next(); {
		s := m.lanes[d.Lane]
		switch {
		case (d.Kind == journal.KindSet || d.Kind == journal.KindUnset) && m.ids.apply(&d.Record):
		case d.Kind == journal.KindSet:
			m.metadata[string(d.Key)] = string(d.Value)
		case d.Kind == journal.KindUnset:
			delete(m.metadata, string(d.Key))
		case d.Kind == journal.KindPut:
			for _, p := range d.Placements {
				s = m.lanes[p.Lane]
				if s == nil {
					s = &modelLane{payloads: map[uint64][]byte{}, notes: map[uint64]journal.Note{}}
					m.lanes[p.Lane] = s
				}
				s.payloads[p.Seq] = d.Value
				s.weight += d.Weight
				delete(s.notes, p.Seq)
			}
		case d.Kind == journal.KindDrop:
			delete(m.lanes, d.Lane)
		case d.Kind == journal.KindAnnotate && s != nil && s.payloads[d.From] != nil:
			s.notes[d.From] = d.Note
		case d.Kind == journal.KindSettle && s != nil:
			maps.DeleteFunc(s.payloads, func(seq uint64, _ []byte) bool { return d.From <= seq && seq <= d.To })
			maps.DeleteFunc(s.notes, func(seq uint64, _ journal.Note) bool { return d.From <= seq && seq <= d.To })
			s.weight -= d.Weight
			if len(s.payloads) == 0 {
				delete(m.lanes, d.Lane)
			}
		}
	}
}

func (m *model) compare(state journal.State) error {
	metadata := map[string]string{}
	state.Metadata(func(key string, value []byte) { metadata[key] += string(value) })
	if !maps.Equal(metadata, m.metadata) {
		return fmt.Errorf("metadata are %v, want %v", metadata, m.metadata)
	}
	var infos []journal.LaneInfo
	for _, id := range slices.Sorted(maps.Keys(m.lanes)) {
		s := m.lanes[id]
		seqs := slices.Sorted(maps.Keys(s.payloads))
		infos = append(infos, journal.LaneInfo{ID: id, Count: int64(len(seqs)), Weight: s.weight, First: seqs[0], Last: seqs[len(seqs)-1]})
		for _, note := range s.notes {
			if info := &infos[len(infos)-1]; note.Due > 0 {
				info.Delayed++
				info.DelayedWeight += int64(note.Weight)
			}
		}
		if err := s.compareNotes(id, state); err != nil {
			return err
		}
	}
	if got := state.Lanes(); !slices.Equal(got, infos) {
		return fmt.Errorf("lanes are %v, want %v", got, infos)
	}
	return cmp.Or(m.compareIDs(state), m.compareMessages(state))
}

func (m *model) compareMessages(reader journal.Reader) error {
	for id := range journal.LaneID(workloadLanes) {
		var payloads map[uint64][]byte
		if s := m.lanes[id]; s != nil {
			payloads = s.payloads
		}
		want := slices.Sorted(maps.Keys(payloads))
		// The whole lane, and then a range with both ends inside it.
		for from, to := uint64(0), uint64(math.MaxUint64); ; from, to = want[0], want[len(want)-1] {
			var got []uint64
			err := reader.Read(id, from, to, func(seq uint64, payload []byte) bool {
				if !bytes.Equal(payload, payloads[seq]) {
					seq = math.MaxUint64
				}
				got = append(got, seq)
				return true
			})
			if err != nil {
				return err
			}
			if !slices.Equal(got, want) {
				return fmt.Errorf("lane %d from %d to %d reads as %v, want %v", id, from, to, got, want)
			}
			if from > 0 || len(want) < 3 {
				break
			}
			want = want[len(want)/3 : len(want)/3*2]
		}
	}
	return nil
}

const workloadLanes = 5

// A workload makes random batches. Low lanes are drained in order and high
// ones hardly at all, so that segments both die and turn sparse.
type workload struct {
	*rand.Rand
	last, settled [workloadLanes]uint64
}

func (w *workload) payload() []byte {
	size := []int{0, 16, 16, 16, 40, 300, 300, 1500}[w.IntN(8)]
	if w.IntN(400) == 0 {
		size = 40 << 10
	}
	payload := bytes.Repeat([]byte{byte(w.Uint32())}, size)
	copy(payload, fmt.Sprint(w.Uint64()))
	return payload
}

func (w *workload) place(lane int) journal.Placement {
	switch w.IntN(60) {
	case 0:
		w.last[lane] += w.Uint64N(20)
	case 1: // as after a restart, when numbers are used again
		w.last[lane] -= min(w.last[lane], w.Uint64N(3))
	}
	w.last[lane]++
	return journal.Placement{Lane: journal.LaneID(lane), Seq: w.last[lane]}
}

func (w *workload) batch() []byte {
	var b journal.Batch
	for range 1 + w.IntN(12) {
		lane := min(w.IntN(workloadLanes), w.IntN(workloadLanes))
		id, some := journal.LaneID(lane), w.last[lane]-w.Uint64N(w.last[lane]-min(w.settled[lane], w.last[lane])+1)
		switch n := w.IntN(112); {
		case n >= 100:
			w.changeIDs(&b)
		case n < 45:
			b.Put(w.payload(), w.Uint32N(100), w.place(lane))
		case n < 47:
			for range w.IntN(200) {
				b.Put([]byte("tiny"), 4, w.place(lane))
			}
		case n < 52:
			b.Put(w.payload(), w.Uint32N(100), w.place(lane), w.place((lane+1)%workloadLanes))
		case n < 67 && lane < 3:
			b.Settle(id, w.settled[lane]+w.Uint64N(8)/7*3, some, w.Int64N(100)) // leaving a straggler now and then
			w.settled[lane] = some
		case n < 77:
			b.Settle(id, some, some+w.Uint64N(4)/3*w.Uint64N(120), w.Int64N(100))
		case n < 90:
			b.Annotate(id, some, journal.Note{Due: w.Int64N(1<<41) * min(w.Int64N(4), 1), Attempts: w.Uint32N(5), Weight: w.Uint32()})
		case n < 96:
			b.Set(fmt.Sprint("key", w.IntN(60)), fmt.Append(nil, w.Uint32()))
		case n < 99:
			b.Unset(fmt.Sprint("key", w.IntN(60)))
		case w.IntN(4) == 0:
			b.Drop(id)
		}
	}
	return b.Data
}

func newEntry(index, term uint64, data []byte) *raftpb.Entry {
	return &raftpb.Entry{Index: &index, Term: &term, Type: new(raftpb.EntryNormal), Data: data}
}

func voters(ids ...uint64) Membership {
	return Membership{Conf: &raftpb.ConfState{Voters: ids}, Roster: fmt.Append(nil, ids)}
}
