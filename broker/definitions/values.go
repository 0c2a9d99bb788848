package definitions

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
)

// Arguments is an AMQP table as JSON holds it. Values are nil, bool, int64,
// float64, string, []any or map[string]any: whole numbers stay integers.
type Arguments map[string]any

// UnmarshalJSON also takes [], which is how RabbitMQ writes some empty tables.
func (a *Arguments) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return err
	}
	value, err := withIntegers(value)
	if err != nil {
		return err
	}
	table, isTable := value.(map[string]any)
	if list, isList := value.([]any); !isTable && value != nil && (!isList || len(list) > 0) {
		return errors.New("a table of arguments must be an object")
	}
	*a = table
	return nil
}

// MarshalJSON writes no arguments as {}, which is what RabbitMQ's tools expect.
func (a Arguments) MarshalJSON() ([]byte, error) {
	if len(a) == 0 {
		return []byte("{}"), nil
	}
	return json.Marshal(map[string]any(a))
}

// With returns a copy of a with overrides laid over it.
func (a Arguments) With(overrides Arguments) Arguments {
	merged := make(Arguments, len(a)+len(overrides))
	maps.Copy(merged, a)
	maps.Copy(merged, overrides)
	return merged
}

func withIntegers(value any) (_ any, err error) {
	switch v := value.(type) {
	case json.Number:
		if whole, err := v.Int64(); err == nil {
			return whole, nil
		}
		fraction, err := v.Float64()
		if err != nil {
			return nil, fmt.Errorf("the number %.40s is out of range", v)
		}
		return fraction, nil
	case []any:
		for i := range v {
			if v[i], err = withIntegers(v[i]); err != nil {
				return nil, err
			}
		}
	case map[string]any:
		for key := range v {
			if v[key], err = withIntegers(v[key]); err != nil {
				return nil, err
			}
		}
	}
	return value, nil
}

// Tags are a user's tags. RabbitMQ before 3.9 wrote them as one string with commas.
type Tags []string

// UnmarshalJSON takes either form.
func (t *Tags) UnmarshalJSON(data []byte) error {
	var joined string
	if json.Unmarshal(data, &joined) == nil {
		*t = strings.FieldsFunc(joined, func(r rune) bool { return r == ',' || r == ' ' })
		return nil
	}
	if json.Unmarshal(data, (*[]string)(t)) != nil {
		return errors.New("tags must be a list of strings")
	}
	return nil
}

// MarshalJSON writes no tags as [].
func (t Tags) MarshalJSON() ([]byte, error) { return json.Marshal(append([]string{}, t...)) }

// Durable is a durability flag that is true when it is left out, as in RabbitMQ.
type Durable struct{ Transient bool }

// UnmarshalJSON reads a boolean.
func (d *Durable) UnmarshalJSON(data []byte) error {
	durable := true
	if json.Unmarshal(data, &durable) != nil {
		return errors.New("durable must be true or false")
	}
	d.Transient = !durable
	return nil
}

// MarshalJSON writes a boolean.
func (d Durable) MarshalJSON() ([]byte, error) { return json.Marshal(!d.Transient) }
