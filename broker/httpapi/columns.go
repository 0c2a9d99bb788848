package httpapi

import (
	"encoding/json"
	"strings"
)

// onlyColumns trims what is shown to a list of fields, such as "name,message_stats.publish".
func onlyColumns[T any](columns string, show func(*T) any) func(*T) any {
	if columns == "" {
		return show
	}
	wanted := selection{}
	for column := range strings.SplitSeq(columns, ",") {
		level := wanted
		for field := range strings.SplitSeq(column, ".") {
			if level[field] == nil {
				level[field] = selection{}
			}
			level = level[field]
		}
	}
	return func(item *T) any {
		whole, err := json.Marshal(show(item))
		if err != nil {
			return show(item) // which fails again where errors are dealt with
		}
		return wanted.of(whole)
	}
}

// selection is a tree of field names. An empty one selects everything.
type selection map[string]selection

func (s selection) of(value json.RawMessage) any {
	var fields map[string]json.RawMessage
	if len(s) == 0 || json.Unmarshal(value, &fields) != nil {
		return value
	}
	chosen := map[string]any{}
	for name, field := range fields {
		if below, ok := s[name]; ok {
			chosen[name] = below.of(field)
		}
	}
	return chosen
}
