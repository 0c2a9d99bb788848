package httpapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/warren-mq/warren/broker/admin/definitions"
	"github.com/warren-mq/warren/topology"
)

const (
	defaultPageSize = 100
	maxPageSize     = 500
	maxFilterLength = 1024
)

// listing says how to filter, sort and show one kind of item. Operations yield
// items in their usual order, so a list that asks for no other is never held in memory.
type listing[T, Shown any] struct {
	name func(*T) string
	// text, if set, is what the query's search looks through. Otherwise that is the name.
	text func(*T) string
	show func(*request, *T) Shown
	// keys make the common sorts quick. They are under RabbitMQ's names of the fields.
	keys map[string]func(*T) sortKey
	// If vhost and find are set, a sort keeps only names, and finds each item again to show it. It needs its items in no order.
	vhost func(*T) string
	find  func(r *request, vhost, name string) (*T, error)
}

type page struct {
	Items         []json.RawMessage `json:"items"`
	Page          int               `json:"page"`
	PageSize      int               `json:"page_size"`
	PageCount     int               `json:"page_count"`
	ItemCount     int               `json:"item_count"`
	FilteredCount int               `json:"filtered_count"`
	TotalCount    int               `json:"total_count"`
}

// each yields the items of a slice in place.
func each[T any](items []T) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for i := range items {
			if !yield(&items[i]) {
				return
			}
		}
	}
}

func filter[T any](items iter.Seq[*T], keep func(*T) bool) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for item := range items {
			if keep(item) && !yield(item) {
				return
			}
		}
	}
}

// of lists what an operation returns in a slice.
func (l *listing[T, Shown]) of(operation func(*request) ([]T, error)) handler {
	return l.stream(func(r *request) (iter.Seq[*T], error) {
		items, err := operation(r)
		return each(items), err
	})
}

// walk is stream for an operation that walks the topology, and so may have to wait for others that do.
func (l *listing[T, Shown]) walk(operation func(*request) (iter.Seq[*T], error)) handler {
	stream := l.stream(operation)
	return func(r *request) (reply, error) {
		if !r.URL.Query().Has("page") {
			if err := r.hold(r.caller.BeginStream(r.Context(), r.vhost())); err != nil {
				return reply{}, err
			}
			return stream(r)
		}
		// A page is complete before it is sent.
		end, err := r.caller.BeginWalk(r.Context(), r.vhost())
		if err != nil {
			return reply{}, err
		}
		defer end()
		return stream(r)
	}
}

// stream answers with an array or, if the query names a page, with that page.
func (l *listing[T, Shown]) stream(operation func(*request) (iter.Seq[*T], error)) handler {
	return func(r *request) (reply, error) {
		query := r.URL.Query()
		items, err1 := operation(r)
		wanted, err2 := nameFilter(query)
		result, err3 := pageOf(query)
		if err := cmp.Or(err1, err2, err3); err != nil {
			return reply{}, err
		}
		byName, searched := query.Get("name") != "", l.searchFor(query.Get("search"))
		items = filter(items, func(item *T) bool {
			result.TotalCount++
			if byName && !wanted(l.name(item)) || !searched(item) {
				return false
			}
			result.FilteredCount++
			return true
		})
		items, err := l.sorted(r, items, (result.Page-1)*result.PageSize, result.Page*result.PageSize)
		if err != nil {
			return reply{}, err
		}
		columns := r.columns()
		show := func(item *T) (json.RawMessage, error) { return encode(l.show(r, item), columns) }
		if result.Page == 0 {
			return reply{http.StatusOK, func(w io.Writer) error { return definitions.WriteArray(w, items, show) }}, nil
		}
		return pageReply(&result, items, show)
	}
}

// searchFor keeps the items that have every word of a search, in any case.
func (l *listing[T, Shown]) searchFor(search string) func(*T) bool {
	words := strings.Fields(strings.ToLower(search[:min(len(search), maxFilterLength)]))
	textOf := l.text
	if textOf == nil {
		textOf = l.name
	}
	return func(item *T) bool {
		if len(words) == 0 {
			return true
		}
		text := strings.ToLower(textOf(item))
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
	}
}

// pageOf returns the page that a query asks for, still empty. Its number is 0 if there is none.
func pageOf(query url.Values) (page, error) {
	if !query.Has("page") {
		return page{}, nil
	}
	number, err1 := wholeNumber(query, "page", 1, 1<<20)
	size, err2 := wholeNumber(query, "page_size", defaultPageSize, maxPageSize)
	if err := cmp.Or(err1, err2); err != nil {
		reason := fmt.Sprintf("Invalid pagination parameters: page number %.20s, page size %.20s", query.Get("page"), cmp.Or(query.Get("page_size"), "undefined"))
		return page{}, &failure{status: http.StatusBadRequest, Kind: "invalid_pagination_parameters", Reason: reason, Detail: err.Error()}
	}
	return page{Page: number, PageSize: size, Items: []json.RawMessage{}}, nil
}

// pageReply fills a page. The page's counts are complete only once all items have been seen.
func pageReply[T any](p *page, items iter.Seq[*T], show func(*T) (json.RawMessage, error)) (reply, error) {
	skip := (p.Page - 1) * p.PageSize
	for item := range items {
		if skip > 0 {
			skip--
		} else if len(p.Items) < p.PageSize {
			shown, err := show(item)
			if err != nil {
				return reply{}, err
			}
			p.Items = append(p.Items, shown)
		}
	}
	p.ItemCount, p.PageCount = len(p.Items), (p.FilteredCount+p.PageSize-1)/p.PageSize
	if last := max(p.PageCount, 1); p.Page > last {
		return reply{}, &failure{
			status: http.StatusBadRequest, Kind: "page_out_of_range",
			Reason: fmt.Sprintf("Page out of range, page: %d page size: %d, len: %d", p.Page, p.PageSize, p.FilteredCount), Detail: fmt.Sprintf("the last page is %d", last),
		}
	}
	return jsonReply(http.StatusOK, p), nil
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
	pattern, err := topology.CompilePattern("(?i)" + text)
	if err != nil {
		pattern, err = topology.CompilePattern(text)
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
