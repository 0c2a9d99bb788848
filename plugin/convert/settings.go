package convert

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/warren-mq/warren/broker/wire"
	"github.com/warren-mq/warren/topology"
)

// settings are the arguments of a queue or an exchange, or a policy's definition. Each entry
// becomes the field that the table of settings names for it, and one that fits no field stays raw.
type settings struct {
	table wire.Table
	// class is the objects that the fields are for.
	class topology.Class
	// ofPolicy says that the entries go by their policy keys.
	ofPolicy bool
	// keptRaw holds the top-level fields that must not be used.
	keptRaw map[string]bool
}

func newSettings(table wire.Table, class topology.Class) *settings {
	return &settings{table: table, class: class, keptRaw: map[string]bool{}}
}

func (s *settings) name(setting *topology.Setting) string {
	if s.ofPolicy {
		return setting.Key
	}
	return setting.Argument
}

func (s *settings) fields() []field {
	rest := s.table
	retryType, _ := rest.Get(s.name(topology.RetryType))
	retriesAll := string(retryType.Data) == "all" // The field retry stands for no other type.
	var fields []field
	for _, setting := range topology.Settings {
		value, set := rest.Get(s.name(setting))
		path := setting.Field
		if setting == topology.MaxBytes && s.class == topology.Streams {
			path = topology.RetainedBytesField
		}
		top, _, _ := strings.Cut(path, ".")
		if !set || top == "" || s.keptRaw[top] || !setting.For.Has(s.class) || !setting.Accepts(value) || top == "retry" && !retriesAll {
			continue
		}
		fields = append(fields, field{path, spell(setting, value)})
		rest = rest.Without(s.name(setting))
		if top == "retry" {
			rest = rest.Without(s.name(topology.RetryType))
		}
	}
	switch {
	case len(rest) == 0:
		return fields
	case s.ofPolicy:
		return append(fields, field{"definition", rawJSON(rest)})
	default:
		return append(fields, field{"arguments", rawJSON(rest)})
	}
}

// giveUp makes the entries of a field that the schema refuses raw again.
func (s *settings) giveUp(top, _ string) bool {
	was := s.keptRaw[top]
	s.keptRaw[top] = true
	return !was
}

func rawJSON(table wire.Table) json.RawMessage {
	raw, _ := table.Sorted().MarshalJSON() // It came from JSON.
	return raw
}

// spell writes a value as a manifest would have it.
func spell(setting *topology.Setting, value wire.Value) any {
	if age, isAge := topology.ParseAge(string(value.Data)); isAge && setting == topology.MaxAge {
		return duration(age)
	}
	number, _ := value.Int()
	switch setting.Kind {
	case topology.Milliseconds:
		return duration(number)
	case topology.Bytes:
		return byteSize(number)
	case topology.Percent:
		return fmt.Sprint(number, "%")
	default:
		return value
	}
}

func duration(milliseconds int64) string {
	const day = 24 * 60 * 60 * 1000
	var text string
	for _, unit := range []struct {
		name string
		size int64
	}{{"d", day}, {"h", day / 24}, {"m", 60_000}, {"s", 1000}, {"ms", 1}} {
		if milliseconds >= unit.size {
			text, milliseconds = fmt.Sprint(text, milliseconds/unit.size, unit.name), milliseconds%unit.size
		}
	}
	return cmp.Or(text, "0s")
}

func byteSize(bytes int64) string {
	// The schema takes a suffix only up to Ti, and after six digits or fewer.
	if short := resource.NewQuantity(bytes, resource.BinarySI).String(); len(short) <= 7 && bytes < 1<<50 {
		return short
	}
	return strconv.FormatInt(bytes, 10)
}
