// Package top picks the first few of many items, in memory that depends only on the few.
package top

import (
	"cmp"
	"slices"
)

// Picker keeps copies of the first items in an order.
type Picker[T any] struct {
	limit   int
	compare func(a, b *T) int
	kept    []pick[T]
	offers  int
	// cutoff, once set, comes before whatever has been dropped.
	cutoff *T
}

// pick has its place among the offers, to break ties. A stable sort would take several times as long.
type pick[T any] struct {
	item  *T
	place int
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
	p.offers++
	p.kept = append(p.kept, pick[T]{new(*item), p.offers})
	if len(p.kept) == 2*p.limit {
		p.trim()
		p.cutoff = p.kept[p.limit-1].item
	}
}

// trim sorts the picks, and drops those past the limit.
func (p *Picker[T]) trim() {
	slices.SortFunc(p.kept, func(a, b pick[T]) int { return cmp.Or(p.compare(a.item, b.item), a.place-b.place) })
	if p.limit > 0 {
		p.kept = p.kept[:min(p.limit, len(p.kept))]
	}
}

// Sorted returns the first items. Equal ones stay in the order of offering.
func (p *Picker[T]) Sorted() []*T {
	p.trim()
	items := make([]*T, len(p.kept))
	for i, kept := range p.kept {
		items[i] = kept.item
	}
	return items
}
