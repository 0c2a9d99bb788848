package httpapi

import (
	"cmp"
	"encoding/json"
	"iter"
	"strings"

	"github.com/warren-mq/warren/broker/internal/top"
)

// order compares two items.
type order[T any] func(a, b *T) int

func by[T any, K cmp.Ordered](key func(*T) K) order[T] {
	return func(a, b *T) int { return cmp.Compare(key(a), key(b)) }
}

// first returns the first items in the query's order, or all of them for a limit of 0.
func (l *listing[T, Shown]) first(r *request, items iter.Seq[*T], limit int) []*T {
	direction := 1
	if r.flag("sort_reverse") {
		direction = -1
	}
	sort := r.URL.Query().Get("sort")
	chosen := l.orders[sort]
	switch sort {
	case "":
		chosen = l.usualOrder
	case "name":
		chosen = by(l.name)
	}
	if chosen != nil {
		return pick(items, limit, func(a, b *T) int {
			if c := chosen(a, b); c != 0 {
				return direction * c
			}
			return l.usualOrder(a, b)
		})
	}

	// Any other field is read from what is shown, which costs as much as the whole list.
	type keyed struct {
		item T
		key  sortKey
	}
	path := strings.SplitN(sort, ".", maxFieldDepth)
	picked := pick(func(yield func(*keyed) bool) {
		for item := range items {
			if !yield(&keyed{*item, sortKeyOf(l.show(r, item), path)}) {
				return
			}
		}
	}, limit, func(a, b *keyed) int {
		return cmp.Or(direction*a.key.compare(b.key), l.usualOrder(&a.item, &b.item))
	})
	sorted := make([]*T, len(picked))
	for i, k := range picked {
		sorted[i] = &k.item
	}
	return sorted
}

func (l *listing[T, Shown]) usualOrder(a, b *T) int {
	if l.vhost != nil {
		if c := cmp.Compare(l.vhost(a), l.vhost(b)); c != 0 {
			return c
		}
	}
	return cmp.Compare(l.name(a), l.name(b))
}

func pick[T any](items iter.Seq[*T], limit int, compare order[T]) []*T {
	picker := top.New(limit, compare)
	for item := range items {
		picker.Offer(item)
	}
	return picker.Sorted()
}

// sortKey is a field's value. That of a field which an item lacks is zero.
type sortKey struct {
	number float64
	text   string
}

func (k sortKey) compare(other sortKey) int {
	return cmp.Or(cmp.Compare(k.number, other.number), cmp.Compare(k.text, other.text))
}

func sortKeyOf[Shown any](shown Shown, path []string) (key sortKey) {
	value, _ := encode(shown, nil) // if this fails, so will sending it
	for _, name := range path {
		var object map[string]json.RawMessage
		_ = json.Unmarshal(value, &object) // anything else has no fields
		value = object[name]
	}
	if json.Unmarshal(value, &key.number) != nil && json.Unmarshal(value, &key.text) != nil {
		key.text = string(value)
	}
	return key
}
