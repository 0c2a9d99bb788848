package httpapi

import (
	"cmp"
	"encoding/json"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/warren-mq/warren/broker/access"
	"github.com/warren-mq/warren/broker/internal/top"
)

const (
	defaultPageSize = 100
	maxPageSize     = 500
	maxFilterLength = 1024
)

// order compares two items.
type order[T any] func(a, b *T) int

func by[T any, K cmp.Ordered](key func(*T) K) order[T] {
	return func(a, b *T) int { return cmp.Compare(key(a), key(b)) }
}

// listing says how to filter, sort and show one kind of item.
type listing[T any] struct {
	name func(*T) string
	// vhost is nil if items are in none.
	vhost func(*T) string
	// orders are those other than by name and virtual host, under RabbitMQ's names of the fields.
	orders map[string]order[T]
	show   func(*request, *T) any
}

type page struct {
	Items         []any `json:"items"`
	Page          int   `json:"page"`
	PageSize      int   `json:"page_size"`
	PageCount     int   `json:"page_count"`
	ItemCount     int   `json:"item_count"`
	FilteredCount int   `json:"filtered_count"`
	TotalCount    int   `json:"total_count"`
}

// ofSlice is serve for a slice, or for the refusal to give one.
func (l *listing[T]) ofSlice(r *request, items []T, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	return l.serve(r, func(yield func(*T) bool) {
		for i := range items {
			if !yield(&items[i]) {
				return
			}
		}
	})
}

// serve answers with an array or, if the query names a page, with that page.
func (l *listing[T]) serve(r *request, items iter.Seq[*T]) (any, error) {
	query := r.URL.Query()
	wanted, err1 := nameFilter(query)
	compare, err2 := l.order(query)
	number, err3 := wholeNumber(query, "page", 0, 1<<20)
	size, err4 := wholeNumber(query, "page_size", defaultPageSize, maxPageSize)
	if err := cmp.Or(err1, err2, err3, err4); err != nil {
		return nil, err
	}

	result := page{Page: number, PageSize: size, Items: []any{}}
	first := top.New(number*size, compare)
	for item := range items {
		if result.TotalCount++; wanted(l.name(item)) {
			result.FilteredCount++
			first.Offer(item)
		}
	}
	sorted := first.Sorted()
	show := onlyColumns(query.Get("columns"), func(item *T) any { return l.show(r, item) })
	if number == 0 {
		return array(sorted, show), nil
	}
	result.PageCount = (result.FilteredCount + size - 1) / size
	if number > max(result.PageCount, 1) {
		return nil, badRequest("page_out_of_range: there are %d pages", result.PageCount)
	}
	for _, item := range sorted[min((number-1)*size, len(sorted)):] {
		result.Items = append(result.Items, show(item))
	}
	result.ItemCount = len(result.Items)
	return result, nil
}

func array[T any](items []*T, show func(*T) any) stream {
	return func(w http.ResponseWriter) error {
		separator := []byte("[")
		for _, item := range items {
			encoded, err := json.Marshal(show(item))
			if err == nil {
				_, err = w.Write(append(separator, encoded...))
			}
			if separator = []byte(","); err != nil {
				return err
			}
		}
		closing := "]\n"
		if len(items) == 0 {
			closing = "[]\n"
		}
		_, err := w.Write([]byte(closing))
		return err
	}
}

func (l *listing[T]) order(query url.Values) (order[T], error) {
	orders := map[string]order[T]{"name": by(l.name), "vhost": func(*T, *T) int { return 0 }}
	if maps.Copy(orders, l.orders); l.vhost != nil {
		orders["vhost"] = by(l.vhost)
	}
	field := cmp.Or(query.Get("sort"), "vhost")
	chosen, byVHost, byName := orders[field], orders["vhost"], orders["name"]
	if chosen == nil {
		return nil, badRequest("cannot sort by %.80q, only by %s", field, strings.Join(slices.Sorted(maps.Keys(orders)), ", "))
	}
	direction := 1
	if query.Get("sort_reverse") == "true" {
		direction = -1
	}
	return func(a, b *T) int {
		if c := chosen(a, b); c != 0 {
			return direction * c
		}
		return cmp.Or(byVHost(a, b), byName(a, b))
	}, nil
}

func nameFilter(query url.Values) (func(name string) bool, error) {
	text := query.Get("name")
	switch {
	case text == "":
		return func(string) bool { return true }, nil
	case len(text) > maxFilterLength:
		return nil, badRequest("name is longer than %d bytes", maxFilterLength)
	case query.Get("use_regex") != "true":
		text = strings.ToLower(text)
		return func(name string) bool { return strings.Contains(strings.ToLower(name), text) }, nil
	}
	// As in RabbitMQ, case does not matter. A pattern with a lookahead has to begin with it.
	pattern, err := access.CompilePattern("(?i)" + text)
	if err != nil {
		pattern, err = access.CompilePattern(text)
	}
	if err != nil {
		return nil, badRequest("name: %v", err)
	}
	return pattern.Match, nil
}

func wholeNumber(query url.Values, name string, unset, most int) (int, error) {
	if !query.Has(name) {
		return unset, nil
	}
	n, err := strconv.Atoi(query.Get(name))
	if err != nil || n < 1 || n > most {
		return 0, badRequest("%s must be a whole number from 1 to %d", name, most)
	}
	return n, nil
}
