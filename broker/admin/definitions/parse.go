package definitions

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Parse decodes a definitions file, in UTF-8 or, after a byte order mark, UTF-16.
// An error names the line, or the entry and field, that is wrong.
func Parse(data []byte) (*File, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	// The JSON decoder would put U+FFFD in the names.
	if !utf8.Valid(data) {
		return nil, fmt.Errorf("line %d: this is not UTF-8: save the file as UTF-8", lineAt(data, bytes.IndexRune(data, utf8.RuneError)))
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, errors.New("the definitions file is empty")
	}
	var sections map[string]json.RawMessage
	if err := json.Unmarshal(data, &sections); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, fmt.Errorf("line %d: %w", lineAt(data, int(syntax.Offset)), err)
		}
		return nil, errors.New("definitions must be a JSON object")
	}

	var file File
	p := parser{sections: sections}
	p.text("rabbit_version", &file.RabbitVersion)
	p.text("rabbitmq_version", &file.RabbitMQVersion)
	p.text("product_name", &file.ProductName)
	p.text("product_version", &file.ProductVersion)
	list(&p, "users", &file.Users)
	list(&p, "vhosts", &file.VHosts)
	list(&p, "permissions", &file.Permissions)
	list(&p, "topic_permissions", &file.TopicPermissions)
	list(&p, "parameters", &file.Parameters)
	list(&p, "global_parameters", &file.GlobalParameters)
	list(&p, "policies", &file.Policies)
	list(&p, "queues", &file.Queues)
	list(&p, "exchanges", &file.Exchanges)
	list(&p, "bindings", &file.Bindings)
	if p.err != nil {
		return nil, p.err
	}
	if p.lists == 0 {
		return nil, errors.New("this is not a definitions file: it has no queues, exchanges, bindings, users or vhosts")
	}
	for _, name := range slices.Sorted(maps.Keys(sections)) {
		// Exports also describe themselves, in fields that are not lists.
		if raw := sections[name]; raw[0] == '[' && hasEntries(raw) {
			file.unknownLists = append(file.unknownLists, name)
		}
	}
	return &file, nil
}

func lineAt(data []byte, offset int) int { return 1 + bytes.Count(data[:offset], []byte("\n")) }

// parser decodes entry by entry, so that an error can say which one is wrong.
type parser struct {
	sections map[string]json.RawMessage // less the lists that have been read
	lists    int
	err      error
}

func (p *parser) text(name string, into *string) {
	if raw, ok := p.sections[name]; ok && p.err == nil && json.Unmarshal(raw, into) != nil {
		p.err = fmt.Errorf("%s: must be a string", name)
	}
}

func list[T any](p *parser, name string, into *[]T) {
	raw, ok := p.sections[name]
	if !ok || p.err != nil {
		return
	}
	p.lists++
	delete(p.sections, name)
	decoder := json.NewDecoder(bytes.NewReader(raw))
	if opening, _ := decoder.Token(); opening != json.Delim('[') && opening != nil {
		p.err = fmt.Errorf("%s: must be a list", name)
		return
	}
	for i := 0; decoder.More(); i++ {
		var entry T
		err := decoder.Decode(&entry)
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
			p.err = fmt.Errorf("%s[%d].%s: %s", name, i, mismatch.Field, Expected(mismatch))
		} else if ok {
			p.err = fmt.Errorf("%s[%d]: must be an object", name, i)
		} else if err != nil {
			p.err = fmt.Errorf("%s[%d]: %w", name, i, err)
		} else if i == maxEntries {
			p.err = fmt.Errorf("%s: more than %d entries", name, maxEntries)
		}
		if p.err != nil {
			return
		}
		*into = append(*into, entry)
	}
}

// Expected says what a field must be, in the words of JSON and not of Go.
func Expected(mismatch *json.UnmarshalTypeError) string {
	switch zero := reflect.Zero(mismatch.Type); {
	case zero.Kind() == reflect.Bool:
		return "must be true or false"
	case zero.CanUint():
		return fmt.Sprintf("must be a whole number from 0 to %d", uint64(math.MaxUint64)>>(64-mismatch.Type.Bits()))
	case zero.CanInt() || mismatch.Type == reflect.TypeFor[json.Number]():
		return "must be a whole number"
	case zero.Kind() == reflect.String || mismatch.Type == reflect.TypeFor[[]byte]():
		return "must be a string"
	case zero.Kind() == reflect.Slice:
		return "must be a list"
	default:
		return "must be an object"
	}
}

// maxEntries bounds each list of a file.
const maxEntries = 500_000
