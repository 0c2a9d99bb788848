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
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// MaxEntries bounds the entries of a file's lists, taken together.
	MaxEntries = 2_000_000
	// maxEntrySize bounds one entry, since JSON takes many times its size to decode.
	maxEntrySize = 1 << 20
	// maxUnknown bounds the unknown lists and fields that are named.
	maxUnknown = 100
)

// AllVHostPolicies is the name of the list of policies that cover every virtual host.
const AllVHostPolicies = "all_vhost_policies"

// Parse decodes a definitions file, in UTF-8 or, after a byte order mark, UTF-16.
// An error names the line, or the entry and field, that is wrong.
func Parse(data []byte) (*File, error) { return ParseUpTo(data, MaxEntries) }

// ParseUpTo is Parse for a caller that has memory for only so many entries.
func ParseUpTo(data []byte, maxEntries int) (*File, error) {
	data, err := asUTF8(data)
	if err != nil {
		return nil, err
	}
	if !json.Valid(data) {
		syntax, _ := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(struct{})))
		return nil, fmt.Errorf("line %d: %w", lineAt(data, int(syntax.Offset)), syntax)
	}
	// The JSON is valid from here on, so reading a token or a raw value cannot fail.
	p := parser{decoder: json.NewDecoder(bytes.NewReader(data)), maxEntries: maxEntries, named: map[string]bool{}}
	if opening, _ := p.decoder.Token(); opening != json.Delim('{') {
		return nil, errors.New("definitions must be a JSON object")
	}
	for p.decoder.More() {
		name, _ := p.decoder.Token()
		if err := p.section(name.(string)); err != nil {
			return nil, err
		}
	}
	if p.lists == 0 {
		return nil, errors.New("this is not a definitions file: it has no queues, exchanges, bindings, users or vhosts")
	}
	return new(p.file), nil
}

func asUTF8(data []byte) (_ []byte, err error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if !utf8.Valid(data) {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	switch {
	case err != nil:
		return nil, err
	case !utf8.Valid(data):
		// The JSON decoder would put U+FFFD in the names.
		return nil, fmt.Errorf("line %d: this is not UTF-8: save the file as UTF-8", lineAt(data, bytes.IndexRune(data, utf8.RuneError)))
	case len(bytes.TrimSpace(data)) == 0:
		return nil, errors.New("the definitions file is empty")
	}
	return data, nil
}

func lineAt(data []byte, offset int) int { return 1 + bytes.Count(data[:offset], []byte("\n")) }

// parser decodes entry by entry, so that an error can say which one is wrong.
type parser struct {
	decoder             *json.Decoder
	file                File
	lists               int
	entries, maxEntries int
	// named holds the unknown lists and fields that have been named, each once.
	named map[string]bool
}

func (p *parser) section(name string) error {
	switch f := &p.file; name {
	case "users":
		return list(p, name, &f.Users)
	case "vhosts":
		return list(p, name, &f.VHosts)
	case "permissions":
		return list(p, name, &f.Permissions)
	case "topic_permissions":
		return list(p, name, &f.TopicPermissions)
	case "parameters":
		return list(p, name, &f.Parameters)
	case "global_parameters":
		return list(p, name, &f.GlobalParameters)
	case "policies":
		return list(p, name, &f.Policies)
	case AllVHostPolicies:
		return list(p, name, &f.AllVHostPolicies)
	case "queues":
		return list(p, name, &f.Queues)
	case "exchanges":
		return list(p, name, &f.Exchanges)
	case "bindings":
		return list(p, name, &f.Bindings)
	default:
		return p.headerField(name)
	}
}

func (p *parser) headerField(name string) error {
	var raw json.RawMessage
	_ = p.decoder.Decode(&raw)
	if !hasField(reflect.TypeFor[Header](), name) {
		if raw[0] == '[' && hasEntries(raw) {
			p.unknown(name, Omission{Kind: "section", Name: name, Reason: "a definitions file has no such list"})
		}
		return nil
	}
	field, _ := json.Marshal(map[string]json.RawMessage{name: raw}) //nolint:errchkjson // it is JSON already
	if err := decodeEntry(field, &p.file.Header); err != nil {
		return errors.New(strings.TrimLeft(err.Error(), ".: "))
	}
	return nil
}

func list[T any](p *parser, name string, into *[]T) error {
	p.lists++
	if opening, _ := p.decoder.Token(); opening == nil {
		return nil
	} else if opening != json.Delim('[') {
		return fmt.Errorf("%s: must be a list", name)
	}
	var raw json.RawMessage
	for i := 0; p.decoder.More(); i++ {
		p.entries++
		if p.entries > p.maxEntries {
			return fmt.Errorf("%s: the file has more than %d entries", name, p.maxEntries)
		}
		_ = p.decoder.Decode(&raw)
		var entry T
		if err := decodeEntry(raw, &entry); err != nil {
			return fmt.Errorf("%s[%d]%w", name, i, err)
		}
		p.checkFields(reflect.TypeFor[T](), raw, name, i)
		*into = append(*into, entry)
	}
	_, _ = p.decoder.Token()
	return nil
}

// decodeEntry returns an error that goes on from the entry's name.
func decodeEntry[T any](raw json.RawMessage, into *T) error {
	if len(raw) > maxEntrySize {
		return fmt.Errorf(": is larger than %d bytes", maxEntrySize)
	}
	err := json.Unmarshal(raw, into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return fmt.Errorf(".%s: %s", FieldName(mismatch), Expected(mismatch))
	} else if ok {
		return errors.New(": must be an object")
	} else if err != nil {
		return fmt.Errorf(": %w", err)
	}
	return nil
}

// describesOnly are the fields that some releases export, and that ask for nothing.
var describesOnly = []string{"properties_key", "node", "cluster_state", "owner_pid", "user_who_performed_action"}

// checkFields names an entry's unknown fields, since one may be a misspelling of a field that matters.
func (p *parser) checkFields(entry reflect.Type, raw json.RawMessage, section string, index int) {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(raw, &fields) // It has been decoded as an object.
	maps.DeleteFunc(fields, func(name string, _ json.RawMessage) bool {
		return hasField(entry, name) || slices.Contains(describesOnly, name)
	})
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		p.unknown(section+"."+name, Omission{
			Kind: "field", Name: fmt.Sprintf("%s[%d].%.80s", section, index, name), Reason: "there is no such field, so it is ignored here and in later entries",
		})
	}
}

func (p *parser) unknown(key string, omission Omission) {
	if !p.named[key] && len(p.named) < maxUnknown {
		p.named[key] = true
		p.file.unknown = append(p.file.unknown, omission)
	}
}

// hasField reports whether the JSON decoder fills a field of a struct from that name.
func hasField(entry reflect.Type, name string) bool {
	for field := range entry.Fields() {
		tag, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Anonymous && hasField(field.Type, name) || tag != "" && strings.EqualFold(tag, name) {
			return true
		}
	}
	return false
}

// FieldName is the path of a field of the wrong type, less the names of embedded Go types.
func FieldName(mismatch *json.UnmarshalTypeError) string {
	isGoName := func(part string) bool { return part != strings.ToLower(part) && part[0] <= 'Z' }
	return strings.Join(slices.DeleteFunc(strings.Split(mismatch.Field, "."), isGoName), ".")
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
