package btree

import "slices"

// A version is what can be read of a Tree or a Snapshot. The pager's lock guards it.
type version struct {
	pager  *Pager
	root   pageID
	length int64
}

// A step is a page on the way down from the root, and the entry taken in it.
type step struct {
	page  *page
	index int
}

// usualHeight is the length of path that needs no allocation.
const usualHeight = 6

// descend appends the steps to where a key is or would be. It needs the pager's
// lock, and starts again whenever it has let go of that to read a page.
func (v *version) descend(path []step, key []byte) (_ []step, found bool, err error) {
	for id := v.root; id != 0; {
		pg := v.pager.cached(id)
		if pg == nil {
			if err := v.pager.load(id); err != nil {
				return nil, false, err
			}
			id, path = v.root, path[:0]
			continue
		}
		if pg.node.height() == 0 {
			i, found := pg.node.search(key)
			return append(path, step{pg, i}), found, nil
		}
		i := pg.node.route(key)
		id, path = pg.node.child(i), append(path, step{pg, i})
	}
	return path, false, nil
}

// Len is the number of keys.
func (v *version) Len() int64 {
	v.pager.mu.Lock()
	defer v.pager.mu.Unlock()
	return v.length
}

// Get appends the value of a key to buffer.
func (v *version) Get(key, buffer []byte) (value []byte, found bool, err error) {
	v.pager.mu.Lock()
	defer v.pager.unlock()
	var steps [usualHeight]step
	path, found, err := v.descend(steps[:0], key)
	if !found {
		return buffer, false, err
	}
	leaf := path[len(path)-1]
	return append(buffer, leaf.page.node.value(leaf.index)...), true, nil
}

// Ascend visits the keys from one on in order, until visit returns false. Its
// arguments are valid only during a visit. No lock is held then, so visit may
// change the tree; a change to a key that is still ahead may or may not be seen.
func (v *version) Ascend(from []byte, visit func(key, value []byte) bool) error {
	leaf := nodes.Get().(*node)
	defer nodes.Put(leaf)
	for {
		first, next, err := v.copyLeaf(leaf, from)
		if err != nil {
			return err
		}
		for i := first; i < leaf.count(); i++ {
			if !visit(leaf.entry(i)) {
				return nil
			}
		}
		if next == nil {
			return nil
		}
		from = next
	}
}

// copyLeaf copies the leaf that covers a key. It returns the key's place in that,
// and the key at which the next leaf starts, which is nil if there is none.
func (v *version) copyLeaf(leaf *node, key []byte) (first int, next []byte, err error) {
	v.pager.mu.Lock()
	defer v.pager.unlock()
	var steps [usualHeight]step
	path, _, err := v.descend(steps[:0], key)
	if len(path) == 0 {
		leaf.clear()
		return 0, nil, err
	}
	last := path[len(path)-1]
	*leaf = *last.page.node
	for _, s := range path[:len(path)-1] {
		if s.index+1 < s.page.node.count() {
			next = append(next[:0], s.page.node.key(s.index+1)...)
		}
	}
	return last.index, next, nil
}

// Floor returns a copy of the highest key that is at most key.
func (v *version) Floor(key []byte) (floor []byte, found bool, err error) {
	v.pager.mu.Lock()
	defer v.pager.unlock()
	for {
		var steps [usualHeight]step
		path, found, err := v.descend(steps[:0], key)
		if found {
			return slices.Clone(key), true, nil
		}
		// The answer is the last key under the nearest entry to the left of the path.
		for len(path) > 0 && path[len(path)-1].index == 0 {
			path = path[:len(path)-1]
		}
		if len(path) == 0 {
			return nil, false, err
		}
		pg, i := path[len(path)-1].page, path[len(path)-1].index-1
		for pg != nil && pg.node.height() > 0 {
			id := pg.node.child(i)
			pg = v.pager.cached(id)
			if pg != nil {
				i = pg.node.count() - 1
			} else if err := v.pager.load(id); err != nil {
				return nil, false, err
			}
		}
		if pg != nil {
			return slices.Clone(pg.node.key(i)), true, nil
		}
	}
}
