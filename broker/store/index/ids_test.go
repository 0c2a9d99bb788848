package index

import (
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store/btree"
	"github.com/warren-mq/warren/broker/store/disk"
)

var someSet = journal.IDSet{Queue: 1}

func digestOf(n int) journal.Digest {
	sum := sha256.Sum256(binary.AppendUvarint(nil, uint64(n)))
	return journal.Digest(sum[:])
}

const fixtureCache = 128 * btree.PageSize

// pagedFixture is a pager whose pages are nearly all on disk.
type pagedFixture struct {
	t     *testing.T
	pager *btree.Pager
	// transfers counts the pages that were read or written.
	transfers atomic.Int64
}

type idFixture struct {
	*pagedFixture
	*IDs
}

type countedFile struct {
	disk.TempFile
	transfers *atomic.Int64
}

func (f countedFile) ReadAt(data []byte, offset int64) (int, error) {
	f.transfers.Add(1)
	return f.TempFile.ReadAt(data, offset)
}

func (f countedFile) WriteAt(data []byte, offset int64) (int, error) {
	f.transfers.Add(1)
	return f.TempFile.WriteAt(data, offset)
}

func newPagedFixture(t *testing.T) *pagedFixture {
	f := &pagedFixture{t: t}
	dir := disk.OS(t.TempDir())
	f.pager = btree.NewPager(func() (disk.TempFile, error) {
		file, err := dir.Temp()
		return countedFile{file, &f.transfers}, err
	}, fixtureCache)
	t.Cleanup(f.pager.Close)
	return f
}

func newIDFixture(t *testing.T, memory int64) *idFixture {
	f := newPagedFixture(t)
	return &idFixture{f, NewIDs(f.pager, memory)}
}

func (f *idFixture) load(batch []byte) error {
	var d journal.Decoder
	for d.Reset(batch); d.Next(); {
		if _, err := f.Apply(&d.Record); err != nil {
			return err
		}
	}
	return d.Err()
}

func (f *pagedFixture) must(err error) {
	if err != nil {
		f.t.Error(err)
	}
}

func (f *idFixture) add(from, to int) {
	var batch journal.Batch
	for n := from; n < to; n++ {
		batch.SetID(someSet, journal.ID{Digest: digestOf(n), Value: 1})
	}
	f.must(f.load(batch.Data))
}

func (f *idFixture) expect(model map[journal.Digest]journal.ID, asked []journal.Digest) {
	f.t.Helper()
	want := slices.SortedFunc(maps.Values(model), byDigest)
	var scanned []journal.ID
	// In steps, as a sweep does it.
	for from, more := (journal.Digest{}), true; more; {
		step := len(scanned) + 1000
		more = false
		f.must(f.ScanIDs(someSet, from, func(id journal.ID) bool {
			from, more = id.Digest, len(scanned) == step
			if !more {
				scanned = append(scanned, id)
			}
			return !more
		}))
	}
	found := map[journal.Digest]journal.ID{}
	f.must(f.FindIDs(someSet, asked, func(i int, id journal.ID) { found[asked[i]] = id }))
	if !slices.Equal(scanned, want) || !maps.Equal(found, model) || f.EncodedSize() != int64(len(model))*idRecordSize {
		f.t.Fatalf("of %d ids, %d are scanned, %d found and %d counted", len(model), len(scanned), len(found), f.EncodedSize()/idRecordSize)
	}
}

