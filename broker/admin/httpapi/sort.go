package httpapi

import (
	"cmp"
	"encoding/json"
	"iter"
	"strings"

	"github.com/warren-mq/warren/broker/admin/manage"
	"github.com/warren-mq/warren/broker/internal/top"
)

// sortKey is a field's value. That of a field which an item lacks is zero.
type sortKey struct {
	number float64
	text   string
}

func byNumber[T any, N int | int64 | float64](field func(*T) N) func(*T) sortKey {
	return func(item *T) sortKey { return sortKey{number: float64(field(item))} }
}

func byText[T any](field func(*T) string) func(*T) sortKey {
	return func(item *T) sortKey { return sortKey{text: field(item)} }
}

// keyed is an item in a sort: a copy of it, or the names by which to find it again.
type keyed[T any] struct {
	key         sortKey
	item        *T
	vhost, name string
}

// sorted puts items in the query's order. Unless limit is 0, only so many of them are needed.
// The first skip of them will only be counted, and may be yielded as nil.
func (l *listing[T, Shown]) sorted(r *request, items iter.Seq[*T], skip, limit int) (iter.Seq[*T], error) {
	field, reverse := r.URL.Query().Get("sort"), r.flag("sort_reverse")
	if field == "" && !reverse {
		return items, nil
	}
	keyOf := l.keyOf(r, field)
	picker := top.New(limit, func(a, b *keyed[T]) int {
		order := cmp.Or(cmp.Compare(a.key.number, b.key.number), strings.Compare(a.key.text, b.key.text))
		switch {
		case order == 0:
			return cmp.Or(strings.Compare(a.vhost, b.vhost), strings.Compare(a.name, b.name))
		case reverse:
			return -order
		}
		return order
	})
	long := limit == 0 || limit > manage.LongWalk
	seen := 0
	var entry keyed[T]
	for item := range items {
		seen++
		if long && seen == manage.LongWalk {
			// This sort keeps something of every item, so no other may do so at the same time.
			if err := r.hold(r.api.longSorts.Acquire(r.Context(), "")); err != nil {
				return nil, err
			}
		}
		entry = keyed[T]{key: keyOf(item, seen)}
		if l.find != nil {
			entry.vhost, entry.name = l.vhost(item), l.name(item)
		} else if picker.Wants(&entry) {
			entry.item = new(*item)
		}
		picker.Offer(&entry)
	}

	return func(yield func(*T) bool) {
		for i, entry := range picker.Sorted() {
			item, err := entry.item, error(nil)
			if item == nil && i >= skip {
				item, err = l.find(r, entry.vhost, entry.name)
			}
			// One that has been deleted since is left out.
			if err == nil && !yield(item) {
				return
			}
		}
	}, nil
}

// keyOf returns the function that gives the key of an item, which has a position in the usual order.
func (l *listing[T, Shown]) keyOf(r *request, field string) func(item *T, position int) sortKey {
	key := l.keys[field]
	switch {
	case field == "":
		return func(_ *T, position int) sortKey { return sortKey{number: float64(position)} }
	case field == "name":
		key = byText(l.name)
	case field == "vhost" && l.vhost != nil:
		key = byText(l.vhost)
	case key == nil:
		// Any other field is read from what is shown, which costs as much as the whole list.
		path := strings.SplitN(field, ".", maxFieldDepth)
		key = func(item *T) sortKey { return fieldOf(l.show(r, item), path) }
	}
	return func(item *T, _ int) sortKey { return key(item) }
}

// maxKeyLength is how much of a text decides its place in a sort. Names are no longer.
const maxKeyLength = 255

func fieldOf[Shown any](shown Shown, path []string) (key sortKey) {
	value, _ := encode(shown, nil) // If this fails, so will sending it.
	for _, name := range path {
		var object map[string]json.RawMessage
		_ = json.Unmarshal(value, &object) // Anything else has no fields.
		value = object[name]
	}
	if json.Unmarshal(value, &key.number) != nil && json.Unmarshal(value, &key.text) != nil {
		key.text = string(value)
	}
	key.text = strings.Clone(key.text[:min(len(key.text), maxKeyLength)])
	return key
}
