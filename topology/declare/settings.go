package declare

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
	"github.com/warren-mq/warren/topology"
)

// A table past these limits would not fit a frame or would not parse, and the
// broker would close the connection that all the other resources share.
const (
	maxArgumentBytes = 16 << 10
	maxArgumentDepth = 8
	maxArgumentName  = 255
)

// settings gathers a table from the typed fields of a spec and its raw
// arguments or definition, and keeps the first error.
type settings struct {
	table amqp.Table
	// raw is the path of the field with the raw entries, and name gives a setting's name among them.
	raw  string
	name func(*topology.Setting) string
	// fields gives the path of the typed field behind each entry that has one.
	fields map[string]string
	err    error
}

func parseArguments(raw *runtime.RawExtension) *settings {
	s := parseRaw(raw, "spec.arguments", func(setting *topology.Setting) string { return setting.Argument })
	for _, name := range []string{control.ManagedBy, control.Subscriber, control.KeepMessages} {
		s.forbid(name, "the operator sets it")
	}
	return s
}

func parseDefinition(raw *runtime.RawExtension) *settings {
	return parseRaw(raw, "spec.definition", func(setting *topology.Setting) string { return setting.Key })
}

func parseRaw(raw *runtime.RawExtension, path string, name func(*topology.Setting) string) *settings {
	s := &settings{table: amqp.Table{}, raw: path, name: name, fields: map[string]string{}}
	if raw == nil || len(raw.Raw) == 0 {
		return s
	}
	if len(raw.Raw) > maxArgumentBytes {
		s.fail(path, "%d bytes of JSON are more than the limit of %d", len(raw.Raw), maxArgumentBytes)
		return s
	}
	var entries map[string]any
	// Unlike the standard decoder, this one keeps integers as int64.
	if err := json.Unmarshal(raw.Raw, &entries); err != nil {
		s.fail(path, "%v", err)
	}
	s.table = s.convert(entries, 1).(amqp.Table)
	return s
}

func (s *settings) convert(value any, depth int) any {
	if depth > maxArgumentDepth {
		s.fail(s.raw, "nested more than %d deep", maxArgumentDepth)
		return nil
	}
	switch value := value.(type) {
	case map[string]any:
		table := make(amqp.Table, len(value))
		// In order, so that the same spec always gives the same error.
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if len(name) > maxArgumentName {
				s.fail(s.raw, "the name %.20q… is longer than %d bytes", name, maxArgumentName)
			}
			table[name] = s.convert(value[name], depth+1)
		}
		return table
	case []any:
		for i, item := range value {
			value[i] = s.convert(item, depth+1)
		}
	}
	return value
}

// fail records an error that starts with the path of the field at fault.
func (s *settings) fail(path, format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf("%s: %s", path, fmt.Sprintf(format, args...))
	}
}

func (s *settings) has(setting *topology.Setting) bool {
	_, ok := s.table[s.name(setting)]
	return ok
}

func (s *settings) forbid(name, why string) {
	if _, ok := s.table[name]; ok {
		s.fail(s.raw, "remove %s: %s", name, why)
	}
}

// path says where in the spec an entry came from.
func (s *settings) path(name string) string { return cmp.Or(s.fields[name], s.raw+"."+name) }

// setEntry gives an entry the value of a typed field, which a raw entry may repeat but not contradict.
func (s *settings) setEntry(name, field string, value any) {
	if raw, ok := s.table[name]; ok && raw != value {
		s.fail(s.raw, "%s contradicts spec.%s; set the field and remove the raw entry", name, field)
	}
	s.table[name] = value
	s.fields[name] = "spec." + field
}

func (s *settings) set(setting *topology.Setting, value any) {
	s.setEntry(s.name(setting), setting.Field, value)
}

// setText sets a field of a string type, unless it is empty.
func setText[T ~string](s *settings, setting *topology.Setting, text T) {
	if text != "" {
		s.set(setting, string(text))
	}
}

// setCount sets a field of an integer type, unless it is nil.
func setCount[T int32 | int64](s *settings, setting *topology.Setting, count *T) {
	if count != nil {
		s.set(setting, int64(*count))
	}
}

// setQuantity sets a duration, a size or a percentage, unless it is empty.
func setQuantity[T ~string](s *settings, setting *topology.Setting, text T, number func(T) (int64, error)) {
	if text == "" {
		return
	}
	value, err := number(text)
	if err != nil {
		s.fail("spec."+setting.Field, "%v", err)
	}
	s.set(setting, value)
}

func (s *settings) setDuration(setting *topology.Setting, span v1alpha1.Duration) {
	setQuantity(s, setting, span, v1alpha1.Duration.Milliseconds)
}

func (s *settings) setSize(setting *topology.Setting, size v1alpha1.ByteSize) {
	setQuantity(s, setting, size, v1alpha1.ByteSize.Bytes)
}
