package transient

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/test/heldlog"
)

const theLane journal.LaneID = 5 << 8

var theSet = journal.IDSet{Queue: 5}

// racingFiles runs a change after each read, which is the worst moment for a move or a copy.
type racingFiles struct {
	journal.Scratch
	afterRead func()
}

func (f *racingFiles) Select(id journal.LaneID, from, to uint64, choose journal.Chooser, visit func(uint64, []byte) bool) error {
	defer f.afterRead()
	return f.Scratch.Select(id, from, to, choose, visit)
}

// model is what a store must show.
type model struct {
	t      *testing.T
	random *rand.Rand
	store  *Store
	notes  map[uint64]journal.Note
	ids    map[journal.Digest]uint64
	last   uint64
	// skipped are numbers that a queue kept in memory.
	skipped []uint64
}

func payload(seq uint64) []byte { return fmt.Append(nil, seq, strings.Repeat(".", 2000)) }

func (m *model) put(batch *journal.Batch, seq uint64) {
	batch.Put(payload(seq), 1, journal.Placement{Lane: theLane, Seq: seq})
	m.notes[seq] = journal.Note{}
}

func (m *model) change(times int) {
	var batch journal.Batch
	for range times {
		seq, digest := 1+m.random.Uint64N(m.last+1), journal.Digest{byte(m.random.Uint32()), byte(m.random.IntN(4))}
		switch _, stored := m.notes[seq]; m.random.IntN(10) {
		case 0:
			batch.Settle(theLane, seq, seq+1, 0)
			delete(m.notes, seq)
			delete(m.notes, seq+1)
		case 1, 2:
			if stored {
				m.notes[seq] = journal.Note{Due: m.random.Int64N(50), Attempts: 1}
				batch.Annotate(theLane, seq, m.notes[seq])
			}
		case 3:
			m.ids[digest] = seq
			batch.SetID(theSet, journal.ID{Digest: digest, Value: seq})
		case 4:
			delete(m.ids, digest)
			batch.UnsetID(theSet, digest)
		case 5:
			m.last++
			m.skipped = append(m.skipped, m.last)
		default:
			m.last++
			m.put(&batch, m.last)
		}
	}
	m.store.Apply(&batch)
}

// putSkipped stores, in order, every nth of the messages that were kept in memory.
func (m *model) putSkipped(nth uint64) {
	var batch journal.Batch
	m.skipped = slices.DeleteFunc(m.skipped, func(seq uint64) bool {
		if seq%nth == 0 {
			m.put(&batch, seq)
		}
		return seq%nth == 0
	})
	m.store.Apply(&batch)
}

func (m *model) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m *model) check(when string) {
	m.t.Helper()
	var read []uint64
	notes := map[uint64]journal.Note{}
	m.must(m.store.Select(theLane, 1, math.MaxUint64, func(seq uint64, _ int, note journal.Note) journal.Choice {
		notes[seq] = note
		if seq%7 == 0 {
			return journal.Skip
		}
		return journal.Take
	}, func(seq uint64, got []byte) bool {
		if string(got) == string(payload(seq)) {
			read = append(read, seq)
		}
		return true
	}))
	want := slices.DeleteFunc(slices.Sorted(maps.Keys(m.notes)), func(seq uint64) bool { return seq%7 == 0 })
	if !slices.Equal(read, want) || !maps.Equal(notes, m.notes) {
		m.t.Fatalf("%s, %d of %d messages were listed and %d of %d read, or their order or notes are wrong", when, len(notes), len(m.notes), len(read), len(want))
	}

	var delayed, wantDelayed []journal.DueKey
	for seq, note := range m.notes {
		if note.Due > 0 {
			wantDelayed = append(wantDelayed, journal.DueKey{Due: note.Due, Seq: seq})
		}
	}
	slices.SortFunc(wantDelayed, journal.DueKey.Compare)
	m.must(m.store.Delayed(theLane, journal.DueKey{}, func(seq uint64, note journal.Note) bool {
		delayed = append(delayed, journal.DueKey{Due: note.Due, Seq: seq})
		return true
	}))
	if !slices.Equal(delayed, wantDelayed) {
		m.t.Fatalf("%s, %d of %d are delayed, or their order is wrong", when, len(delayed), len(wantDelayed))
	}

	ids := map[journal.Digest]uint64{}
	m.must(m.store.ScanIDs(theSet, journal.Digest{}, func(id journal.ID) bool {
		ids[id.Digest] = id.Value
		return true
	}))
	if !maps.Equal(ids, m.ids) {
		m.t.Fatalf("%s, there are %d ids of %d, or their values are wrong", when, len(ids), len(m.ids))
	}
}

func (m *model) finish(step func() (int, error), when string) {
	m.t.Helper()
	for written := 1; written > 0; {
		var err error
		written, err = step()
		m.must(err)
		m.change(50)
		m.check(when)
	}
}

// sideLanes lists what a log has, as a new leader is told it.
func (m *model) sideLanes(log journal.Reader) (sides []journal.LaneInfo) {
	for side := 1; side <= journal.Sides; side++ {
		info := journal.LaneInfo{ID: theLane.Side(side)}
		m.must(log.Read(info.ID, 1, math.MaxUint64, func(seq uint64, _ []byte) bool {
			info.Last = seq
			return true
		}))
		if info.Last > 0 {
			sides = append(sides, info)
		}
	}
	return sides
}

func TestAStoreShowsTheSameThroughAnyNumberOfHandovers(t *testing.T) {
	for seed := range uint64(2) {
		log := heldlog.New(t)
		m := &model{t: t, random: rand.New(rand.NewPCG(seed, 1)), notes: map[uint64]journal.Note{}, ids: map[journal.Digest]uint64{}}
		for leader := range 3 {
			files := &racingFiles{heldlog.NewScratch(t), func() {}}
			m.store = New(files, log)
			if leader > 0 {
				m.store.Inherit(m.sideLanes(log))
				copyBack := m.store.InheritIDs(theSet)
				m.check("on taking over")
				if seed == 0 {
					m.finish(copyBack.Step, "while ids are copied back")
				}
			}
			m.change(3000)
			m.check("before the copy")

			m.store.StartLogging()
			m.change(100)
			m.putSkipped(2)
			m.finish(func() (int, error) {
				files.afterRead = func() { m.change(300) }
				defer func() { files.afterRead = func() {} }()
				return m.store.Move(theLane, func([]byte) uint32 { return 1 })
			}, "during the move")
			if ids := m.store.CopyIDs(theSet); ids != nil {
				m.finish(ids.Step, "while ids are copied")
			}
			m.putSkipped(1)
			m.check("at the end")
		}
	}
}
