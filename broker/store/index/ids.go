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

	mu    sync.Mutex
	sets  map[journal.IDSet]*idSet
	count int64
}

// An idSet maps each digest to the id's value, as 8 bytes, and its priority.
type idSet struct {
	tree    *btree.Tree
	count   int64
	highest uint64
}

// NewIDs returns an empty table.
func NewIDs(pager *btree.Pager) *IDs { return &IDs{pager: pager, sets: map[journal.IDSet]*idSet{}} }

func decodeID(digest, value []byte) journal.ID {
	return journal.ID{Digest: journal.Digest(digest), Value: binary.LittleEndian.Uint64(value), Priority: value[8]}
}

// Apply takes a Set or an Unset, and reports whether it was about ids.
func (t *IDs) Apply(record *journal.Record) (handled bool, err error) {
	r, ok := record.ID()
	if !ok {
		return false, nil
	}
	// Only this goroutine changes the map, so it can read it with no lock.
	set := t.sets[r.Set]
	switch {
	case record.Kind == journal.KindSet:
		if set == nil {
			set = &idSet{tree: t.pager.NewTree()}
		}
		var value [9]byte
		binary.LittleEndian.PutUint64(value[:], r.Value)
		value[8] = r.Priority
		err = set.tree.Put(r.Digest[:], value[:])
	case set == nil:
		return true, nil
	case r.Whole:
		err = set.tree.Drop()
	default:
		_, err = set.tree.Delete(r.Digest[:])
	}
	t.recount(r.Set, set, r.Value)
	return true, err
}

func (t *IDs) recount(name journal.IDSet, set *idSet, value uint64) {
	count := set.tree.Len()
	t.mu.Lock()
	defer t.mu.Unlock()
	if count == 0 {
		delete(t.sets, name)
	} else if set.count == 0 {
		t.sets[name] = set
	}
	t.count += count - set.count
	set.count, set.highest = count, max(set.highest, value)
}

func (t *IDs) tree(name journal.IDSet) *btree.Tree {
	t.mu.Lock()
	defer t.mu.Unlock()
	if set := t.sets[name]; set != nil {
		return set.tree
	}
	return nil
}

// FindIDs implements journal.IDReader.
func (t *IDs) FindIDs(set journal.IDSet, digests []journal.Digest, visit func(i int, id journal.ID)) error {
	tree := t.tree(set)
	var buffer [9]byte
	for i := 0; tree != nil && i < len(digests); i++ {
		value, found, err := tree.Get(digests[i][:], buffer[:0])
		if err != nil {
			return err
		}
		if found {
			visit(i, decodeID(digests[i][:], value))
		}
	}
	return nil
}

// ScanIDs implements journal.IDReader.
func (t *IDs) ScanIDs(set journal.IDSet, from journal.Digest, visit func(journal.ID) bool) error {
	tree := t.tree(set)
	if tree == nil {
		return nil
	}
	return tree.Ascend(from[:], func(digest, value []byte) bool { return visit(decodeID(digest, value)) })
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

// IDView is the ids frozen, to be written out while they go on changing.
type IDView struct {
	Count int64
	sets  map[journal.IDSet]*btree.Snapshot
}

// View freezes the ids, with no I/O. It must not run during Apply, and the view must be closed.
func (t *IDs) View() *IDView {
	v := &IDView{Count: t.count, sets: make(map[journal.IDSet]*btree.Snapshot, len(t.sets))}
	for name, set := range t.sets {
		v.sets[name] = set.tree.Snapshot()
	}
	return v
}

// Write emits batches of Set records. Each set is in order of digest, so that loading it writes each page once.
func (v *IDView) Write(emit func(chunk []byte) error) error {
	var (
		batch   journal.Batch
		emitErr error
	)
	for name, set := range v.sets {
		err := set.Ascend(nil, func(digest, value []byte) bool {
			batch.SetID(name, decodeID(digest, value))
			if len(batch.Data) >= chunkSize {
				emitErr = emit(batch.Data)
				batch.Data = batch.Data[:0]
			}
			return emitErr == nil
		})
		if err != nil || emitErr != nil {
			return cmp.Or(err, emitErr)
		}
	}
	if len(batch.Data) == 0 {
		return nil
	}
	return emit(batch.Data)
}

// Close frees the pages that only the view could see.
func (v *IDView) Close() {
	for _, set := range v.sets {
		set.Close()
	}
	v.sets = nil
}
