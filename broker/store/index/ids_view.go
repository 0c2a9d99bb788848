package index

import (
	"cmp"

	"github.com/warren-mq/warren/broker/journal"
	"github.com/warren-mq/warren/broker/store/btree"
)

// IDView is the ids frozen, to be written out while they go on changing.
type IDView struct {
	Count int64
	sets  []frozenIDSet
}

type frozenIDSet struct {
	name     journal.IDSet
	tree     *btree.Snapshot
	buffered []journal.ID
}

// View freezes the ids, with no I/O. It must not run during Apply, and the view must be closed.
func (t *IDs) View() *IDView {
	v := &IDView{Count: t.count, sets: make([]frozenIDSet, 0, len(t.sets))}
	for name, set := range t.sets {
		frozen := frozenIDSet{name: name, tree: set.tree.Snapshot(), buffered: make([]journal.ID, 0, set.count-set.tree.Len())}
		for i := 0; set.buckets != nil && i < bucketCount; i++ {
			frozen.buffered = append(frozen.buffered, set.buckets[i].buffer...)
		}
		v.sets = append(v.sets, frozen)
	}
	return v
}

// Write emits batches of Set records. Nearly all of a set is in order of digest, so that loading it writes few pages twice.
func (v *IDView) Write(emit func(chunk []byte) error) error {
	var (
		batch   journal.Batch
		emitErr error
	)
	add := func(set journal.IDSet, id journal.ID) bool {
		batch.SetID(set, id)
		if len(batch.Data) >= chunkSize {
			emitErr = emit(batch.Data)
			batch.Data = batch.Data[:0]
		}
		return emitErr == nil
	}
	for _, set := range v.sets {
		err := set.tree.Ascend(nil, func(digest, value []byte) bool { return add(set.name, decodeID(digest, value)) })
		for i := 0; err == nil && emitErr == nil && i < len(set.buffered); i++ {
			add(set.name, set.buffered[i])
		}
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
		set.tree.Close()
	}
	v.sets = nil
}
