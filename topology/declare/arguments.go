package declare

import (
	"fmt"
	"maps"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/warren-mq/warren/api/v1alpha1"
	"github.com/warren-mq/warren/broker/control"
)

// A table past these limits would not fit a frame or would not parse, and the
// broker would close the connection that all the other resources share.
const (
	maxArgumentBytes = 16 << 10
	maxArgumentDepth = 8
	maxArgumentName  = 255
)

// arguments gathers a table from spec.arguments and the typed fields, and keeps the first error.
type arguments struct {
	table amqp.Table
	err   error
}

func parseArguments(raw *runtime.RawExtension) *arguments {
	a := &arguments{table: amqp.Table{}}
	if raw == nil || len(raw.Raw) == 0 {
		return a
	}
	if len(raw.Raw) > maxArgumentBytes {
		a.fail(fmt.Errorf("spec.arguments: %d bytes of JSON are more than the limit of %d", len(raw.Raw), maxArgumentBytes))
		return a
	}
	var fields map[string]any
	// Unlike the standard decoder, this one keeps integers as int64.
	if err := json.Unmarshal(raw.Raw, &fields); err != nil {
		a.fail(fmt.Errorf("spec.arguments: %w", err))
	}
	a.table = a.convert(fields, 1).(amqp.Table)
	a.forbid(control.ManagedBy, "the operator sets it")
	return a
}

func (a *arguments) convert(value any, depth int) any {
	if depth > maxArgumentDepth {
		a.fail(fmt.Errorf("spec.arguments: nested more than %d deep", maxArgumentDepth))
		return nil
	}
	switch value := value.(type) {
	case map[string]any:
		table := make(amqp.Table, len(value))
		// In order, so that the same spec always gives the same error.
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if len(name) > maxArgumentName {
				a.fail(fmt.Errorf("spec.arguments: the name %.20q… is longer than %d bytes", name, maxArgumentName))
			}
			table[name] = a.convert(value[name], depth+1)
		}
		return table
	case []any:
		for i, item := range value {
			value[i] = a.convert(item, depth+1)
		}
	}
	return value
}

func (a *arguments) fail(err error) {
	if a.err == nil {
		a.err = err
	}
}

func (a *arguments) has(name string) bool {
	_, ok := a.table[name]
	return ok
}

func (a *arguments) forbid(name, why string) {
	if a.has(name) {
		a.fail(fmt.Errorf("spec.arguments: remove %s: %s", name, why))
	}
}

// set gives an argument the value of a typed field, which a raw argument may repeat but not contradict.
func (a *arguments) set(name, field string, value any) {
	if raw, ok := a.table[name]; ok && raw != value {
		a.fail(fmt.Errorf("spec.arguments: %s contradicts spec.%s; set the field and remove the argument", name, field))
	}
	a.table[name] = value
}

func (a *arguments) setDuration(name, field string, span v1alpha1.Duration) {
	if span == "" {
		return
	}
	milliseconds, err := span.Milliseconds()
	if err != nil {
		a.fail(fmt.Errorf("spec.%s: %w", field, err))
	}
	a.set(name, field, milliseconds)
}
