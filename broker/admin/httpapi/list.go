package httpapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/warren-mq/warren/broker/auth"
)

const (
	defaultPageSize = 100
	maxPageSize     = 500
	maxFilterLength = 1024
)

// listing says how to filter, sort and show one kind of item.
type listing[T, Shown any] struct {
	name func(*T) string
	// vhost is nil if items are in none.
	vhost func(*T) string
	// orders make the common sorts quick. They are under RabbitMQ's names of the fields.
	orders map[string]order[T]
	show   func(*request, *T) Shown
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

// of is stream for an operation that returns a slice.
func (l *listing[T, Shown]) of(operation func(*request) ([]T, error)) handler {
	return l.stream(func(r *request) (iter.Seq[*T], error) {
		items, err := operation(r)
		return func(yield func(*T) bool) {
			for i := range items {
				if !yield(&items[i]) {
					return
				}
			}
		}, err
	})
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
		sorted := l.first(r, func(yield func(*T) bool) {
			for item := range items {
				if result.TotalCount++; wanted(l.name(item)) {
					if result.FilteredCount++; !yield(item) {
						return
					}
				}
			}
		}, result.Page*result.PageSize)
		columns := r.columns()
		show := func(item *T) (json.RawMessage, error) { return encode(l.show(r, item), columns) }
		if result.Page == 0 {
			return arrayReply(sorted, show), nil
		}
		return pageReply(result, sorted, show)
	}
}

// pageOf returns the page that a query asks for, still empty. Its number is 0 if there is none.
func pageOf(query url.Values) (page, error) {
	if !query.Has("page") {
		return page{}, nil
	}
	number, err1 := wholeNumber(query, "page", 1, 1<<20)
	size, err2 := wholeNumber(query, "page_size", defaultPageSize, maxPageSize)
	return page{Page: number, PageSize: size, Items: []json.RawMessage{}}, cmp.Or(err1, err2)
}

// pageReply fills a page from all items up to its end.
func pageReply[T any](p page, items []*T, show func(*T) (json.RawMessage, error)) (reply, error) {
	p.PageCount = (p.FilteredCount + p.PageSize - 1) / p.PageSize
	if last := max(p.PageCount, 1); p.Page > last {
		return reply{}, &failure{http.StatusBadRequest, "page_out_of_range", fmt.Sprintf("the last page is %d", last)}
	}
	for _, item := range items[(p.Page-1)*p.PageSize:] {
		shown, err := show(item)
		if err != nil {
			return reply{}, err
		}
		p.Items = append(p.Items, shown)
	}
	p.ItemCount = len(p.Items)
	return jsonReply(http.StatusOK, p), nil
}

func arrayReply[T any](items []*T, show func(*T) (json.RawMessage, error)) reply {
	return reply{http.StatusOK, func(w io.Writer) error {
		separator := []byte("[")
		for _, item := range items {
			encoded, err := show(item)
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
		_, err := io.WriteString(w, closing)
		return err
	}}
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
	pattern, err := auth.CompilePattern("(?i)" + text)
	if err != nil {
		pattern, err = auth.CompilePattern(text)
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
