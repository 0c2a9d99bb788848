package routing

import "slices"

// bag is a set that counts how often each item was added, since bindings that
// differ only in what an exchange ignores lead to the same place. Its items lie
// in one slice, for Match to copy; adding and removing take constant time.
type bag[T comparable] struct {
	items  []T
	counts []int32
	index  map[T]int // nil while a scan of items is as quick
}

const maxUnindexed = 8

// all lists each item once. A nil bag is empty.
func (b *bag[T]) all() []T {
	if b == nil {
		return nil
	}
	return b.items
}

func (b *bag[T]) empty() bool { return len(b.items) == 0 }

func (b *bag[T]) find(item T) int {
	if b.index == nil {
		return slices.Index(b.items, item)
	}
	if i, ok := b.index[item]; ok {
		return i
	}
	return -1
}

func (b *bag[T]) add(item T) {
	if i := b.find(item); i >= 0 {
		b.counts[i]++
		return
	}
	b.items, b.counts = append(b.items, item), append(b.counts, 1)
	if b.index != nil {
		b.index[item] = len(b.items) - 1
	} else if len(b.items) > maxUnindexed {
		b.index = make(map[T]int)
		for i, item := range b.items {
			b.index[item] = i
		}
	}
}

func (b *bag[T]) remove(item T) {
	i := b.find(item)
	b.counts[i]--
	if b.counts[i] > 0 {
		return
	}
	last := len(b.items) - 1
	if last == 0 {
		*b = bag[T]{}
		return
	}
	b.items[i], b.counts[i] = b.items[last], b.counts[last]
	if b.index != nil {
		b.index[b.items[i]] = i
		delete(b.index, item)
	}
	b.items, b.counts = slices.Delete(b.items, last, last+1), b.counts[:last]
}

// addTo adds item to the bag under key, making the bag if need be.
func addTo[K, T comparable](bags map[K]*bag[T], key K, item T) {
	if bags[key] == nil {
		bags[key] = new(bag[T])
	}
	bags[key].add(item)
}

// removeFrom undoes addTo, and leaves no empty bag behind.
func removeFrom[K, T comparable](bags map[K]*bag[T], key K, item T) {
	b := bags[key]
	b.remove(item)
	if b.empty() {
		delete(bags, key)
	}
}
