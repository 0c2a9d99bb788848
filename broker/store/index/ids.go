package index

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sync"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store/btree"
)

// idRecordSize is about what an id takes as a Set record.
const idRecordSize = 44

// IDs is the deduplication ids, in a paged tree for each set. One goroutine may
// change it while any number read. Its lock is never held during I/O.
type IDs struct {
	pager *btree.Pager
	// spare is the memory that buckets may still take. It is the writer's.
	spare int64

	// The writer takes mu to change what follows, and the sets, but not to read them.
	mu    sync.Mutex
	sets  map[journal.IDSet]*idSet
	count int64
}

// An idSet maps each digest to the id's value, as 8 bytes, and its priority.
type idSet struct {
	tree *btree.Tree
	// buckets is nil while the set is small.
	buckets *idBuckets
	count   int64
	highest uint64
}

// NewIDs returns an empty table, which may take that much memory beside its pages.
func NewIDs(pager *btree.Pager, memory int64) *IDs {
	return &IDs{pager: pager, spare: memory, sets: map[journal.IDSet]*idSet{}}
}

const idValueSize = 9

func decodeID(digest, value []byte) journal.ID {
	return journal.ID{Digest: journal.Digest(digest), Value: binary.LittleEndian.Uint64(value), Priority: value[8]}
}

func (s *idSet) store(id *journal.ID) error {
	var value [idValueSize]byte
	binary.LittleEndian.PutUint64(value[:], id.Value)
	value[8] = id.Priority
	return s.tree.Put(id.Digest[:], value[:])
}

// Apply takes a Set or an Unset, and reports whether it was about ids.
func (t *IDs) Apply(record *journal.Record) (handled bool, err error) {
	r, ok := record.ID()
	if !ok {
		return false, nil
	}
	set := t.sets[r.Set]
	switch {
	case record.Kind == journal.KindSet:
		if set == nil {
			set = &idSet{tree: t.pager.NewTree()}
		}
		return true, t.put(r.Set, set, &r.ID)
	case set == nil:
		return true, nil
	case r.Whole:
		t.dropBuckets(set)
		t.recount(r.Set, set, -set.count, 0)
		return true, set.tree.Drop()
	default:
		return true, t.remove(r.Set, set, r.Digest)
	}
}

func (t *IDs) put(name journal.IDSet, set *idSet, id *journal.ID) error {
	b, err := t.bucketFor(set, id.Digest)
	if err != nil {
		return err
	}
	if b != nil && b.filter != nil {
		return t.putFiltered(set, b, id)
	}
	before := set.tree.Len()
	err = set.store(id)
	t.recount(name, set, set.tree.Len()-before, id.Value)
	return err
}

func (t *IDs) remove(name journal.IDSet, set *idSet, digest journal.Digest) error {
	if !t.removeBuffered(set, digest) {
		found, err := set.tree.Delete(digest[:])
		if !found {
			return err
		}
	}
	t.recount(name, set, -1, 0)
	if set.buckets != nil && set.count < smallSet/4 {
		return t.dissolveBuckets(set)
	}
	return nil
}

func (t *IDs) recount(name journal.IDSet, set *idSet, change int64, value uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if set.count == 0 {
		t.sets[name] = set
	}
	t.count += change
	set.count += change
	set.highest = max(set.highest, value)
	if set.count == 0 {
		delete(t.sets, name)
	}
}

// FindIDs implements journal.IDReader.
func (t *IDs) FindIDs(name journal.IDSet, digests []journal.Digest, visit func(i int, id journal.ID)) error {
	// The lock is taken for a few at a time, so that the writer never waits long.
	const atOnce = 64
	var (
		buffered [atOnce]journal.ID
		places   [atOnce]place
		value    [idValueSize]byte
	)
	for start := 0; start < len(digests); start += atOnce {
		some := digests[start:min(start+atOnce, len(digests))]
		t.mu.Lock()
		set := t.sets[name]
		for i := 0; set != nil && i < len(some); i++ {
			buffered[i], places[i] = set.buckets.locate(&some[i])
		}
		t.mu.Unlock()
		for i := 0; set != nil && i < len(some); i++ {
			switch places[i] {
			case nowhere:
			case inBuffer:
				visit(start+i, buffered[i])
			case perhapsInTree:
				stored, found, err := set.tree.Get(some[i][:], value[:0])
				if err != nil {
					return err
				}
				if found {
					visit(start+i, decodeID(some[i][:], stored))
				}
			}
		}
	}
	return nil
}

// ScanIDs implements journal.IDReader.
func (t *IDs) ScanIDs(name journal.IDSet, from journal.Digest, visit func(journal.ID) bool) error {
	var buffered []journal.ID
	for more := true; more; {
		// An id moves from a buffer to the tree and never back, so the buffer is read first.
		t.mu.Lock()
		set, last := t.sets[name], uint8(bucketCount-1)
		if set != nil && set.buckets != nil {
			last = from[0]
			buffered = append(buffered[:0], set.buckets[last].buffer...)
		} else {
			buffered = nil
		}
		t.mu.Unlock()
		if set == nil {
			return nil
		}
		buffered = slices.DeleteFunc(buffered, func(id journal.ID) bool { return compareDigests(&id.Digest, &from) < 0 })
		slices.SortFunc(buffered, byDigest)
		stopped, err := merge(set.tree, buffered, from, last, visit)
		if stopped || err != nil {
			return err
		}
		from, more = journal.Digest{last + 1}, last < bucketCount-1
	}
	return nil
}

// merge visits sorted ids together with those of a tree, from a digest on and up to the end of a bucket.
func merge(tree *btree.Tree, ids []journal.ID, from journal.Digest, lastBucket uint8, visit func(journal.ID) bool) (stopped bool, err error) {
	err = tree.Ascend(from[:], func(digest, value []byte) bool {
		if digest[0] > lastBucket {
			return false
		}
		stored := decodeID(digest, value)
		for ; !stopped && len(ids) > 0 && byDigest(ids[0], stored) <= 0; ids = ids[1:] {
			stopped = ids[0].Digest != stored.Digest && !visit(ids[0])
		}
		stopped = stopped || !visit(stored)
		return !stopped
	})
	for ; err == nil && !stopped && len(ids) > 0; ids = ids[1:] {
		stopped = !visit(ids[0])
	}
	return stopped, err
}

// Sets sums up every set, in order. It does no I/O.
func (t *IDs) Sets() []journal.IDSetInfo {
	t.mu.Lock()
	infos := make([]journal.IDSetInfo, 0, len(t.sets))
	for name, set := range t.sets {
		infos = append(infos, journal.IDSetInfo{IDSet: name, Count: set.count, Highest: set.highest})
	}
	t.mu.Unlock()
	slices.SortFunc(infos, func(a, b journal.IDSetInfo) int {
		return cmp.Or(cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Kind, b.Kind))
	})
	return infos
}

// EncodedSize is about what an IDView would take to write.
func (t *IDs) EncodedSize() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.count * idRecordSize
}
