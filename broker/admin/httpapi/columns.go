package httpapi

import (
	"encoding/json"
	"strings"
)

// selection is a tree of field names. Nil selects everything.
type selection map[string]selection

// columns are the fields that the query asks for, such as "name,message_stats.publish".
func (r *request) columns() (wanted selection) {
	for column := range strings.FieldsFuncSeq(r.URL.Query().Get("columns"), func(c rune) bool { return c == ',' }) {
		wanted = wanted.with(strings.SplitN(column, ".", maxFieldDepth))
	}
	return wanted
}

// maxFieldDepth is how deep a column or a sort may reach.
const maxFieldDepth = 16

func (s selection) with(path []string) selection {
	if len(path) == 0 {
		return nil
	}
	if s == nil {
		s = selection{}
	}
	if below, chosen := s[path[0]]; !chosen || below != nil {
		s[path[0]] = below.with(path[1:])
	}
	return s
}

// encode returns the wanted fields of a value, or of each value in a list.
func encode[T any](value T, wanted selection) (json.RawMessage, error) {
	whole, err := json.Marshal(value)
	return wanted.of(whole), err
}

func (s selection) of(value json.RawMessage) json.RawMessage {
	var fields map[string]json.RawMessage
	var items []json.RawMessage
	switch {
	case s == nil:
	case json.Unmarshal(value, &fields) == nil:
		for name, field := range fields {
			if below, chosen := s[name]; chosen {
				fields[name] = below.of(field)
			} else {
				delete(fields, name)
			}
		}
		value, _ = json.Marshal(fields) // they are JSON already
	case json.Unmarshal(value, &items) == nil:
		for i, item := range items {
			items[i] = s.of(item)
		}
		value, _ = json.Marshal(items)
	}
	return value
}
