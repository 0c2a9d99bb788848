// Package ring is a double-ended queue that borrows its memory from a pool, so
// that a busy one allocates nothing and an empty one holds nothing.
package ring

import (
	"math/bits"
	"sync"
)

// minOrder makes the smallest ring four items.
const minOrder = 2

// Pool lends arrays to rings. The zero value is ready to use.
type Pool[T any] struct {
	byOrder [bits.UintSize]sync.Pool
}

func (p *Pool[T]) get(order int) *[]T {
	if items, ok := p.byOrder[order].Get().(*[]T); ok {
		return items
	}
	return new(make([]T, 1<<order))
}

// Ring is a double-ended queue. The zero value is empty.
type Ring[T any] struct {
	items      []T
	loan       *[]T
	pool       *Pool[T]
	first, len int
	// order is the size to start from after being empty: half of the last one,
	// which spares a busy ring most of its growing and lets a quiet one shrink.
	order int
}

// Len is the number of items.
func (r *Ring[T]) Len() int { return r.len }

// Cap is the number of items that the ring has memory for.
func (r *Ring[T]) Cap() int { return len(r.items) }

// At points to the item i places from the front, until the ring next changes.
func (r *Ring[T]) At(i int) *T { return &r.items[(r.first+i)&(len(r.items)-1)] }

// PushBack adds an item at the back.
func (r *Ring[T]) PushBack(pool *Pool[T], item T) {
	if r.len == len(r.items) {
		r.grow(pool)
	}
	*r.At(r.len) = item
	r.len++
}

// PushFront adds an item at the front.
func (r *Ring[T]) PushFront(pool *Pool[T], item T) {
	if r.len == len(r.items) {
		r.grow(pool)
	}
	r.first--
	r.len++
	*r.At(0) = item
}

// PopFront removes and returns the first item.
func (r *Ring[T]) PopFront() T {
	var zero T
	slot := r.At(0)
	item := *slot
	*slot = zero
	r.first++
	r.len--
	if r.len == 0 {
		r.giveBack()
	}
	return item
}

// Truncate keeps the first n items.
func (r *Ring[T]) Truncate(n int) {
	var zero T
	for ; r.len > n; r.len-- {
		*r.At(r.len - 1) = zero
	}
	if n == 0 && r.loan != nil {
		r.giveBack()
	}
}

func (r *Ring[T]) grow(pool *Pool[T]) {
	r.resize(pool, max(minOrder, r.order, bits.Len(uint(r.len))))
}

// Shrink gives back the memory that the items do not need.
func (r *Ring[T]) Shrink() {
	if order := max(minOrder, bits.Len(uint(r.len))); r.len > 0 && 1<<order < len(r.items) {
		r.resize(r.pool, order)
	}
	r.order = 0
}

func (r *Ring[T]) resize(pool *Pool[T], order int) {
	loan := pool.get(order)
	if r.loan != nil {
		first := r.first & (len(r.items) - 1)
		unwrapped := copy((*loan)[:r.len], r.items[first:])
		copy((*loan)[unwrapped:r.len], r.items)
		clear(r.items)
		r.giveBack()
	}
	r.items, r.loan, r.pool, r.first = *loan, loan, pool, 0
}

func (r *Ring[T]) giveBack() {
	order := bits.TrailingZeros(uint(len(r.items)))
	r.pool.byOrder[order].Put(r.loan)
	r.items, r.loan, r.order = nil, nil, min(order-1, 12)
}
