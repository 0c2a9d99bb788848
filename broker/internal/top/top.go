// Package top picks the first few of many items, in memory that depends only on the few.
package top

import "slices"

// Picker keeps copies of the first items in an order.
type Picker[T any] struct {
	limit   int
	compare func(a, b *T) int
	kept    []*T
	// cutoff, once set, comes before whatever has been dropped.
	cutoff *T
}

// New returns a picker of up to limit items. A limit of 0 keeps them all.
func New[T any](limit int, compare func(a, b *T) int) *Picker[T] {
	return &Picker[T]{limit: limit, compare: compare}
}

// Wants reports whether an item could be among the first, which spares the caller from completing one that cannot.
func (p *Picker[T]) Wants(item *T) bool { return p.cutoff == nil || p.compare(item, p.cutoff) < 0 }

// Offer considers an item, which the caller may then reuse.
func (p *Picker[T]) Offer(item *T) {
	if !p.Wants(item) {
		return
	}
	p.kept = append(p.kept, new(*item))
	if len(p.kept) == 2*p.limit {
		p.kept = p.Sorted()
		p.cutoff = p.kept[p.limit-1]
	}
}

// Sorted returns the first items. Equal ones stay in the order of offering.
func (p *Picker[T]) Sorted() []*T {
	slices.SortStableFunc(p.kept, p.compare)
	if p.limit == 0 {
		return p.kept
	}
	return p.kept[:min(p.limit, len(p.kept))]
}