// The set grows large, shrinks until it is small, and grows again, with ample memory and with too little.
func TestIDsAgreeWithAMap(t *testing.T) {
	const universe = 3 * smallSet
	var digests []journal.Digest
	for n := range universe {
		digests = append(digests, digestOf(n))
	}
	for _, memory := range []int64{0, 400 << 10, 4 << 20} {
		random := rand.New(rand.NewPCG(uint64(memory), 0))
		f, model := newIDFixture(t, memory), map[journal.Digest]journal.ID{}
		for _, percentSet := range []int{90, 0, 0, 80} {
			view, frozen := f.View(), maps.Clone(model)
			var batch journal.Batch
			for range 3 * universe / 2 {
				id := journal.ID{Digest: digests[random.IntN(universe)], Value: random.Uint64()}
				if random.IntN(100) < percentSet {
					batch.SetID(someSet, id)
					model[id.Digest] = id
				} else {
					batch.UnsetID(someSet, id.Digest)
					delete(model, id.Digest)
				}
			}
			f.must(f.load(batch.Data))
			f.expect(model, digests)
			loaded := newIDFixture(t, memory)
			f.must(view.Write(loaded.load))
			view.Close()
			loaded.expect(frozen, digests)
		}
		var drop journal.Batch
		drop.DropIDs(someSet)
		f.must(f.load(drop.Data))
		if _, pages := f.pagedFixture.pager.Usage(); pages > 0 || f.spare != memory || len(f.Sets()) > 0 {
			t.Errorf("with no ids, %d bytes of pages and %d of memory are in use", pages, memory-f.spare)
		}
	}
}

func TestIDsAndDelaysTakeNoMoreMemoryThanTheCacheAllows(t *testing.T) {
	const count, cache = 200_000, 1 << 20
	random := rand.New(rand.NewPCG(1, 0))
	dir, before := disk.OS(t.TempDir()), heap()
	expectBounded := func(when string, indexes int) {
		t.Helper()
		// They would take over 12 MB.
		if used := heap() - before; used > indexes*2*cache {
			t.Fatalf("%s, %d bytes are in use", when, used)
		}
	}
	x := New(dir.Temp, cache)
	defer x.Close()
	var (
		batch journal.Batch
		at    Position
	)
	for n := 1; n <= count; n++ {
		batch.Put(nil, 0, journal.Placement{Lane: 1, Seq: uint64(n)})
		batch.Annotate(1, uint64(n), journal.Note{Due: 1 + random.Int64N(1<<30)})
		batch.SetID(someSet, journal.ID{Digest: digestOf(n)})
		if n%1000 == 0 {
			apply(t, x, &at, &batch)
		}
	}
	expectBounded("once they are in", 1)

	view, loaded, chunks := x.IDs.View(), New(dir.Temp, cache), 0
	defer view.Close()
	defer loaded.Close()
	must(t, view.Write(func(chunk []byte) error {
		chunks++
		if chunks%200 == 0 {
			expectBounded("while a checkpoint is written and loaded", 2)
		}
		return loaded.Apply(chunk, 0)
	}))
	if sets := loaded.IDs.Sets(); len(sets) != 1 || sets[0].Count != count {
		t.Errorf("%+v were loaded", sets)
	}
}

func TestNewIDsSeldomTouchTheDisk(t *testing.T) {
	const old, fresh = 60_000, 20_000
	f := newIDFixture(t, 4<<20)
	f.add(0, old)
	f.transfers.Store(0)
	for n := old; n < old+fresh; n++ {
		f.must(f.FindIDs(someSet, []journal.Digest{digestOf(n)}, func(int, journal.ID) { t.Errorf("id %d was found before it was added", n) }))
		f.add(n, n+1)
	}
	if transfers := f.transfers.Load(); transfers > fresh/5 {
		t.Errorf("%d new ids took %d reads and writes", fresh, transfers)
	}
}

func TestAnIDIsFoundWhileItMovesFromABufferToTheTree(t *testing.T) {
	const count, step = 4 * smallSet, 64
	f := newIDFixture(t, 4<<20)
	var (
		added  atomic.Int64
		reader sync.WaitGroup
	)
	reader.Go(func() {
		for n := 0; n < count; n = int(added.Load()) {
			var digests []journal.Digest
			for i := n - 1; i >= 0 && len(digests) < 1000; i -= 7 {
				digests = append(digests, digestOf(i))
			}
			found, scanned := 0, 0
			f.must(f.FindIDs(someSet, digests, func(int, journal.ID) { found++ }))
			f.must(f.ScanIDs(someSet, journal.Digest{}, func(journal.ID) bool {
				scanned++
				return true
			}))
			if found != len(digests) || scanned < n {
				t.Errorf("with %d ids, %d were scanned, and %d of %d found", n, scanned, found, len(digests))
				return
			}
		}
	})
	for n := 0; n < count; n += step {
		f.add(n, n+step)
		added.Add(step)
	}
	reader.Wait()
}
