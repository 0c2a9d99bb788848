package top

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestPickerAgreesWithAStableSort(t *testing.T) {
	type item struct{ key, place int }
	compare := func(a, b *item) int { return a.key - b.key }
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.IntRange(0, 8).Draw(t, "limit")
		picker := New(limit, compare)
		var all []*item
		var lent item
		for place, key := range rapid.SliceOf(rapid.IntRange(0, 5)).Draw(t, "keys") {
			lent = item{key, place}
			picker.Offer(&lent)
			all = append(all, new(lent))
		}
		if slices.SortStableFunc(all, compare); limit > 0 {
			all = all[:min(limit, len(all))]
		}
		if !slices.EqualFunc(picker.Sorted(), all, func(a, b *item) bool { return *a == *b }) {
			t.Fatal("the picks differ")
		}
	})
}
