package btree

import (
	"fmt"
	"slices"
)

// Tree is an ordered map. Keys compare as bytes.
type Tree struct {
	version
	snapshots []uint64 // the generation of each open one, oldest first
	retired   []retiredPage
}

// NewTree returns an empty tree, which takes no page.
func (p *Pager) NewTree() *Tree { return &Tree{version: version{pager: p}} }

// Put sets the value of a key. It keeps neither argument.
func (t *Tree) Put(key, value []byte) error {
	if size := len(key) + len(value); size > MaxEntry {
		return fmt.Errorf("an entry of %d bytes is over the limit of %d", size, MaxEntry)
	}
	p := t.pager
	p.mu.Lock()
	defer p.unlock()
	var buffer [usualHeight]step
	path, found, err := t.descend(buffer[:0], key)
	if err != nil {
		return err
	}
	if len(path) == 0 {
		root := p.allocate(0)
		t.root, path = root.id, append(path, step{page: root})
	}
	t.unshare(path)
	if leaf := path[len(path)-1]; found {
		leaf.page.node.remove(leaf.index)
	} else {
		t.length++
	}
	t.insert(path, key, value)
	return nil
}

// insert adds an entry at the end of a path, and splits the nodes that overflow.
func (t *Tree) insert(path []step, key, value []byte) {
	var child [4]byte
	for depth := len(path) - 1; ; depth-- {
		left, at := path[depth].page, path[depth].index
		if left.node.height() > 0 {
			at++ // after the child that was split
		}
		left.dirty = true
		if left.node.insert(at, key, value) {
			return
		}
		right := t.pager.allocate(left.node.height())
		left.node.split(right.node, at, key, value)
		if depth == 0 {
			root := t.pager.allocate(left.node.height() + 1)
			root.node.insert(0, nil, le.AppendUint32(child[:0], uint32(left.id)))
			root.node.insert(1, right.node.key(0), le.AppendUint32(child[:0], uint32(right.id)))
			t.root = root.id
			return
		}
		key, value = right.node.key(0), le.AppendUint32(child[:0], uint32(right.id))
	}
}

// Delete removes a key, and reports whether it was there. A page is freed when it is empty.
func (t *Tree) Delete(key []byte) (bool, error) {
	p := t.pager
	p.mu.Lock()
	defer p.unlock()
	var buffer [usualHeight]step
	path, found, err := t.descend(buffer[:0], key)
	if !found {
		return false, err
	}
	t.length--
	for len(path) > 0 && path[len(path)-1].page.node.count() == 1 {
		t.retire(path[len(path)-1].page)
		path = path[:len(path)-1]
	}
	if len(path) == 0 {
		t.root = 0
		return true, nil
	}
	t.unshare(path)
	last := path[len(path)-1]
	last.page.node.remove(last.index)
	last.page.dirty = true
	if root := path[0].page; root.node.height() > 0 && root.node.count() == 1 {
		t.root = root.node.child(0)
		t.retire(root)
	}
	return true, nil
}

// Drop empties the tree without reading its leaves.
func (t *Tree) Drop() error {
	p := t.pager
	p.mu.Lock()
	defer p.unlock()
	var pending []pageID
	if t.root != 0 {
		pending = append(pending, t.root)
	}
	t.root, t.length = 0, 0
	for len(pending) > 0 {
		id := pending[len(pending)-1]
		pg := p.cached(id)
		if pg == nil {
			if err := p.load(id); err != nil {
				return err
			}
			continue
		}
		pending = pending[:len(pending)-1]
		for i := 0; pg.node.height() > 0 && i < pg.node.count(); i++ {
			if child := pg.node.child(i); pg.node.height() > 1 {
				pending = append(pending, child)
			} else {
				t.retireID(child, 0)
			}
		}
		t.retire(pg)
	}
	return nil
}

// unshare replaces the pages of a path that a snapshot can see with copies.
func (t *Tree) unshare(path []step) {
	for depth, s := range path {
		if !t.seenBySnapshot(s.page.node.generation(), t.pager.generation) {
			continue
		}
		copied := t.pager.allocate(0)
		*copied.node = *s.page.node
		copied.node.setGeneration(t.pager.generation)
		t.retire(s.page)
		path[depth].page = copied
		if depth == 0 {
			t.root = copied.id
			continue
		}
		parent := path[depth-1]
		le.PutUint32(parent.page.node.value(parent.index), uint32(copied.id))
		parent.page.dirty = true
	}
}

// A retiredPage has left the tree, and waits for the snapshots that can see it.
type retiredPage struct {
	id          pageID
	from, until uint64 // the generations in which it was made and retired
}

func (t *Tree) retire(pg *page) { t.retireID(pg.id, pg.node.generation()) }

func (t *Tree) retireID(id pageID, generation uint64) {
	if t.seenBySnapshot(generation, t.pager.generation) {
		t.retired = append(t.retired, retiredPage{id, generation, t.pager.generation})
	} else {
		t.pager.free(id)
	}
}

func (t *Tree) seenBySnapshot(from, until uint64) bool {
	return slices.ContainsFunc(t.snapshots, func(taken uint64) bool { return from <= taken && taken < until })
}

// Snapshot is a Tree as it was at one instant.
type Snapshot struct {
	version
	tree       *Tree // nil once it is closed
	generation uint64
}

// Snapshot freezes the tree, with no I/O. Pages that change are copied until it is closed.
func (t *Tree) Snapshot() *Snapshot {
	p := t.pager
	p.mu.Lock()
	defer p.mu.Unlock()
	s := &Snapshot{version: t.version, tree: t, generation: p.generation}
	t.snapshots = append(t.snapshots, p.generation)
	p.generation++
	p.users++
	return s
}

// Close frees the pages that only this snapshot could see. It may be called again.
func (s *Snapshot) Close() {
	p := s.pager
	p.mu.Lock()
	t := s.tree
	if t == nil {
		p.mu.Unlock()
		return
	}
	s.tree, s.root, s.length = nil, 0, 0
	t.snapshots = slices.DeleteFunc(t.snapshots, func(taken uint64) bool { return taken == s.generation })
	var kept []retiredPage
	for _, retired := range t.retired {
		if t.seenBySnapshot(retired.from, retired.until) {
			kept = append(kept, retired)
		} else {
			p.free(retired.id)
		}
	}
	t.retired = kept
	p.unlock()
	p.release()
}
