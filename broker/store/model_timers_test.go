package store

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/warren-mq/warren/broker/journal"
)

// modelIDs is the model's deduplication ids.
type modelIDs map[journal.IDSet]map[journal.Digest]journal.ID

func (m modelIDs) apply(record *journal.Record) bool {
	r, ok := record.ID()
	switch {
	case !ok:
		return false
	case record.Kind == journal.KindSet && m[r.Set] == nil:
		m[r.Set] = map[journal.Digest]journal.ID{r.Digest: r.ID}
	case record.Kind == journal.KindSet:
		m[r.Set][r.Digest] = r.ID
	default:
		delete(m[r.Set], r.Digest)
		if r.Whole || len(m[r.Set]) == 0 {
			delete(m, r.Set)
		}
	}
	return true
}

// workloadDigests is the digests that a workload uses, in order.
var workloadDigests = func() (digests []journal.Digest) {
	for i := range 200 {
		digests = append(digests, journal.Digest{byte(i), 15: byte(i)})
	}
	return digests
}()

func (w *workload) changeIDs(b *journal.Batch) {
	set := journal.IDSet{Queue: w.Uint64N(2), Kind: journal.IDKind(w.IntN(2))}
	for range 1 + w.IntN(4) {
		switch digest, n := workloadDigests[w.IntN(len(workloadDigests))], w.IntN(300); {
		case n < 200:
			b.SetID(set, journal.ID{Digest: digest, Value: w.Uint64(), Priority: uint8(w.IntN(3)) * uint8(set.Kind)})
		case n < 299:
			b.UnsetID(set, digest)
		default:
			b.DropIDs(set)
		}
	}
}

func (m *model) compareIDs(state journal.State) error {
	sets := state.IDSets()
	if len(sets) != len(m.ids) {
		return fmt.Errorf("the sets of ids are %v, want %d", sets, len(m.ids))
	}
	for _, info := range sets {
		want := slices.SortedFunc(maps.Values(m.ids[info.IDSet]), func(a, b journal.ID) int { return bytes.Compare(a.Digest[:], b.Digest[:]) })
		var scanned, found []journal.ID
		scanErr := state.ScanIDs(info.IDSet, journal.Digest{}, func(id journal.ID) bool {
			scanned = append(scanned, id)
			return id.Value <= info.Highest
		})
		findErr := state.FindIDs(info.IDSet, workloadDigests, func(_ int, id journal.ID) { found = append(found, id) })
		if err := cmp.Or(scanErr, findErr); err != nil {
			return err
		}
		if info.Count != int64(len(want)) || !slices.Equal(scanned, want) || !slices.Equal(found, want) {
			return fmt.Errorf("%+v is scanned as %v and found as %v, want %v", info, scanned, found, want)
		}
	}
	return nil
}

// compareNotes checks a lane's notes as they come with its messages, and in the order that they are due.
func (s *modelLane) compareNotes(id journal.LaneID, source journal.Source) error {
	var (
		wrong     error
		got, want []journal.DueKey
	)
	compare := func(seq uint64, note journal.Note) {
		if note != s.notes[seq] {
			wrong = fmt.Errorf("message %d of lane %d has the note %v, want %v", seq, id, note, s.notes[seq])
		}
	}
	selectErr := source.Select(id, 0, math.MaxUint64, func(seq uint64, _ int, note journal.Note) journal.Choice {
		compare(seq, note)
		return journal.Skip
	}, nil)
	delayedErr := source.Delayed(id, journal.DueKey{}, func(seq uint64, note journal.Note) bool {
		compare(seq, note)
		got = append(got, journal.DueKey{Due: note.Due, Seq: seq})
		return true
	})
	for seq, note := range s.notes {
		if note.Due > 0 {
			want = append(want, journal.DueKey{Due: note.Due, Seq: seq})
		}
	}
	slices.SortFunc(want, journal.DueKey.Compare)
	if !slices.Equal(got, want) {
		wrong = fmt.Errorf("lane %d has the delays %v, want %v", id, got, want)
	}
	return cmp.Or(selectErr, delayedErr, wrong)
}
